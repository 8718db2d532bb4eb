"""An exact distance transform that works in place.

SciPy's keeps several 64-bit copies of its input, and one clump of cells can span a whole slide.
"""

from collections.abc import Sequence
from math import prod

import numpy as np
from numba import njit

from pathwood_services.segmentation.objects.masks import (
    Classes,
    Distances,
)


def spread_nearest(values: Classes, spacing: Sequence[float]) -> Distances:
    """Fill the zeros of C-ordered `values` with the nearest other value; return how far it was."""
    squares = np.where(values, np.float32(0), np.float32(np.inf))
    for axis, length in enumerate(values.shape):
        if length > 1:
            lines = (prod(values.shape[:axis]), length, -1)
            _sweep(squares.reshape(lines), values.reshape(lines), float(spacing[axis]) ** 2)
    np.sqrt(squares, out=squares)
    return squares


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _sweep(squares: Distances, values: Classes, step_squared: float) -> None:
    """Take the lower envelope of parabolas along axis 1 (Felzenszwalb and Huttenlocher, 2012)."""
    length = squares.shape[1]
    sites, carried = np.empty(length, np.int64), np.empty(length, np.uint8)
    heights, starts = np.empty(length), np.empty(length)
    for i in range(squares.shape[0]):
        for k in range(squares.shape[2]):
            top = -1
            for j in range(length):
                height = squares[i, j, k] / step_squared
                if height == np.inf:
                    continue
                start = -np.inf
                while top >= 0:
                    site = sites[top]
                    start = ((height - heights[top]) / (j - site) + j + site) / 2
                    if start > starts[top]:
                        break
                    top -= 1
                top += 1
                sites[top], heights[top], starts[top] = j, height, start
                carried[top] = values[i, j, k]
            if top < 0:
                continue
            for j in range(length - 1, -1, -1):
                while starts[top] > j:
                    top -= 1
                squares[i, j, k] = (heights[top] + (j - sites[top]) ** 2) * step_squared
                values[i, j, k] = carried[top]
