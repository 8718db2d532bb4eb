"""Writing tables: plain for programs, and with text kept as text for spreadsheets."""

import csv
import itertools
import json
import os
import re
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from pathwood.errors import InvalidArgument, LimitExceeded, quote
from pathwood.inputs import PathLike

Rows: TypeAlias = Iterable[Mapping[str, Any]]

GUARDED = re.compile(r"'*[=+\-@]")
"""Text that gets an apostrophe before it in a CSV file, where it would be run as a formula."""

_SHEET_ROWS = 1_048_576
_PARQUET_ROWS = 200_000


def print_table(columns: Iterable[str], rows: Rows) -> None:
    """Plain CSV on standard output."""
    writer = csv.DictWriter(sys.stdout, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


def write_table(path: PathLike, columns: Mapping[str, type], rows: Rows) -> None:
    """Write a file in the format of its suffix. It appears whole or not at all."""
    if (write := _WRITERS.get(Path(path).suffix.lower())) is None:
        raise InvalidArgument(
            f"cannot write {quote(os.fspath(path))}; end its name with {', '.join(_WRITERS)}"
        )
    with replacing(path) as partial:
        write(partial, columns, rows)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if nothing goes wrong."""
    target = Path(path).expanduser()
    partial = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        partial.touch()
        try:
            yield partial
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidArgument(f"cannot write {quote(os.fspath(path))}: {error.strerror}") from None


def _write_csv(path: Path, columns: Mapping[str, type], rows: Rows) -> None:
    # Without the byte-order mark, Excel does not take the file for UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in rows:
            cells = (row[name] for name in columns)
            writer.writerow(
                f"'{cell}" if isinstance(cell, str) and GUARDED.match(cell) else cell
                for cell in cells
            )


def _write_xlsx(path: Path, columns: Mapping[str, type], rows: Rows) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type, text.number_format = "s", "@"
        return text

    sheet.append(list(columns))
    for number, row in enumerate(rows, 2):
        if number > _SHEET_ROWS:
            sheet.close()
            raise LimitExceeded(f"a sheet holds at most {_SHEET_ROWS} rows; write .csv or .parquet")
        sheet.append([cell(row[name]) for name in columns])
    book.save(path)


def _write_jsonl(path: Path, columns: Mapping[str, type], rows: Rows) -> None:
    with path.open("w", encoding="utf-8") as file:
        for row in rows:
            print(json.dumps({name: row[name] for name in columns}, ensure_ascii=False), file=file)


def _write_parquet(path: Path, columns: Mapping[str, type], rows: Rows) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    types = {str: pa.string(), int: pa.int64(), float: pa.float64()}
    schema = pa.schema([(name, types[kind]) for name, kind in columns.items()])
    remaining = iter(rows)
    with parquet.ParquetWriter(path, schema) as writer:
        while some := list(itertools.islice(remaining, _PARQUET_ROWS)):
            writer.write_table(pa.Table.from_pylist(some, schema))


_WRITERS: Mapping[str, Callable[[Path, Mapping[str, type], Rows], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".jsonl": _write_jsonl,
    ".parquet": _write_parquet,
}
SUFFIXES = tuple(_WRITERS)
