"""Some of a snapshot's rows, as a mask or as a list, whichever they came as."""

from functools import cached_property
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Mask

LISTED_SHARE = 0.025
"""Fewer rows than this are quicker to sort than to find in a mask."""
_NONE = np.empty(0, np.intp)


class Selection:
    def __init__(self, length: int, chosen: NDArray[Any]) -> None:
        """`chosen` is a mask of that length, or distinct rows in order."""
        self.length, self._chosen = length, chosen
        self.derived: dict[object, Any] = {}
        """What others have made of it, so that a filter that is used again costs nothing."""

    @classmethod
    def of_rows(cls, length: int, *runs: NDArray[Any]) -> "Selection":
        """From rows in any order, with repeats, and perhaps from a later snapshot."""
        rows = np.concatenate(runs or [_NONE], dtype=np.intp)
        if len(rows) < LISTED_SHARE * length:
            rows.sort()
            return cls(length, _distinct_below(rows, length))
        return cls.widened(np.zeros(length, bool), rows)

    @classmethod
    def widened(cls, mask: Mask, rows: Indices) -> "Selection":
        """From a mask, which it takes over, and more such rows."""
        _include(mask, rows)
        return cls(len(mask), mask)

    @property
    def listed(self) -> bool:
        return bool(self._chosen.dtype != bool)

    @cached_property
    def mask(self) -> Mask:
        if not self.listed:
            return self._chosen
        mask = np.zeros(self.length, bool)
        mask[self._chosen] = True
        return mask

    @property
    def rows(self) -> Indices:
        return self._chosen if self.listed else np.flatnonzero(self._chosen)

    @cached_property
    def count(self) -> int:
        return len(self._chosen) if self.listed else int(np.count_nonzero(self._chosen))

    def __invert__(self) -> "Selection":
        return Selection(self.length, ~self.mask)

    def __and__(self, other: "Selection") -> "Selection":
        if other.listed and not self.listed:
            return other & self
        chosen = self._chosen
        return Selection(
            self.length, chosen[other.mask[chosen]] if self.listed else chosen & other.mask
        )

    def __or__(self, other: "Selection") -> "Selection":
        if self.listed and other.listed:
            return Selection.of_rows(self.length, self._chosen, other._chosen)
        return Selection(self.length, self.mask | other.mask)


@njit("intp[::1](intp[::1], intp)", cache=True)  # type: ignore[untyped-decorator]
def _distinct_below(ordered: Indices, length: int) -> Indices:
    count = 0
    for row in ordered:
        if row < length and (count == 0 or row != ordered[count - 1]):
            ordered[count] = row
            count += 1
    return ordered[:count]


@njit("void(boolean[::1], intp[::1])", cache=True)  # type: ignore[untyped-decorator]
def _include(mask: Mask, rows: Indices) -> None:
    for row in rows:
        if row < len(mask):
            mask[row] = True
