"""Words as an example: encoded where the encoder reads text, and matched to tags elsewhere."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pathwood.errors import FailedPrecondition, InvalidArgument, LimitExceeded, quote
from pathwood.rules import tag_key
from pathwood_learning.arrays import Indices, Vector, unit
from pathwood_learning.ordering import best_first
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.replication.snapshot import Snapshot

MAX_CHARACTERS = 1000
_TEXT_EXEMPLARS = 8
_TAG_EXEMPLARS = 200
_EXEMPLAR_RECALL = 0.99
_LONGEST_PHRASE = 8
_PUNCTUATION = ".!?\"'()"


@dataclass(frozen=True)
class Words:
    """Either a unit vector beside the images' embeddings, or the columns of the tags named."""

    vector: Vector | None = None
    tags: tuple[int, ...] = ()

    def match(self, snapshot: Snapshot) -> Callable[[Indices], Vector]:
        """Scores rows from 0 for an ordinary item to 1 for the best match."""
        if (vector := self.vector) is None:
            return lambda rows: (snapshot.carried(self.tags, rows) / len(self.tags)).astype(
                np.float32
            )
        embeddings = snapshot.families["embedding"]
        median = np.median(embeddings.products(snapshot.sample, vector))
        lead = embeddings.products(self.exemplars(snapshot), vector).max() - median
        return lambda rows: ((embeddings.products(rows, vector) - median) / (lead or 1)).clip(0, 1)

    def exemplars(self, snapshot: Snapshot) -> Indices:
        """The best matches: few of a model's, more of those that people tagged."""
        if self.vector is None:
            carriers = snapshot.carriers(self.tags)
            rows = carriers.rows
            if len(self.tags) > 1:
                carried = snapshot.carried(self.tags, rows)
                rows = rows[carried == carried.max()]
            elif len(sampled := snapshot.sample[carriers.mask[snapshot.sample]]) >= _TAG_EXEMPLARS:
                rows = sampled
            return snapshot.draw(rows, _TAG_EXEMPLARS, seed=0)
        count = min(_TEXT_EXEMPLARS, 1 + snapshot.living.count // 50)
        rows = snapshot.nearest(self.vector, count, snapshot.living, _EXEMPLAR_RECALL)
        scores = snapshot.families["embedding"].products(rows, self.vector)
        return rows[best_first(scores, count, lambda at: snapshot.names[rows[at]])]

    def typical(self, snapshot: Snapshot, family: str) -> Vector:
        return unit(snapshot.families[family][self.exemplars(snapshot)].sum(axis=0))


def read_words(runtime: Runtime, snapshot: Snapshot, text: str) -> Words | None:
    """None if the encoder reads no text and the words name no tag."""
    collection = snapshot.collection
    if not text.strip():
        raise InvalidArgument("the text is blank; say what to look for")
    if len(text) > MAX_CHARACTERS:
        raise LimitExceeded(f"the text is longer than {MAX_CHARACTERS} characters; shorten it")
    if collection.encoder and (encoder := runtime.encoder_of(collection)).reads_text:
        return Words(vector=unit(encoder.encode_text(text)))
    return Words(tags=tags) if (tags := _tags_in(snapshot, text)) else None


def unmatched_words(collection: Collection, text: str) -> FailedPrecondition:
    return FailedPrecondition(
        f"no tag in collection {quote(collection.name)} matches {quote(text)}; "
        'to search by any words, use a collection with the "siglip2" encoder'
    )


def _tags_in(snapshot: Snapshot, text: str) -> tuple[int, ...]:
    """The tags that the text names, the longest phrase first: "polar bear" before "bear"."""
    if (whole := _tag_named(snapshot, text)) is not None:
        return (whole,)
    words = re.split(r"[\s,;]+", text.strip())
    found, start = [], 0
    while start < len(words):
        for end in range(min(len(words), start + _LONGEST_PHRASE), start, -1):
            phrase = " ".join(words[start:end])
            columns = [_tag_named(snapshot, each) for each in (phrase, phrase.strip(_PUNCTUATION))]
            if known := [column for column in columns if column is not None]:
                found.append(known[0])
                break
        start = end
    return tuple(dict.fromkeys(found))


def _tag_named(snapshot: Snapshot, phrase: str) -> int | None:
    """People say "Budapest" for "Places|Hungary|Budapest"."""
    column = snapshot.find_tag(phrase)
    return snapshot.tags_by_last_level.get(tag_key(phrase)) if column is None else column
