"""A query's examples, resolved to rows, features or words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pathwood import rules, wire
from pathwood.errors import InvalidArgument, quote
from pathwood.v1 import types_pb2
from pathwood_learning.arrays import Matrix, Vector, unit
from pathwood_runtime.catalog.items import missing_item, read_item
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.pictures import Part, Pictures
from pathwood_services.index.snapshot import Snapshot
from pathwood_services.index.words import Words, read_words, unmatched_words


@dataclass(frozen=True)
class Point:
    """Something with features: a stored row, or else the families of something from outside."""

    row: int | None = None
    families: Mapping[str, Vector] | None = None


def families_of(
    points: Sequence[Point], snapshot: Snapshot, names: Iterable[str]
) -> dict[str, Matrix]:
    """A unit row for each point in each family, and a zero row where it lacks one."""
    stored = [at for at, point in enumerate(points) if point.row is not None]
    rows = np.array([point.row for point in points if point.row is not None], np.intp)
    families = {}
    for name in names:
        matrix = families[name] = np.zeros(
            (len(points), snapshot.collection.layout[name]), np.float32
        )
        if stored:
            matrix[stored] = snapshot.families[name][rows]
        for at, point in enumerate(points):
            if point.families and name in point.families:
                matrix[at] = unit(point.families[name])
    return families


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
            families = families_of([resolved], snapshot, snapshot.families)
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
