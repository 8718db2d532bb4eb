"""A table that others wrote: ids, perhaps vectors and tags, and other columns as metadata."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from pyarrow import types

from pathwood import rules
from pathwood.errors import InvalidArgument, quote
from pathwood.parquet.archive import EXPORT_ONLY
from pathwood.parquet.reading import Source
from pathwood.parquet.values import Reading, is_id, is_list, is_text, present, reading_of
from pathwood.upserts import Columns

_VECTOR_NAMES = ("vector", "vectors", "embedding", "embeddings")
_PANDAS_INDEX = "__index_level_"


class PlainTable:
    """Making this checks the columns and the ids, so that their faults come before any write."""

    def __init__(
        self,
        source: Source,
        id_column: str | None,
        vector_column: str | None,
        tags_column: str | None,
        ignore: Sequence[str],
    ) -> None:
        self._source = source
        names = source.schema.names
        if len(set(names)) < len(names):
            raise InvalidArgument(f"{source.subject} has two columns of one name; rename one")
        for name in ignore:
            self._column(name, "to ignore", lambda _: True, "")
        self._types = {each.name: each.type for each in source.schema if each.name not in ignore}
        if {"assignments", "descriptors"} <= self._types.keys():
            raise InvalidArgument(
                f"{source.subject} was an export, but the program that saved it dropped its "
                "header; import the export itself, or take only ids, vectors, tags and metadata "
                f"by ignoring {', '.join(EXPORT_ONLY)}"
            )
        self._id = id_column or self._named("id") or "id"
        self._column(self._id, "for ids", is_id, "text or whole numbers")
        self._vector = vector_column or self._find_vectors()
        if self._vector:
            self._column(self._vector, "for vectors", _is_vector, "lists of numbers")
        self._tags = tags_column or self._named("tags")
        if self._tags:
            self._column(self._tags, "for tags", _is_tags, "lists of text")
        self._own = [name for name in (self._id, self._vector, self._tags) if name]
        self._metadata = {
            name: self._reading_of(name)
            for name in self._types
            if name not in self._own and not name.startswith(_PANDAS_INDEX)
        }
        self._whole_metadata = self._named("metadata")
        self._check_ids()

    @property
    def can_start_a_collection(self) -> bool:
        return bool(self._vector or self._tags)

    def dimensions(self) -> int:
        """The length of the first vector, or 0 for a table without a column of them."""
        if not self._vector:
            return 0
        for batch in self._source.batches([self._vector]):
            for vector in batch[0].drop_null():
                if len(vector):
                    return len(vector)
        raise InvalidArgument(
            f"{self._source.subject}: column {quote(self._vector)} is empty; fill or ignore it"
        )

    def __iter__(self) -> Iterator[Columns]:
        for batch in self._source.batches([*self._own, *self._metadata]):
            yield Columns(
                self._ids(batch),
                _vectors(batch[self._vector]) if self._vector else None,
                None,
                batch[self._tags].to_pylist() if self._tags else None,
                self._read_metadata(batch) if self._metadata else None,
            )

    def _column(self, name: str, use: str, fits: Callable[[Any], bool], wanted: str) -> str:
        schema, subject = self._source.schema, self._source.subject
        if name not in schema.names:
            raise InvalidArgument(
                f"{subject} has no column {quote(name)} {use}; "
                f"name one of {', '.join(map(quote, schema.names))}"
            )
        if not fits(kind := schema.field(name).type):
            raise InvalidArgument(
                f"{subject}: column {quote(name)} holds {kind}, but the one {use} must hold "
                f"{wanted}; convert it, or name another"
            )
        return name

    def _named(self, usual: str) -> str | None:
        """The column of that name, or else one that differs from it only in case or padding."""
        alike = (name for name in self._types if name.strip().casefold() == usual)
        return usual if usual in self._types else next(alike, None)

    def _find_vectors(self) -> str | None:
        found = list(filter(None, map(self._named, _VECTOR_NAMES))) or [
            name
            for name, kind in self._types.items()
            if is_list(kind) and _is_fractional(kind.value_type)
        ]
        if len(found) > 1:
            raise InvalidArgument(
                f"{self._source.subject} may have its vectors in {quote(found[0])} or in "
                f"{quote(found[1])}; name the vector column"
            )
        return found[0] if found else None

    def _reading_of(self, name: str) -> Reading:
        try:
            return reading_of(self._types[name])
        except TypeError as error:
            raise InvalidArgument(
                f"{self._source.subject}: column {quote(name)} holds {error}, which metadata "
                "cannot; convert or ignore the column"
            ) from None

    def _ids(self, batch: Any) -> list[str]:
        ids = batch[self._id].to_pylist()
        if None in ids:
            raise InvalidArgument(
                f"{self._source.subject}: column {quote(self._id)} has a null; give each row an id"
            )
        return list(map(str, ids))

    def _check_ids(self) -> None:
        """Find repeats by their hashes, which take 8 bytes a row."""

        def every_id() -> Iterator[str]:
            for batch in self._source.batches([self._id]):
                yield from self._ids(batch)

        hashes = np.sort(np.fromiter(map(hash, every_id()), np.int64))
        if repeated := set(hashes[1:][hashes[1:] == hashes[:-1]].tolist()):
            rules.check_distinct(each for each in every_id() if hash(each) in repeated)

    def _read_metadata(self, batch: Any) -> list[dict[str, Any]]:
        columns = (self._read_column(batch, name) for name in self._metadata)
        rows = [
            present(dict(zip(self._metadata, row, strict=True)))
            for row in zip(*columns, strict=True)
        ]
        return (
            [_unwrapped(row, self._whole_metadata) for row in rows]
            if self._whole_metadata
            else rows
        )

    def _read_column(self, batch: Any, name: str) -> list[Any]:
        try:
            return self._metadata[name].values(batch[name])
        except (OverflowError, ValueError) as error:
            raise InvalidArgument(
                f"{self._source.subject}: column {quote(name)} holds a value that cannot be read "
                f"({error}); correct it, or ignore the column"
            ) from None


def _unwrapped(row: dict[str, Any], column: str) -> dict[str, Any]:
    """Vector stores write all of an item's metadata into one column, as an object or its JSON."""
    fields = row.get(column)
    if isinstance(fields, str):
        with suppress(RecursionError, ValueError):
            fields = json.loads(fields)
    if not isinstance(fields, dict):
        return row
    return fields | {name: value for name, value in row.items() if name != column}


def _vectors(column: Any) -> Any:
    """A matrix if the rows allow it, and otherwise the rows, for the upsert to name the odd one."""
    lengths = np.unique(column.value_lengths().to_numpy(zero_copy_only=False))
    if column.null_count or len(lengths) != 1:
        return list(column.to_numpy(zero_copy_only=False))
    return column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), lengths[0])


def _is_fractional(kind: Any) -> bool:
    return bool(types.is_floating(kind) or types.is_decimal(kind))


def _is_vector(kind: Any) -> bool:
    return is_list(kind) and (_is_fractional(kind.value_type) or types.is_integer(kind.value_type))


def _is_tags(kind: Any) -> bool:
    """A column in which no row has a tag is written with the null type."""
    element = kind.value_type if is_list(kind) else kind
    return types.is_null(element) or (is_list(kind) and is_text(element))
