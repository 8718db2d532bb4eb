"""What calls return, as plain Python values."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pathwood import wire
from pathwood.v1 import index_pb2, jobs_pb2, ranking_pb2, types_pb2

_STATUSES = wire.enum_names(jobs_pb2.OutcomeStatus.DESCRIPTOR)


@dataclass(frozen=True, slots=True)
class Hit:
    id: str
    score: float
    """Higher is better."""


@dataclass(frozen=True, slots=True)
class HitPage:
    hits: list[Hit]
    cursor: str | None
    """For the next page. None on the last."""


@dataclass(frozen=True, slots=True)
class Group:
    value: str | float | bool
    hits: list[Hit]


def read_hits(hits: Iterable[types_pb2.Hit]) -> list[Hit]:
    return [Hit(hit.id, hit.score) for hit in hits]


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    tags: list[str]
    metadata: dict[str, Any]
    machine_tags: dict[str, float]
    """The confidence in each of `tags` that a job wrote and no person gave."""
    checksum: str
    """The SHA-256 of its image file. Like `source` and the size, empty without one."""
    source: str
    width: int
    height: int
    vector: NDArray[np.float32] | None = field(compare=False, repr=False)


def read_items(message: index_pb2.Items) -> list[Item]:
    vectors: Iterable[NDArray[np.float32] | None] = [None] * len(message.items)
    if message.HasField("vectors"):
        vectors = wire.unpack_matrix(message.vectors).copy()
    return [
        Item(
            item.id,
            item.tags[:],
            wire.unpack_struct(item.metadata),
            dict(item.machine_tags),
            item.checksum,
            item.source,
            item.width,
            item.height,
            vector,
        )
        for item, vector in zip(message.items, vectors, strict=True)
    ]


@dataclass(frozen=True, slots=True)
class Page:
    """One round's answer."""

    results: list[Hit]
    """The best items that have not been marked."""
    to_judge: list[Hit]
    """The items whose marks would teach the most."""
    tags_to_judge: list[str]
    leaning_tags: dict[str, float]
    """The tags that most set the results apart, strongest first."""
    leaning_features: dict[str, float]
    """The views or descriptor families that the ranking leans on, strongest first."""
    skipped_items: list[str]
    """Marked items that have been deleted."""
    skipped_tags: list[str]
    """Marked tags that no item carries."""
    state: bytes = field(repr=False)
    """For the next call to `rank`. Sessions carry it themselves."""

    @classmethod
    def read(cls, page: ranking_pb2.Page) -> Self:
        return cls(
            read_hits(page.results),
            read_hits(page.to_judge),
            page.tags_to_judge[:],
            {each.name: each.weight for each in page.leaning_tags},
            {each.name: each.weight for each in page.leaning_features},
            page.skipped_items[:],
            page.skipped_tags[:],
            page.state,
        )


@dataclass(frozen=True, slots=True)
class Mark:
    kind: str
    """"item", "tag" or "vector"."""
    target: str | list[float]
    grade: float
    round: int


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of one item."""

    id: str
    status: str
    """added, updated, unchanged, moved, pruned, skipped, failed, tagged or doubted."""
    message: str = ""
    tag: str = ""
    confidence: float = 0.0

    @classmethod
    def read(cls, outcome: jobs_pb2.Outcome) -> Self:
        status = _STATUSES[outcome.status]
        return cls(outcome.id, status, outcome.message, outcome.tag, outcome.confidence)


@dataclass(slots=True)
class Upserted:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    failures: list[Outcome] = field(default_factory=list)

    @classmethod
    def read(cls, reply: index_pb2.UpsertItemsResponse) -> Self:
        failures = list(map(Outcome.read, reply.failures))
        return cls(reply.added, reply.updated, reply.unchanged, failures)

    def count_in(self, batch: "Upserted") -> None:
        self.added += batch.added
        self.updated += batch.updated
        self.unchanged += batch.unchanged
        self.failures += batch.failures


@dataclass(frozen=True, slots=True)
class Updated:
    updated: int
    unchanged: int


@dataclass(frozen=True, slots=True)
class ItemPage:
    items: list[Item]
    cursor: str | None
    """Where the next page starts. None on the last page."""


@dataclass(frozen=True, slots=True)
class Classifier:
    name: str
    version: int
    labels: list[str]


@dataclass(frozen=True, slots=True)
class Prediction:
    label: str
    confidence: float
