"""A watershed that passes over shallow basins.

That of scikit-image keeps several 64-bit copies of its input, which can be a whole slide.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathwood_services.segmentation.objects.masks import (
    Distances,
    Numbers,
)


def watershed(
    depths: Distances, spacing: Sequence[float], prominence: float
) -> tuple[Numbers, int]:
    """Number the basins of the peaks that rise more than `prominence` above their necks."""
    keys = _pack_depths(depths.ravel().view(np.uint32))
    keys.sort()
    steps = np.array(spacing, np.float64)
    pieces, count = _flood(depths.ravel(), keys[::-1], depths.shape, steps, float(prominence))
    return pieces.reshape(depths.shape), count


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _pack_depths(bits: NDArray[np.uint32]) -> NDArray[np.int64]:
    """Put each depth above its pixel's index. Positive floats sort as their bits do."""
    keys = np.empty(np.count_nonzero(bits), np.int64)
    filled = 0
    for pixel in range(len(bits)):
        if bits[pixel]:
            keys[filled] = np.int64(bits[pixel]) << 32 | pixel
            filled += 1
    return keys


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _flood(
    depths: Distances,
    keys: NDArray[np.int64],
    shape: tuple[int, int, int],
    steps: NDArray[np.float64],
    prominence: float,
) -> tuple[Numbers, int]:
    """Grow a tree from each peak, deepest pixels first. Parents always precede their children."""
    parents = np.full(len(depths), -1, np.int32)
    strides = (shape[1] * shape[2], shape[2], 1)
    flooded = np.empty(6, np.int64)
    for key in keys:
        pixel = key & 0xFFFFFFFF
        neighbours, uphill, steepest = 0, pixel, 0.0
        for face in range(6):
            axis, direction = face // 2, face % 2 * 2 - 1
            other = pixel + direction * strides[axis]
            place = pixel // strides[axis] % shape[axis] + direction
            if 0 <= place < shape[axis] and parents[other] >= 0:
                flooded[neighbours] = other
                neighbours += 1
                slope = (depths[other] - depths[pixel]) / steps[axis]
                if slope >= steepest:
                    uphill, steepest = other, slope
        parents[pixel] = uphill
        for index in range(neighbours):
            low, high = _peak(parents, pixel), _peak(parents, flooded[index])
            if (depths[low], low) > (depths[high], high):
                low, high = high, low
            if depths[low] - depths[pixel] <= prominence:
                parents[low] = high
    count = 0
    for key in keys:
        pixel = key & 0xFFFFFFFF
        if parents[pixel] == pixel:
            count += 1
            parents[pixel] = count
        else:
            parents[pixel] = parents[parents[pixel]]
    return np.maximum(parents, np.int32(0), parents), count


@njit(inline="always")  # type: ignore[untyped-decorator]
def _peak(parents: Numbers, pixel: int) -> int:
    while parents[pixel] != pixel:
        parents[pixel] = parents[parents[pixel]]
        pixel = parents[pixel]
    return pixel
