"""A table that others wrote: ids, perhaps vectors and tags, and other columns as metadata."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from pathwood import rules
from pathwood.errors import InvalidArgument, quote
from pathwood.parquet.reading import Source
from pathwood.upserts import Columns

_VECTOR_NAMES = ("vector", "embedding")
_PANDAS_INDEX = "__index_level_0__"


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
        self._id = self._column(id_column or "id", "for ids", _is_id, "text or whole numbers")
        self._vector = vector_column or self._find_vectors()
        if self._vector:
            self._column(self._vector, "for vectors", _is_vector, "lists of floats")
        self._tags = tags_column or ("tags" if "tags" in self._types else None)
        if self._tags:
            self._column(self._tags, "for tags", _is_tags, "lists of text")
        self._own = [name for name in (self._id, self._vector, self._tags) if name]
        self._metadata = {
            name: self._as_metadata(name, kind)
            for name, kind in self._types.items()
            if name not in (*self._own, _PANDAS_INDEX)
        }
        self._check_ids()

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

    def _find_vectors(self) -> str | None:
        usual = [name for name in _VECTOR_NAMES if name in self._types]
        found = usual or [name for name, kind in self._types.items() if _is_vector(kind)]
        if len(found) > 1:
            raise InvalidArgument(
                f"{self._source.subject} may have its vectors in {quote(found[0])} or in "
                f"{quote(found[1])}; name the vector column"
            )
        return found[0] if found else None

    def _as_metadata(self, name: str, kind: Any) -> Any:
        """The type to read a column as, so that its values are ones that metadata can hold."""
        if types.is_dictionary(kind):
            return self._as_metadata(name, kind.value_type)
        if _is_list(kind):
            return pa.large_list(self._as_metadata(name, kind.value_type))
        if types.is_struct(kind):
            return pa.struct([(each.name, self._as_metadata(name, each.type)) for each in kind])
        if types.is_timestamp(kind):
            return pa.timestamp("us", kind.tz)
        if types.is_floating(kind) or types.is_decimal(kind):
            return pa.float64()
        if _is_id(kind) or types.is_boolean(kind) or types.is_date(kind) or types.is_null(kind):
            return kind
        raise InvalidArgument(
            f"{self._source.subject}: column {quote(name)} holds {kind}, which metadata cannot; "
            "convert or ignore the column"
        )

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
        columns = [
            batch[name].cast(kind, safe=False).to_pylist() for name, kind in self._metadata.items()
        ]
        return [
            {
                name: value
                for name, value in zip(self._metadata, row, strict=True)
                # Data frames write a missing number as NaN.
                if value is not None and not (isinstance(value, float) and math.isnan(value))
            }
            for row in zip(*columns, strict=True)
        ]


def _vectors(column: Any) -> Any:
    """A matrix if the rows allow it, and otherwise the rows, for the upsert to name the odd one."""
    lengths = np.unique(column.value_lengths().to_numpy(zero_copy_only=False))
    if column.null_count or len(lengths) != 1:
        return list(column.to_numpy(zero_copy_only=False))
    return column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), lengths[0])


def _is_list(kind: Any) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _is_text(kind: Any) -> bool:
    if types.is_dictionary(kind):
        return _is_text(kind.value_type)
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def _is_id(kind: Any) -> bool:
    return _is_text(kind) or bool(types.is_integer(kind))


def _is_vector(kind: Any) -> bool:
    return _is_list(kind) and bool(types.is_floating(kind.value_type))


def _is_tags(kind: Any) -> bool:
    return _is_list(kind) and (_is_text(kind.value_type) or bool(types.is_null(kind.value_type)))
