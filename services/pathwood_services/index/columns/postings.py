"""A column of (row, value) pairs, searched by value."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pathwood_learning.arrays import Indices
from pathwood_services.index.columns.growing import Growing, spans
from pathwood_services.index.columns.selection import LISTED_SHARE, Selection

_UNSORTED_PAIRS = 20_000
_NO_BIN = 255


class _Sorted(NamedTuple):
    values: NDArray[Any]
    rows: NDArray[np.int32]
    bins: NDArray[np.uint8] | None = None
    """Where no row has two values: the run of `bin_size` pairs in which each row's lies."""

    @property
    def bin_size(self) -> int:
        return len(self.rows) // _NO_BIN + 1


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
        if not len(rows) or rows[-1] < length:
            return rows, values
        count = rows.searchsorted(np.int32(length))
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

    def any_of(self, wanted: Sequence[Any] | NDArray[Any], length: int) -> Selection:
        ordered, rows, values = self._parts(length)
        wanted = np.asarray(wanted, values.dtype)
        starts, stops = (ordered.values.searchsorted(wanted, side) for side in ("left", "right"))
        later = rows[np.isin(values, wanted)] if len(rows) else rows
        return Selection.of_rows(length, ordered.rows[spans(starts, stops)], later)

    def between(self, low: float, high: float, length: int) -> Selection:
        """Both ends count."""
        ordered, rows, values = self._parts(length)
        start = int(ordered.values.searchsorted(low))
        stop = int(ordered.values.searchsorted(high, "right"))
        later = rows[(low <= values) & (values <= high)] if len(rows) else rows
        size = ordered.bin_size
        if ordered.bins is None or stop - start < max(LISTED_SHARE * length, 2 * size):
            return Selection.of_rows(length, ordered.rows[start:stop], later)
        # A pass over one byte a row settles all but the two bins at the ends.
        first, last = -(-start // size), stop // size
        mask, bins = np.zeros(length, bool), ordered.bins[:length]
        np.less(bins - np.uint8(first), last - first, out=mask[: len(bins)])
        ends = ordered.rows[start : first * size], ordered.rows[last * size : stop]
        return Selection.widened(mask, np.concatenate([*ends, later], dtype=np.intp))

    def sort_is_due(self, *, even_unsearched: bool = False) -> bool:
        unsorted = len(self) - len(self._sorted.rows)
        return (self._searched or even_unsearched) and unsorted > max(
            _UNSORTED_PAIRS, len(self) // 20
        )

    def sort(self, length: int) -> None:
        rows, values = self.pairs(length)
        order = np.argsort(values, kind="stable")
        ordered = _Sorted(values[order], rows[order])
        if values.dtype.kind == "f" and np.diff(rows).all():
            bins = np.full(length, _NO_BIN, np.uint8)
            bins[ordered.rows] = np.arange(len(rows)) // ordered.bin_size
            ordered = ordered._replace(bins=bins)
        self._sorted = ordered

    def _parts(self, length: int) -> tuple[_Sorted, NDArray[np.int32], NDArray[Any]]:
        self._searched, ordered = True, self._sorted
        rows, values = self.pairs(length)
        return ordered, rows[len(ordered.rows) :], values[len(ordered.rows) :]
