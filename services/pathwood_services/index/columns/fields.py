"""Tags and metadata as columns of (row, value) pairs, for filters, facets and groups."""

import datetime
import json
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pathwood_services.index.columns.postings import Postings

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_KINDS = ("numbers", "symbols", "times")
OBJECT = ()
"""No filter's value equals this symbol, but it makes a field that holds an object exist."""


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
