"""Tables of tags, labels and metadata, as spreadsheets and scripts save them."""

import csv
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import PathLike

_DELIMITERS = ",;\t|"
_ID_HEADINGS = ("id", "file", "filename", "file name", "file_name", "path", "image")
_TAG_HEADINGS = ("tag", "tags", "keyword", "keywords", "label", "labels", "class")
_ROWS_ABOVE_HEADER = 20
# Leading zeros and long runs of digits mark a code, such as 007 or a barcode, and not an amount.
_NUMBER = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+][0-9]{1,2})?"
)
_NUMBER_WITH_COMMAS = re.compile(r"[-+]?[0-9][0-9.]*(?:,[0-9.]+)+")
_PLAIN_DIGITS = str.maketrans("０１２３４５６７８９．－−", "0123456789.--")
_BOOLEANS = {"true": True, "false": False}
_NO_VALUE = re.compile(r"-|n/?a|nan|none|null|[-+]?inf(?:inity)?|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    id: str
    cells: dict[str, str]
    """The other columns' cells that are not blank, by heading."""


@dataclass(frozen=True)
class Table:
    name: str
    headings: Sequence[str]
    """All but that of the ids."""
    rows: Sequence[Row]

    def error(self, problem: str, row: Row | None = None) -> InvalidArgument:
        return _error(self.name, problem, row.line if row else None)


def _error(name: str, problem: str, line: int | None = None) -> InvalidArgument:
    return InvalidArgument(f"table {quote(name)}{f', line {line}' if line else ''}: {problem}")


def read_table(path: PathLike) -> Table:
    """Read UTF-8 text with a header row that names an id column."""
    name = os.fspath(path)
    try:
        text = Path(path).expanduser().read_text("utf-8-sig")
    except OSError as error:
        raise _error(name, f"it cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise _error(name, 'it is not UTF-8 text; save it as "CSV UTF-8"') from None
    delimiter, header_line, id_column = _find_header(name, text)
    records = _records(name, text, delimiter, header_line)
    headings = _check_headings(name, next(records)[1])
    rows = [
        _make_row(name, line, headings, cells, id_column)
        for line, cells in records
        if any(cells) and cells != headings
    ]
    return Table(name, [each for at, each in enumerate(headings) if each and at != id_column], rows)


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
        raise _error(name, f"{error}; look for a stray quote", line) from None


def _find_header(name: str, text: str) -> tuple[str, int, int]:
    """The delimiter, the header's line and the position of the ids in it."""
    for number, line in enumerate(itertools.islice(io.StringIO(text), _ROWS_ABOVE_HEADER), 1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = next(
                csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), []
            )
            headings = [cell.strip().casefold() for cell in cells]
            known = [heading for heading in _ID_HEADINGS if heading in headings]
            if known and sum(map(bool, headings)) > 1:
                return delimiter, number, headings.index(known[0])
    raise _error(name, 'it has no header row with an "id" column and another, such as id,tag')


def _check_headings(name: str, headings: list[str]) -> list[str]:
    for at, heading in enumerate(headings):
        if heading and heading in headings[:at]:
            raise _error(name, f"two columns are headed {quote(heading)}; rename one")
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
            raise _error(
                name,
                f"{quote(cell)} is under no heading; add one, or quote the cell before it",
                line,
            )
        if cell and at != id_column:
            named[headings[at]] = cell
    if id_column >= len(cells) or not cells[id_column]:
        raise _error(name, "the row has no id; fill it in or remove the row", line)
    return Row(line, cells[id_column], named)


def read_tags(path: PathLike, separator: str | None = None) -> dict[str, list[str]]:
    """Tags by the table's ids: one a row, or several in a cell with `separator` between them."""
    table = read_table(path)
    by_fold = {heading.casefold(): heading for heading in table.headings}
    known = [by_fold[each] for each in _TAG_HEADINGS if each in by_fold] or table.headings
    if not known or (len(known) > 1 and known[0].casefold() not in _TAG_HEADINGS):
        raise table.error('it has no "tag" column')
    tags: dict[str, list[str]] = {}
    for row in table.rows:
        cell = row.cells.get(known[0], "")
        if "\n" in cell and separator != "\n":
            raise table.error(
                "a tag runs over several lines; look for a quote that is never closed", row
            )
        if (
            not separator
            and known[0].casefold().endswith(("tags", "keywords", "labels"))
            and re.search("[,;]", cell)
        ):
            raise table.error(f"{quote(cell)} looks like several tags; name the tag separator", row)
        parts = cell.split(separator) if separator else [cell]
        tags.setdefault(row.id, []).extend(part.strip() for part in parts if part.strip())
    return tags


def read_labels(path: PathLike) -> dict[str, str]:
    """One class for each of the table's ids."""
    labels = {}
    for row_id, classes in read_tags(path).items():
        if len(set(classes)) > 1:
            raise _error(os.fspath(path), f"{quote(row_id)} has more than one class; keep one")
        if classes:
            labels[row_id] = classes[0]
    return labels


def read_metadata(path: PathLike) -> dict[str, dict[str, Any]]:
    """Fields by the table's ids. A column of numbers or of true and false keeps that type."""
    table = read_table(path)
    readers = {heading: _column_reader(table, heading) for heading in table.headings}
    metadata: dict[str, dict[str, Any]] = {}
    for row in table.rows:
        values = {heading: readers[heading](cell) for heading, cell in row.cells.items()}
        fields = {heading: value for heading, value in values.items() if value is not None}
        if metadata.setdefault(row.id, fields) != fields:
            raise table.error(f"{quote(row.id)} has an earlier row that differs; keep one", row)
    return metadata


def _column_reader(table: Table, heading: str) -> Callable[[str], Any]:
    """Among numbers or booleans, a cell such as "n/a" is read as None. Among text it is text."""
    cells = ((row, row.cells[heading]) for row in table.rows if heading in row.cells)
    filled = [(row, cell) for row, cell in cells if not _NO_VALUE.fullmatch(cell)]
    if not filled:
        return str
    if all(cell.casefold() in _BOOLEANS for _, cell in filled):
        return lambda cell: _BOOLEANS.get(cell.casefold())
    others = [(row, cell) for row, cell in filled if _number(cell) is None]
    if not others:
        return _number
    if all(_NUMBER_WITH_COMMAS.fullmatch(cell) for _, cell in others):
        row, cell = others[0]
        raise table.error(
            f"the comma in {quote(cell)} under {quote(heading)} could mark decimals or thousands; "
            "write numbers as 1234.5",
            row,
        )
    return str


def _number(cell: str) -> float | None:
    plain = cell.translate(_PLAIN_DIGITS)
    return float(plain) if _NUMBER.fullmatch(plain) else None


class IdMatcher:
    """Matches a table's id to an item's id or, failing that, to that id without its suffix."""

    def __init__(self, item_ids: Collection[str], prefix: str = "") -> None:
        self._ids = item_ids
        self._prefix = prefix
        self._by_stem: dict[str, list[str]] = {}
        for item_id in item_ids:
            stem = item_id.removesuffix(PurePosixPath(item_id).suffix)
            self._by_stem.setdefault(stem, []).append(item_id)

    def match(self, table_id: str) -> str | None:
        as_path = unicodedata.normalize("NFC", table_id).replace("\\", "/").removeprefix("./")
        spellings = (table_id, as_path, self._prefix + as_path)
        for spelling in spellings:
            if spelling in self._ids:
                return spelling
        found = next((self._by_stem[each] for each in spellings if each in self._by_stem), [])
        if len(found) > 1:
            raise InvalidArgument(
                f"the table's id {quote(table_id)} matches both {quote(found[0])} and "
                f"{quote(found[1])}; write it with its suffix"
            )
        return found[0] if found else None

    def match_all(self, table_ids: Iterable[str]) -> tuple[dict[str, str], list[str]]:
        """The item for each id that has one, and the ids that have none."""
        found = {table_id: self.match(table_id) for table_id in table_ids}
        matched = {table_id: item for table_id, item in found.items() if item is not None}
        return matched, [table_id for table_id in found if table_id not in matched]
