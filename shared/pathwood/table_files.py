"""Files of rows with an id: delimited text as people save it, JSON Lines, and Parquet."""

import csv
import io
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pathwood.errors import InvalidArgument, quote
from pathwood.exports import GUARDED
from pathwood.inputs import PathLike

_DELIMITERS = ",;\t|"
_ID_HEADINGS = (
    "id",
    "imageid",
    "image_id",
    "file",
    "filename",
    "file name",
    "file_name",
    "path",
    "image",
)
_ROWS_ABOVE_HEADER = 20
_BYTE_ORDER_MARK = "\ufeff"


class Row(NamedTuple):
    line: int
    id: str
    cells: dict[str, Any]
    """The other columns' cells that are not blank, by heading."""


@dataclass(frozen=True)
class Table:
    name: str
    headings: Sequence[str]
    """All but that of the ids."""
    rows: Iterator[Row]
    typed: bool = False
    """Whether the format has numbers and lists of its own. Otherwise all cells are text."""

    def error(self, problem: str, row: Row | None = None) -> InvalidArgument:
        return table_error(self.name, problem, row.line if row else None)


def table_error(name: str, problem: str, line: int | None = None) -> InvalidArgument:
    return InvalidArgument(f"table {quote(name)}{f', line {line}' if line else ''}: {problem}")


def read_table(path: PathLike, headings: Sequence[str] | None = None) -> Table:
    """Read a file by its suffix. `headings`, the id's first, is for text that has no header row."""
    name, suffix = os.fspath(path), Path(path).suffix.lower()
    try:
        if suffix == ".parquet":
            return _read_parquet(name)
        text = Path(path).expanduser().read_text("utf-8")
    except OSError as error:
        raise table_error(name, f"it cannot be read: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise table_error(name, 'it is not UTF-8 text; save it as "CSV UTF-8"') from None
    bare = text.removeprefix(_BYTE_ORDER_MARK)
    if suffix in (".jsonl", ".ndjson"):
        return _read_json_lines(name, bare)
    return _read_delimited(name, bare, headings, for_spreadsheets=len(bare) < len(text))


def _read_delimited(
    name: str, text: str, given: Sequence[str] | None, *, for_spreadsheets: bool
) -> Table:
    if given is None:
        delimiter, header_line, id_column = _find_header(name, text)
        records = _records(name, text, delimiter, header_line)
        headings = _check_headings(name, next(records)[1])
    else:
        first_line = text.lstrip().partition("\n")[0]
        delimiter = min(_DELIMITERS, key=(first_line + _DELIMITERS).index)
        records, headings, id_column = _records(name, text, delimiter, 1), list(given), 0
    if for_spreadsheets:
        records = ((line, list(map(_unguarded, cells))) for line, cells in records)
    rows = (
        _make_row(name, line, headings, cells, id_column)
        for line, cells in records
        if any(cells) and cells != headings
    )
    return Table(name, [each for at, each in enumerate(headings) if each and at != id_column], rows)


def _unguarded(cell: str) -> str:
    """Undo what `exports` does to keep text from being run as a formula."""
    return cell[1:] if cell.startswith("'") and GUARDED.match(cell) else cell


def _records(name: str, text: str, delimiter: str, first: int) -> Iterator[tuple[int, list[str]]]:
    """The records from line `first` on, each with the line that it starts on."""
    lines = itertools.islice(io.StringIO(text), first - 1, None)
    # Unless it is strict, a quote that is never closed swallows the rest of the file.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first
    try:
        for record in reader:
            yield line, [cell.strip() for cell in record]
            line = first + reader.line_num
    except csv.Error as error:
        raise table_error(name, f"{error}; look for a stray quote", line) from None


def _find_header(name: str, text: str) -> tuple[str, int, int]:
    """The delimiter, the header's line and the position of the ids in it."""
    above: list[str] = []
    for number, line in enumerate(text.split("\n", _ROWS_ABOVE_HEADER)[:_ROWS_ABOVE_HEADER], 1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = _cells(line, delimiter)
            if (id_column := _id_column(cells)) is None or _filled(cells) < 2:
                continue
            # Under rows as wide as itself, "path" or "image" is more likely a tag than a heading.
            if cells[id_column].strip().casefold() == "id" or all(
                _filled(_cells(each, delimiter)) < _filled(cells) for each in above
            ):
                return delimiter, number, id_column
        above.append(line)
    raise table_error(name, 'it has no header row with an "id" column and another, such as id,tag')


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _check_headings(name: str, headings: list[str]) -> list[str]:
    for at, heading in enumerate(headings):
        if heading and heading in headings[:at]:
            raise table_error(name, f"two columns are headed {quote(heading)}; rename one")
    return headings


def _make_row(
    name: str, line: int, headings: Sequence[str], cells: Sequence[str], id_column: int
) -> Row:
    named = {}
    for at, cell in enumerate(cells):
        if cell and (at >= len(headings) or not headings[at]):
            # pandas writes its row numbers under a blank first heading.
            if at == 0 and cell.isdigit():
                continue
            raise table_error(
                name,
                f"{quote(cell)} is under no heading; add one, or quote the cell before it",
                line,
            )
        if cell and at != id_column:
            named[headings[at]] = cell
    if id_column >= len(cells) or not cells[id_column]:
        raise table_error(name, "the row has no id; fill it in or remove the row", line)
    return Row(line, cells[id_column], named)


def _read_json_lines(name: str, text: str) -> Table:
    def objects() -> Iterator[tuple[int, Mapping[str, Any]]]:
        for line, content in enumerate(io.StringIO(text), 1):
            try:
                value = json.loads(content) if content.strip() else {}
            except (ValueError, RecursionError) as error:
                raise table_error(name, f"it is not JSON ({error})", line) from None
            if not isinstance(value, dict):
                raise table_error(name, "put one JSON object on each line", line)
            if value:
                yield line, value

    return _from_objects(
        name, list(dict.fromkeys(key for _, each in objects() for key in each)), objects()
    )


def _read_parquet(name: str) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(Path(name).expanduser()).read()
    except pa.ArrowException as error:
        raise table_error(name, f"it is not a sound Parquet file ({error})") from None
    objects = (each for batch in table.to_batches(100_000) for each in batch.to_pylist())
    return _from_objects(name, table.column_names, enumerate(objects, 1))


def _from_objects(
    name: str, headings: Sequence[str], objects: Iterable[tuple[int, Mapping[str, Any]]]
) -> Table:
    if (id_column := _id_column(headings)) is None:
        raise table_error(name, 'it has no "id" field')
    id_heading = headings[id_column]

    def rows() -> Iterator[Row]:
        for line, fields in objects:
            if type(row_id := fields.get(id_heading)) not in (str, int) or row_id == "":
                raise table_error(name, "the row needs an id, as text or a whole number", line)
            cells = {
                key: value
                for key, value in fields.items()
                if key != id_heading and value is not None
            }
            yield Row(line, str(row_id), cells)

    return Table(name, [each for each in headings if each != id_heading], rows(), typed=True)


def _id_column(headings: Sequence[str]) -> int | None:
    folded = [heading.strip().casefold() for heading in headings]
    return next((folded.index(each) for each in _ID_HEADINGS if each in folded), None)
