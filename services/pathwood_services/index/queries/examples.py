"""A query's examples, resolved to rows, features or words."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pathwood import rules, wire
from pathwood.errors import InvalidArgument, quote
from pathwood.v1 import types_pb2
from pathwood_learning.arrays import Indices, Matrix, Vector, unit
from pathwood_runtime.catalog.items import missing_item, read_item
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.encoding.pictures import Part, Pictures
from pathwood_services.index.queries.words import Words, read_words, unmatched_words
from pathwood_services.index.replication.snapshot import Snapshot


@dataclass(frozen=True)
class Point:
    """Something with features: a stored row, or else the families of something from outside."""

    row: int | None = None
    families: Mapping[str, Vector] = field(default_factory=dict)


@dataclass(frozen=True)
class Points:
    rows: Indices
    """A stored row, or else the complement of a position in `outside`, which is negative."""
    outside: Sequence[Mapping[str, Vector]]

    @classmethod
    def of(cls, points: Sequence[Point]) -> Self:
        positions = itertools.count()
        rows = [~next(positions) if each.row is None else each.row for each in points]
        return cls(np.array(rows, np.intp), [each.families for each in points if each.row is None])

    def __len__(self) -> int:
        return len(self.rows)

    def family(self, snapshot: Snapshot, name: str) -> Matrix:
        """A unit row for each point, or a zero row where it lacks this family."""
        stored = self.rows >= 0
        matrix = np.zeros((len(self), snapshot.collection.layout[name]), np.float32)
        matrix[stored] = snapshot.families[name][self.rows[stored]]
        for at in np.flatnonzero(~stored).tolist():
            if name in (families := self.outside[~self.rows[at]]):
                matrix[at] = unit(families[name])
        return matrix

    def families(self, snapshot: Snapshot, names: Iterable[str]) -> dict[str, Matrix]:
        return {name: self.family(snapshot, name) for name in names}


class Examples:
    """Resolves examples against one snapshot."""

    def __init__(self, runtime: Runtime, snapshot: Snapshot) -> None:
        self._runtime = runtime
        self._snapshot = snapshot
        self._collection = snapshot.collection

    def resolve_all(self, examples: Sequence[types_pb2.Example]) -> list[Point | Words]:
        self._runtime.settings.enforce("max_examples", len(examples), "examples")
        numbered = len(examples) > 1
        return [
            self._resolve(example, f"example {number}" if numbered else "the example")
            for number, example in enumerate(examples, 1)
        ]

    def with_features(self, examples: Sequence[types_pb2.Example]) -> list[types_pb2.Example]:
        """The examples in a form that needs no encoder, and that outlives items and tags."""
        kept = []
        for example, resolved in zip(examples, self.resolve_all(examples), strict=True):
            stand_in = types_pb2.Example()
            if isinstance(resolved, Words):
                stand_in.text = example.text
            elif resolved.row is not None:
                stand_in.item = example.item
            for name, values in self._families(resolved).items():
                stand_in.features.families[name].CopyFrom(wire.pack_vector(values))
            kept.append(stand_in)
        return kept

    def from_vector(self, vector: types_pb2.Vector, subject: str) -> Point:
        return self.from_values(wire.unpack_vector(vector), subject)

    def from_values(self, values: Vector, subject: str) -> Point:
        rules.check_vector(values, subject, self._collection.name, self._collection.dimensions)
        return Point(families={"embedding": values})

    def _families(self, resolved: Point | Words) -> dict[str, Vector]:
        snapshot = self._snapshot
        if isinstance(resolved, Point):
            families = Points.of([resolved]).families(snapshot, snapshot.families)
            return {name: rows[0] for name, rows in families.items()}
        if not resolved.tags:
            return {}
        return {name: resolved.typical(snapshot, name) for name in snapshot.families}

    def _resolve(self, example: types_pb2.Example, subject: str) -> Point | Words:
        kind = example.WhichOneof("kind")
        part = _part_of(example, subject)
        if kind == "text" and (words := read_words(self._runtime, self._snapshot, example.text)):
            return words
        if kind == "vector":
            return self.from_vector(example.vector, subject)
        if kind == "image":
            pictures = Pictures(self._runtime, self._collection)
            return Point(families=pictures.encode(example.image, part, f"{subject}'s image"))
        if kind == "item" and part is not None:
            with self._runtime.catalog.read() as connection:
                item = read_item(connection, self._collection, example.item)
            return Point(families=Pictures(self._runtime, self._collection).encode_part(item, part))
        if kind == "item" and (row := self._snapshot.find(example.item)) is not None:
            return Point(row)
        if example.HasField("features"):
            return self._from_features(example.features, subject)
        if kind == "item":
            raise missing_item(self._collection, example.item)
        if kind == "text":
            raise unmatched_words(self._collection, example.text)
        raise InvalidArgument(f"{subject} is empty; give an item, a vector, an image or text")

    def _from_features(self, features: types_pb2.Features, subject: str) -> Point:
        self.from_vector(features.families.get("embedding", types_pb2.Vector()), subject)
        families = {name: wire.unpack_vector(each) for name, each in features.families.items()}
        for name, values in families.items():
            if len(values) != self._collection.layout.get(name) or not np.isfinite(values).all():
                raise InvalidArgument(
                    f"{subject}: its {quote(name)} features do not fit collection "
                    f"{quote(self._collection.name)}; encode the example again"
                )
        return Point(families=families)


def _part_of(example: types_pb2.Example, subject: str) -> Part | None:
    boxed, masked = example.HasField("box"), example.HasField("mask")
    if not boxed and not masked:
        return None
    if boxed and masked:
        raise InvalidArgument(f"{subject} has both a box and a mask; give one of them")
    if example.WhichOneof("kind") not in ("item", "image"):
        raise InvalidArgument(
            f"{subject}: a {'box' if boxed else 'mask'} needs an item or an image to lie in"
        )
    return example.box if boxed else example.mask
