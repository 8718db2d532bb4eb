"""What a table says about items: their tags, classes or metadata, and which items it means."""

import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import PathLike
from pathwood.table_files import Row, Table, read_table, table_error

_TAG_HEADING = re.compile(r"(tag|keyword|label|labelname|class)s?[ _]?[0-9]*")
# Leading zeros and long runs of digits mark a code, such as 007 or a barcode, and not an amount.
_NUMBER = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+][0-9]{1,2})?"
)
_NUMBER_WITH_COMMAS = re.compile(r"[-+]?[0-9][0-9.]*(?:,[0-9.]+)+")
_PLAIN_DIGITS = str.maketrans("０１２３４５６７８９．－−", "0123456789.--")
_BOOLEANS = {"true": True, "false": False}
_NO_VALUE = re.compile(r"-|n/?a|nan|none|null|[-+]?inf(?:inity)?|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)


class _BadRow(Exception):
    """A fault in one row, which says nothing about how to read the others."""


class WeightedTags(NamedTuple):
    """By the table's ids."""

    tags: dict[str, dict[str, float]]
    """Each tag's confidence; 0 means checked and absent."""
    rows: Counter[str]
    problems: dict[str, InvalidArgument]
    """Why an id's rows cannot be used."""


def read_weighted_tags(
    path: PathLike,
    separator: str | None = None,
    *,
    names: PathLike | None = None,
    header: bool = True,
) -> WeightedTags:
    """Read one tag a row, or several in a cell with `separator` between them.

    `names` is a table of label codes and what to call them, such as Open Images' descriptions.
    """
    table = read_table(path, None if header else ["id", "tags"])
    by_fold = {heading.casefold(): heading for heading in table.headings}
    confidence_heading, state_heading = by_fold.pop("confidence", ""), by_fold.pop("state", "")
    headings = _tag_headings(table, by_fold)
    found = WeightedTags({}, Counter(), {})
    for row in table.rows:
        own = found.tags.setdefault(row.id, {})
        found.rows[row.id] += 1
        # An export lists machine tags as such. Nobody has given them.
        if state_heading and row.cells.get(state_heading) == "machine":
            continue
        try:
            confidence = _confidence(row, confidence_heading) if confidence_heading else 1.0
            for tag in [
                tag for heading in headings for tag in _tags_in(table, row, heading, separator)
            ]:
                # A person's check that a label is absent outweighs a machine's guess.
                earlier = own.get(tag, confidence)
                own[sys.intern(tag)] = max(earlier, confidence) if earlier and confidence else 0.0
        except _BadRow as bad:
            found.problems.setdefault(row.id, table.error(str(bad), row))
    if names is not None:
        _apply_names(found.tags, names)
    return found


def _tag_headings(table: Table, by_fold: dict[str, str]) -> list[str]:
    """ "tag", "tags", "tag 1", "tag 2"; or else the one other column that could hold tags."""
    kinds: dict[str, list[str]] = {}
    for folded, heading in by_fold.items():
        if kind := _TAG_HEADING.fullmatch(folded):
            kinds.setdefault(kind[1], []).append(heading)
    candidates = (
        [kinds["tag"]]
        if "tag" in kinds
        else [*kinds.values()] or [[each] for each in by_fold.values()]
    )
    if len(candidates) != 1:
        raise table.error('it has no "tag" column; give that heading to the one with the tags')
    return candidates[0]


def _tags_in(table: Table, row: Row, heading: str, separator: str | None) -> list[str]:
    cell = row.cells.get(heading, "")
    if not isinstance(cell, str):
        parts = cell if isinstance(cell, list) else [cell]
        if not all(type(part) in (str, int) for part in parts):
            raise _BadRow(f"{quote(cell)} is neither a tag nor a list of tags")
    elif "\n" in cell and separator != "\n":
        raise table.error(
            "a tag runs over several lines; look for a quote that is never closed", row
        )
    elif separator:
        parts = cell.split(separator)
    elif (
        heading[-1] in "sS"
        and heading.casefold().endswith(("tags", "keywords", "labels"))
        and re.search("[,;]", cell)
    ):
        raise table.error(f"{quote(cell)} looks like several tags; name the tag separator", row)
    else:
        parts = [cell]
    return [tag for part in parts if (tag := str(part).strip())]


def _confidence(row: Row, heading: str) -> float:
    cell = row.cells.get(heading, 1)
    try:
        # Between 0 and 1, a comma can only mark decimals.
        confidence = float(str(cell).replace(",", "."))
    except ValueError:
        confidence = -1
    if not 0 <= confidence <= 1:
        raise _BadRow(f"the confidence {quote(cell)} is not a number from 0 to 1")
    return confidence


def _apply_names(tags: dict[str, dict[str, float]], path: PathLike) -> None:
    names = {
        row.id: str(row.cells.get("name", row.id))
        for row in read_table(path, ["code", "name"]).rows
    }
    if tags and not any(code in names for own in tags.values() for code in own):
        raise table_error(os.fspath(path), "it names none of the labels; give it rows of code,name")
    for row_id, by_code in tags.items():
        named = tags[row_id] = {}
        for code, confidence in by_code.items():
            name = names.get(code, code)
            named[name] = max(confidence, named.get(name, 0))


def read_tags(path: PathLike, separator: str | None = None) -> dict[str, list[str]]:
    """The tags that apply, by the table's ids."""
    weighted, _, problems = read_weighted_tags(path, separator)
    if problems:
        raise next(iter(problems.values()))
    return {
        row_id: [tag for tag, confidence in own.items() if confidence]
        for row_id, own in weighted.items()
    }


def read_labels(path: PathLike) -> dict[str, str]:
    """One class for each of the table's ids."""
    labels = {}
    for row_id, classes in read_tags(path).items():
        if len(set(classes)) > 1:
            raise table_error(os.fspath(path), f"{quote(row_id)} has more than one class; keep one")
        if classes:
            labels[row_id] = classes[0]
    return labels


def read_metadata(path: PathLike) -> dict[str, dict[str, Any]]:
    """Fields by the table's ids. A column of numbers or of true and false keeps that type."""
    table = read_table(path)
    rows = list(table.rows)
    readers = {heading: _column_reader(table, rows, heading) for heading in table.headings}
    metadata: dict[str, dict[str, Any]] = {}
    for row in rows:
        values = {heading: readers[heading](cell) for heading, cell in row.cells.items()}
        fields = {heading: value for heading, value in values.items() if value is not None}
        if metadata.setdefault(row.id, fields) != fields:
            raise table.error(f"{quote(row.id)} has an earlier row that differs; keep one", row)
    return metadata


def _column_reader(table: Table, rows: Sequence[Row], heading: str) -> Callable[[str], Any]:
    """Among numbers or booleans, a cell such as "n/a" is read as None. Among text it is text."""
    if table.typed:
        return lambda cell: cell
    cells = ((row, row.cells[heading]) for row in rows if heading in row.cells)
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

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        by_stem: dict[str, list[str]] = {}
        for item_id in sorted(self._ids):
            by_stem.setdefault(item_id.removesuffix(PurePosixPath(item_id).suffix), []).append(
                item_id
            )
        return by_stem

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
