"""Append-only columns. Nothing written is ever changed, so readers need no lock."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Scalar = TypeVar("Scalar", bound=np.generic)


class Growing(Generic[Scalar]):
    """An array that grows at its end. A `rows` taken earlier stays valid and unchanged."""

    def __init__(self, rows: NDArray[Scalar]) -> None:
        self._buffer = self.rows = rows

    @staticmethod
    def empty(dtype: DTypeLike, *width: int) -> "Growing[Any]":
        return Growing(np.empty((0, *width), dtype))

    @staticmethod
    def blank(dtype: DTypeLike, count: int, *width: int) -> "Growing[Any]":
        """With rows to be filled in, and room for as many again, which costs nothing until used."""
        grown: Growing[Any] = Growing(np.empty((2 * count, *width), dtype))
        grown.rows = grown.rows[:count]
        return grown

    def extend(self, more: NDArray[Scalar] | Sequence[Any]) -> None:
        start, end = len(self.rows), len(self.rows) + len(more)
        if end == start:
            return
        if end > len(self._buffer):
            self._buffer = np.empty((end + end // 2, *self.rows.shape[1:]), self.rows.dtype)
            self._buffer[:start] = self.rows
        self._buffer[start:end] = more
        self.rows = self._buffer[:end]


def spans(starts: NDArray[Any], stops: NDArray[Any]) -> NDArray[np.intp]:
    """All the positions from each start up to its stop."""
    lengths = stops - starts
    positions: NDArray[np.intp] = np.repeat(stops - np.cumsum(lengths), lengths)
    return positions + np.arange(len(positions))
