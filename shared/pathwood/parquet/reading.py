"""Reading a Parquet file of any size in batches, with errors that name it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import PathLike

_BATCH_BYTES = 16 << 20
_BATCH_ROWS = 10_000


class Source:
    def __init__(self, path: PathLike) -> None:
        self.subject = f"file {quote(os.fspath(path))}"
        with self._reading():
            # An open file, since pyarrow would take some paths for URLs.
            self._handle = pa.OSFile(os.fspath(Path(path).expanduser()))
            self._file = parquet.ParquetFile(
                self._handle, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
            self.schema = self._file.schema_arrow
        self._ranges = _pandas_ranges(self.schema, self._file.metadata.num_rows)
        for name in self._ranges:
            self.schema = self.schema.append(pa.field(name, pa.int64()))

    def close(self) -> None:
        self._handle.close()

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Any]:
        start = 0
        for batch in self._stored_batches(columns):
            stop = start + len(batch)
            for name, numbers in self._ranges.items():
                batch = batch.append_column(name, pa.array(numbers[start:stop], pa.int64()))
            yield batch
            start = stop

    def _stored_batches(self, columns: Sequence[str] | None) -> Iterator[Any]:
        with self._reading():
            for number in range(self._file.num_row_groups):
                group = self._file.metadata.row_group(number)
                rows = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
                yield from self._file.iter_batches(
                    min(max(rows, 1), _BATCH_ROWS), [number], columns, use_threads=False
                )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise InvalidArgument(
                f"{self.subject} cannot be read as Parquet ({error}); "
                "check the path, and that the file is whole"
            ) from None


def _pandas_ranges(schema: Any, rows: int) -> dict[str, range]:
    """pandas writes no column for a named index of evenly spaced numbers, such as ids from 1 up."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        (index,) = schema.pandas_metadata["index_columns"]
        numbers = range(index["start"], index["stop"], index["step"])
        if (
            isinstance(name := index["name"], str)
            and name not in schema.names
            and len(numbers) == rows
        ):
            return {name: numbers}
    return {}
