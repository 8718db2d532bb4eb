"""Some of a snapshot's rows, as a mask or as a list, whichever they came as."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Mask


class Selection:
    def __init__(self, length: int, chosen: NDArray[Any]) -> None:
        """`chosen` is a mask of that length, or distinct rows in order."""
        self.length, self._chosen = length, chosen
        self.derived: dict[object, Any] = {}
        """What others have made of it, so that a filter that is used again costs nothing."""

    @classmethod
    def of_rows(cls, length: int, rows: NDArray[Any]) -> "Selection":
        """From rows in any order, with repeats, and perhaps from a later snapshot."""
        rows = rows[rows < length]
        if len(rows) < length // 100:
            return cls(length, _distinct(np.sort(rows)))
        mask = np.zeros(length, bool)
        mask[rows] = True
        return cls(length, mask)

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
            return Selection.of_rows(self.length, np.concatenate([self._chosen, other._chosen]))
        return Selection(self.length, self.mask | other.mask)


def _distinct(ordered: NDArray[Any]) -> Indices:
    """`np.unique` takes several times as long."""
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return ordered[first].astype(np.intp, copy=False)
