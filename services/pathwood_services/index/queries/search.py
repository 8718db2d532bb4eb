"""Plain search, with thresholds, pages, groups and diversity."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pathwood import wire
from pathwood.errors import FailedPrecondition, InvalidArgument, quote
from pathwood.v1 import index_pb2, types_pb2
from pathwood_learning.arrays import Indices, Matrix, Vector, unit
from pathwood_runtime import paging
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.columns.selection import Selection
from pathwood_services.index.messages import add_details
from pathwood_services.index.queries.choice import Scored, allowed_rows, choose, widening, without
from pathwood_services.index.queries.copies import FINGERPRINT
from pathwood_services.index.queries.examples import Examples, Point, Points
from pathwood_services.index.queries.facets import values_of
from pathwood_services.index.queries.filters import having
from pathwood_services.index.queries.words import Words
from pathwood_services.index.replication.snapshot import Snapshot

_DEFAULT_HITS = 10
_SPREAD_SAMPLE = 2000
_DIVERSE_AMONG = 100
_FULL_RECALL = 0.999


def require_vectors(snapshot: Snapshot) -> None:
    if not snapshot.collection.dimensions:
        raise FailedPrecondition(
            f"collection {quote(snapshot.collection.name)} holds tags alone, so it cannot be "
            "searched; list its items with a filter, or create a collection with vectors"
        )


class Search:
    """A request's options, checked once for any number of queries."""

    def __init__(
        self, runtime: Runtime, snapshot: Snapshot, request: index_pb2.SearchRequest
    ) -> None:
        require_vectors(snapshot)
        self._catalog = runtime.catalog
        self._snapshot, self._request = snapshot, request
        self._examples = Examples(runtime, snapshot)
        self._limit = request.limit or _DEFAULT_HITS
        runtime.settings.enforce("max_results", self._limit * max(1, request.group_size), "results")
        self._allowed = allowed_rows(runtime, snapshot, request.query)
        self._paged = request.HasField("page_token")
        thorough = self._paged or bool(request.query.filter.fields)
        usual = max(runtime.settings.recall, _FULL_RECALL * thorough)
        self._recall = request.recall if request.HasField("recall") else usual
        _check_options(request)

    def run(
        self, examples: Sequence[types_pb2.Example], vector: Vector | None = None
    ) -> types_pb2.Hits:
        """For the request's own examples and these together."""
        found = self._find(examples, vector)
        if self._request.with_details:
            add_details(self._catalog, self._snapshot.collection, found.hits)
        return found

    def _find(self, examples: Sequence[types_pb2.Example], vector: Vector | None) -> types_pb2.Hits:
        resolved = self._examples.resolve_all([*self._request.query.examples, *examples])
        if vector is not None:
            resolved.append(self._examples.from_values(vector, "a vector of the batch"))
        if not resolved:
            raise InvalidArgument(
                "the query has no example; give an item, a vector, an image or text"
            )
        query = _Query(self._snapshot, self._request, resolved, self._recall)
        if self._request.group_by:
            return self._groups(query)
        if self._paged:
            return self._page(query)
        if not self._request.diversity:
            return self._hits(query.best(self._allowed, self._limit))
        found = query.best(self._allowed, max(_DIVERSE_AMONG, 3 * self._limit))
        vectors = self._snapshot.families["embedding"][found.rows]
        return self._hits(
            found.at(_diverse(found.scores, vectors, self._limit, self._request.diversity))
        )

    def run_batch(
        self, examples: Sequence[types_pb2.Example], vectors: Matrix
    ) -> Iterator[index_pb2.SearchBatchResponse]:
        if self._request.page_token:
            raise InvalidArgument("a page token belongs to one search, and not to a batch")
        results = itertools.chain(
            (self.run([each]) for each in examples), (self.run((), each) for each in vectors)
        )
        reply, size = index_pb2.SearchBatchResponse(), 0
        for hits in results:
            if size and size + hits.ByteSize() > wire.MESSAGE_BYTES:
                yield reply
                reply, size = index_pb2.SearchBatchResponse(), 0
            reply.results.append(hits)
            size += hits.ByteSize()
        yield reply

    def _page(self, query: "_Query") -> types_pb2.Hits:
        """The token holds the last hit, so that writes between pages repeat or skip nothing."""
        match paging.read_token(self._request, list) or [np.inf, "", 0]:
            case [float(score), str(name), int(seen)] if 0 <= seen < 2**32:
                pass
            case _:
                raise paging.foreign_token(self._request)

        def attempt(count: int) -> tuple[Scored, bool]:
            found = query.best(self._allowed, count)
            later = found.scores < score
            tied = np.flatnonzero(found.scores == score)
            later[tied] = [each > name for each in self._snapshot.names_of(found.rows[tied])]
            return found.at(later), later.sum() > self._limit or len(later) < count

        found = widening(seen + self._limit + 1, self._allowed.count, attempt)
        page = self._hits(found.at(slice(self._limit)))
        if len(found.rows) > self._limit:
            last = page.hits[-1]
            page.next_page_token = paging.make_token([last.score, last.id, seen + self._limit])
        return page

    def _groups(self, query: "_Query") -> types_pb2.Hits:
        field, size = self._request.group_by, self._request.group_size or 1
        leaders: dict[tuple[type, Any], int] = {}

        def attempt(count: int) -> tuple[Scored, bool]:
            found = query.best(self._allowed, count)
            leaders.clear()
            for position, value in values_of(self._snapshot, field, found.rows):
                # True and 1 are different values.
                leaders.setdefault((type(value), value), position)
            return found, len(leaders) >= self._limit or len(found.rows) < count

        found, hits = widening(4 * self._limit, self._allowed.count, attempt), types_pb2.Hits()
        for (_, value), position in list(leaders.items())[: self._limit]:
            own = found.at(slice(position, position + 1))
            if size > 1:
                own = query.best(having(self._snapshot, field, value) & self._allowed, size)
            for hit in self._hits(own).hits:
                hit.group.CopyFrom(wire.pack_value(value))
                hits.hits.append(hit)
        return hits

    def _hits(self, found: Scored) -> types_pb2.Hits:
        hits = types_pb2.Hits()
        for name, score in zip(
            self._snapshot.names_of(found.rows), found.scores.tolist(), strict=True
        ):
            hits.hits.add(id=name, score=score)
        return hits


class _Query:
    def __init__(
        self,
        snapshot: Snapshot,
        request: index_pb2.SearchRequest,
        examples: Sequence[Point | Words],
        recall: float,
    ) -> None:
        self._snapshot, self._request, self._recall = snapshot, request, recall
        points = Points.of([each for each in examples if isinstance(each, Point)])
        words = [each for each in examples if isinstance(each, Words)]
        families = FINGERPRINT.keys() & snapshot.families.keys()
        self._shown = points.families(
            snapshot, families if request.query.HasField("collapse_at") else ["embedding"]
        )
        self._own_rows = points.rows[points.rows >= 0]
        self._tags = sorted({column for each in words for column in each.tags})
        images = self._shown["embedding"]
        if self._tags:
            self._direction = (
                unit(images.sum(axis=0))
                if len(images)
                else Words(tags=tuple(self._tags)).typical(snapshot, "embedding")
            )
        else:
            self._direction = _direction(
                snapshot, images, [each.vector for each in words if each.vector is not None]
            )

    def best(self, allowed: Selection, count: int) -> Scored:
        """In order: as many as there are up to `count`, at or above the threshold."""
        request = self._request
        least = np.float32(request.min_score if request.HasField("min_score") else -np.inf)

        def attempt(wanted: int) -> tuple[Scored, bool]:
            found, everything = self._score(allowed, wanted + len(self._own_rows))
            passing = found.scores >= least
            chosen = choose(self._snapshot, request.query, found.at(passing), count, self._shown)
            return chosen, len(chosen.rows) == count or everything or not passing.all()

        return widening(count, allowed.count, attempt)

    def _score(self, allowed: Selection, count: int) -> tuple[Scored, bool]:
        """Rows that include the best, and whether they are all that could be."""
        snapshot = self._snapshot
        if self._tags:
            allowed = snapshot.carriers(self._tags) & allowed
        # With several tags, the order is by how many a row has, of which an index knows nothing.
        recall = 1 if len(self._tags) > 1 else self._recall
        listed = snapshot.nearest(self._direction, count, allowed, recall)
        rows = without(listed, self._own_rows)
        scores = snapshot.families["embedding"].products(rows, self._direction).clip(-1, 1)
        if self._tags:
            scores = (snapshot.carried(self._tags, rows) + (1 + scores) / 2) / (len(self._tags) + 1)
        return Scored(rows, scores.astype(np.float32, copy=False)), len(listed) == allowed.count


def _check_options(request: index_pb2.SearchRequest) -> None:
    if request.HasField("recall") and not 0 < request.recall <= 1:
        raise InvalidArgument(f"recall is {request.recall:g}; give above 0, up to 1 for exact")
    if not 0 <= request.diversity <= 1:
        raise InvalidArgument(f"diversity is {request.diversity:g}; give from 0 to 1")
    if np.isnan(request.min_score):
        raise InvalidArgument("min_score is NaN; give a number, or leave it out")
    if request.HasField("page_token") + bool(request.group_by) + bool(request.diversity) > 1:
        raise InvalidArgument("pages, groups and diversity do not go together; choose one")
    if request.group_size and not request.group_by:
        raise InvalidArgument("group_size needs a field to group by")


def _direction(snapshot: Snapshot, images: Matrix, texts: Sequence[Vector]) -> Vector:
    if not texts or not len(images) or snapshot.living.count < 2:
        return unit(np.sum([*images, *texts], axis=0))
    # Cosines to words vary far less than cosines to images, and would be drowned by them.
    parts = np.array([*images, *texts])
    spreads = (snapshot.families["embedding"][snapshot.sample[:_SPREAD_SAMPLE]] @ parts.T).std(
        axis=0
    )
    return unit((parts / np.maximum(spreads, 1e-6)[:, None]).sum(axis=0))


def _diverse(scores: Vector, vectors: Matrix, count: int, diversity: float) -> Indices:
    """Maximal marginal relevance (Carbonell and Goldstein, 1998). `scores` are falling."""
    chosen, likeness = [0][: len(scores)], np.full(len(scores), -np.inf)
    while len(chosen) < min(count, len(scores)):
        likeness = np.maximum(likeness, vectors @ vectors[chosen[-1]])
        worth = (1 - diversity) * scores - diversity * likeness
        worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
    return np.array(chosen, np.intp)
