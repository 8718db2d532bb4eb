"""Tag models on the 4:1 split: hide a fifth of the tags, train on the rest, and look for them."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pathwood import Client, Collection, FailedPrecondition
from pathwood.errors import quote
from pathwood_learning.arrays import Indices, Matrix, indicator_rows
from pathwood_learning.tag_metrics import RankingScores, ranking_scores, split_pairs


class TagTrial:
    """Models are trained on a temporary copy, so the collection's own model is untouched."""

    def __init__(
        self, client: Client, collection: Collection, seed: int, sample: int | None
    ) -> None:
        self._client, self._seed = client, seed
        by_item: dict[str, list[str]] = {}
        for row in collection.tags.rows(machine=False):
            by_item.setdefault(row["id"], []).append(row["tag"])
        ids = list(by_item)
        self.ids = [
            ids[at] for at in np.sort(np.random.default_rng(seed).permutation(len(ids))[:sample])
        ]
        self.tags = sorted({tag for item in self.ids for tag in by_item[item]})
        self._columns = {tag: column for column, tag in enumerate(self.tags)}
        lists = [[self._columns[tag] for tag in by_item[item]] for item in self.ids]
        self.split = split_pairs(indicator_rows(lists, len(self.tags)), seed)
        if not self.split.hidden.nnz or not self.split.known.nnz:
            raise FailedPrecondition(
                f"collection {quote(collection.name)} has too few tags to hide a fifth of; add more"
            )
        self._source = collection

    def popularity(self) -> RankingScores:
        counts = self.split.known.sum(axis=0).astype(np.float32)
        return ranking_scores(lambda rows: np.tile(counts, (len(rows), 1)), self.split)

    @contextmanager
    def copy(self, *, with_vectors: bool) -> Iterator[Collection]:
        """A collection that holds the known tags alone."""
        known, name = self.split.known, f"evaluation-{uuid.uuid4().hex}"
        tags = [
            [self.tags[column] for column in own]
            for own in np.split(known.indices, known.indptr[1:-1])
        ]
        vectors = [item.vector for item in self._source.get(self.ids)] if with_vectors else None
        dimensions = self._source.dimensions if with_vectors else None
        copy = self._client.create_collection(name, encoder=None, dimensions=dimensions)
        try:
            copy.upsert(self.ids, vectors, tags=tags)
            yield copy
        finally:
            self._client.delete_collection(name)

    def score(self, copy: Collection, model: str) -> RankingScores:
        copy.train_tags(model, seed=self._seed).wait()

        def scorer(rows: Indices) -> Matrix:
            names, confidences = copy.tags.scores([self.ids[row] for row in rows.tolist()])
            # A tag whose every use was hidden is unknown to the model.
            scores = np.zeros((len(rows), len(self.tags)), np.float32)
            scores[:, [self._columns[name] for name in names]] = confidences
            return scores

        return ranking_scores(scorer, self.split)
