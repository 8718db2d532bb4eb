"""Append-only columns. Nothing written is ever changed, so readers need no lock."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Scalar = TypeVar("Scalar", bound=np.generic)

_NUMBER = np.dtype([("row", np.int32), ("value", np.float64)])
_SYMBOL = np.dtype([("row", np.int32), ("value", np.int32)])


class Growing(Generic[Scalar]):
    """An array that grows at its end. A `rows` taken earlier stays valid and unchanged."""

    def __init__(self, rows: NDArray[Scalar]) -> None:
        self._buffer = self.rows = rows

    @staticmethod
    def empty(dtype: DTypeLike, *width: int) -> "Growing[Any]":
        return Growing(np.empty((0, *width), dtype))

    def extend(self, more: NDArray[Scalar] | Sequence[Any]) -> None:
        start, end = len(self.rows), len(self.rows) + len(more)
        if end == start:
            return
        if end > len(self._buffer):
            self._buffer = np.empty((end + end // 2, *self.rows.shape[1:]), self.rows.dtype)
            self._buffer[:start] = self.rows
        self._buffer[start:end] = more
        self.rows = self._buffer[:end]


class Field:
    """One metadata field's values, as (row, value) pairs in the order of rows.

    A list gives a pair for each element. Text and booleans are *symbols*, stored by their code.
    """

    def __init__(self) -> None:
        self.numbers = Growing.empty(_NUMBER)
        self.symbols = Growing.empty(_SYMBOL)
        self.codes: dict[Hashable, int] = {}

    def extend(self, pairs: Iterable[tuple[int, Hashable]]) -> None:
        numbers, symbols = [], []
        for row, value in pairs:
            if is_number(value):
                numbers.append((row, value))
            else:
                symbols.append((row, self.codes.setdefault(value, len(self.codes))))
        self.numbers.extend(np.array(numbers, _NUMBER))
        self.symbols.extend(np.array(symbols, _SYMBOL))


class Fields:
    """All metadata fields, by their dotted paths."""

    def __init__(self) -> None:
        self.by_path: dict[str, Field] = {}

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


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Hashable]]:
    if isinstance(value, dict):
        yield path, dict  # No filter value equals this symbol, but it makes the field exist.
        for name, inner in value.items():
            yield from _leaves(f"{path}.{name}", inner)
    elif isinstance(value, list):
        for element in value:
            yield from _leaves(path, element)
    elif value is not None:
        yield path, value
