"""Tags and metadata as columns of (row, value) pairs, for filters, facets and groups."""

import datetime
import json
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pathwood_learning.arrays import Indices
from pathwood_services.index.columns import Growing, spans

_UNSORTED_PAIRS = 20_000
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_KINDS = ("numbers", "symbols", "times")
OBJECT = ()
"""No filter's value equals this symbol, but it makes a field that holds an object exist."""


class _Sorted(NamedTuple):
    values: NDArray[Any]
    rows: NDArray[np.int32]


class Postings:
    """Pairs in the order of their rows. Once searched, they are also sorted by value, later."""

    def __init__(self, rows: NDArray[np.int32], values: NDArray[Any]) -> None:
        self._rows, self._values = Growing(rows), Growing(values)
        self._sorted, self._searched = _Sorted(values[:0], rows[:0]), False

    @classmethod
    def empty(cls, dtype: DTypeLike) -> Self:
        return cls(np.empty(0, np.int32), np.empty(0, dtype))

    def __len__(self) -> int:
        return len(self._values.rows)

    def pairs(self, length: int) -> tuple[NDArray[np.int32], NDArray[Any]]:
        """The rows and values of a snapshot with so many rows."""
        values = self._values.rows
        rows = self._rows.rows[: len(values)]
        count = np.searchsorted(rows, np.int32(length))
        return rows[:count], values[:count]

    def extend(self, rows: Sequence[int] | NDArray[Any], values: Sequence[Any]) -> None:
        self._rows.extend(rows)
        self._values.extend(values)

    def of(self, rows: Indices, length: int) -> tuple[Indices, NDArray[Any]]:
        """The values of some rows, each with its row's position among them."""
        owners, values = self.pairs(length)
        starts, stops = (
            np.searchsorted(owners, rows.astype(np.int32), side) for side in ("left", "right")
        )
        return np.repeat(np.arange(len(rows)), stops - starts), values[spans(starts, stops)]

    def any_of(self, wanted: Sequence[Any] | NDArray[Any], length: int) -> NDArray[np.int32]:
        ordered, rows, values = self._parts(length)
        wanted = np.asarray(wanted, values.dtype)
        starts, stops = (
            np.searchsorted(ordered.values, wanted, side) for side in ("left", "right")
        )
        return np.concatenate([ordered.rows[spans(starts, stops)], rows[np.isin(values, wanted)]])

    def between(self, low: float, high: float, length: int) -> NDArray[np.int32]:
        """Both ends count."""
        ordered, rows, values = self._parts(length)
        run = slice(
            np.searchsorted(ordered.values, low), np.searchsorted(ordered.values, high, "right")
        )
        return np.concatenate([ordered.rows[run], rows[(low <= values) & (values <= high)]])

    def sort_is_due(self, *, even_unsearched: bool = False) -> bool:
        unsorted = len(self) - len(self._sorted.rows)
        return (self._searched or even_unsearched) and unsorted > max(
            _UNSORTED_PAIRS, len(self) // 20
        )

    def sort(self, length: int) -> None:
        rows, values = self.pairs(length)
        order = np.argsort(values, kind="stable")
        self._sorted = _Sorted(values[order], rows[order])

    def _parts(self, length: int) -> tuple[_Sorted, NDArray[np.int32], NDArray[Any]]:
        self._searched, ordered = True, self._sorted
        rows, values = self.pairs(length)
        return ordered, rows[len(ordered.rows) :], values[len(ordered.rows) :]


class Field:
    """A list gives a pair for each element. Text and booleans are *symbols*, stored by code."""

    def __init__(self) -> None:
        self.numbers, self.symbols = Postings.empty(np.float64), Postings.empty(np.int32)
        self.times = Postings.empty(np.float64)
        """Those symbols that are dates, again, as seconds since 1970."""
        self.codes: dict[Hashable, int] = {}
        self.values: list[Hashable] = []
        """By code."""

    def extend(self, pairs: Iterable[tuple[int, Hashable]]) -> None:
        numbers, symbols, times = [], [], []
        for row, value in pairs:
            if is_number(value):
                numbers.append((row, value))
                continue
            if (code := self.codes.get(value)) is None:
                self.values.append(value)
                code = self.codes[value] = len(self.codes)
            symbols.append((row, code))
            if (time := as_time(value)) is not None:
                times.append((row, time))
        for postings, new in (
            (self.numbers, numbers),
            (self.symbols, symbols),
            (self.times, times),
        ):
            if new:
                postings.extend(*zip(*dict.fromkeys(new), strict=True))


class Fields:
    """All metadata fields, by their dotted paths."""

    def __init__(self) -> None:
        self.by_path: dict[str, Field] = {}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        fields = cls()
        for number, (path, values) in enumerate(json.loads(arrays["values"].tobytes()).items()):
            field = fields.by_path[path] = Field()
            field.values = [OBJECT if each == [] else each for each in values]
            field.codes = {value: code for code, value in enumerate(field.values)}
            for kind in _KINDS:
                setattr(
                    field,
                    kind,
                    Postings(arrays[f"{number}.{kind}.rows"], arrays[f"{number}.{kind}"]),
                )
        return fields

    def to_arrays(self, length: int) -> dict[str, NDArray[Any]]:
        fields = self.by_path.copy()
        text = json.dumps({path: field.values[:] for path, field in fields.items()})
        arrays: dict[str, NDArray[Any]] = {"values": np.frombuffer(text.encode(), np.uint8)}
        for number, field in enumerate(fields.values()):
            for kind in _KINDS:
                arrays[f"{number}.{kind}.rows"], arrays[f"{number}.{kind}"] = getattr(
                    field, kind
                ).pairs(length)
        return arrays

    def all_postings(self) -> list[Postings]:
        return [getattr(field, kind) for field in self.by_path.copy().values() for kind in _KINDS]

    def extend(self, first_row: int, documents: Iterable[Mapping[str, Any]]) -> None:
        pairs: dict[str, list[tuple[int, Hashable]]] = {}
        for row, document in enumerate(documents, first_row):
            for name, value in document.items():
                for path, leaf in _leaves(name, value):
                    pairs.setdefault(path, []).append((row, leaf))
        for path, new in pairs.items():
            self.by_path.setdefault(path, Field()).extend(new)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def as_time(value: object) -> float | None:
    """Seconds since 1970, for an ISO 8601 date or time. One with no zone is taken as UTC."""
    if not isinstance(value, str) or not _DATE.match(value):
        return None
    try:
        time = datetime.datetime.fromisoformat(value)
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or datetime.UTC).timestamp()


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Hashable]]:
    if isinstance(value, dict):
        yield path, OBJECT
        for name, inner in value.items():
            yield from _leaves(f"{path}.{name}", inner)
    elif isinstance(value, list):
        for element in value:
            yield from _leaves(path, element)
    elif value is not None:
        yield path, value
