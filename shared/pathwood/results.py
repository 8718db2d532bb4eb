"""What calls return, as plain Python values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, SupportsIndex, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from pathwood import wire
from pathwood.notebooks import Origin, Section, gallery
from pathwood.v1 import index_pb2, jobs_pb2, ranking_pb2, types_pb2

_STATUSES = wire.enum_names(jobs_pb2.OutcomeStatus.DESCRIPTOR)

T = TypeVar("T")


class Results(list[T]):
    """Hits, items or groups: a list that a notebook shows as thumbnails, as it does its slices."""

    __slots__ = ("_origin",)
    _origin: Origin

    def __reduce__(self) -> tuple[Any, ...]:
        # The origin holds the API key, which must not reach a file.
        return list, (list(self),)

    @overload
    def __getitem__(self, at: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, at: slice) -> list[T]: ...
    def __getitem__(self, at: Any) -> Any:
        found = list.__getitem__(self, at)
        if type(at) is slice and hasattr(self, "_origin"):
            return results_from(self._origin, found)
        return found

    def _repr_html_(self) -> str | None:
        groups = [each for each in self if isinstance(each, Group)]
        if groups and len(groups) == len(self):
            return _as_html([(str(group.value), group.hits) for group in groups])
        return _as_html([("Items" if self and isinstance(self[0], Item) else "Hits", self)])


def results_from(origin: Origin, values: Iterable[T]) -> list[T]:
    results = Results(values)
    results._origin = origin
    return results


def _as_html(lists: Sequence[tuple[str, list[Any]]], footnote: str = "") -> str | None:
    """None, for plain text, if the lists were copied or have been given other things to hold."""
    origin = getattr(lists[0][1], "_origin", None)
    if origin is None or not all(isinstance(each, Hit | Item) for _, own in lists for each in own):
        return None
    sections = [
        Section(title, [(each.id, getattr(each, "score", None)) for each in own])
        for title, own in lists
    ]
    return gallery(origin, sections, footnote)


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

    def _repr_html_(self) -> str | None:
        return _as_html([("Hits", self.hits)])


@dataclass(frozen=True, slots=True)
class Group:
    value: str | float | bool
    hits: list[Hit]

    def _repr_html_(self) -> str | None:
        return _as_html([(str(self.value), self.hits)])


def read_hits(hits: Iterable[types_pb2.Hit], origin: Origin) -> list[Hit]:
    return results_from(origin, [Hit(hit.id, hit.score) for hit in hits])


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
    def read(cls, page: ranking_pb2.Page, origin: Origin) -> Self:
        return cls(
            read_hits(page.results, origin),
            read_hits(page.to_judge, origin),
            page.tags_to_judge[:],
            {each.name: each.weight for each in page.leaning_tags},
            {each.name: each.weight for each in page.leaning_features},
            page.skipped_items[:],
            page.skipped_tags[:],
            page.state,
        )

    def _repr_html_(self) -> str | None:
        lists = [("Results", self.results), ("To judge", self.to_judge)]
        asked = f"Tags to judge: {', '.join(self.tags_to_judge)}" if self.tags_to_judge else ""
        return _as_html(lists if self.to_judge else lists[:1], asked)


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

    def _repr_html_(self) -> str | None:
        return _as_html([("Items", self.items)])


@dataclass(frozen=True, slots=True)
class Classifier:
    name: str
    version: int
    labels: list[str]


@dataclass(frozen=True, slots=True)
class Prediction:
    label: str
    confidence: float
