"""The Gaussian process over views: how alike two items are, and how far a mark is trusted."""

import math

import numpy as np
from numba import njit

from pathwood_learning.arrays import Matrix, Vector

NOISE = 0.25
"""The variance of a full mark, against a prior variance of 1."""
_SHARPNESS = 1.5
# The Taylor series of exp(sharpness · cosine / 4), highest power first, scaled so that its fourth
# power is the kernel. It is as exact as 32 bits are, in a sixth of the time of `np.exp`.
_SERIES = tuple(
    np.float32(math.exp(-_SHARPNESS / 4) * (_SHARPNESS / 4) ** power / math.factorial(power))
    for power in reversed(range(7))
)


def kernel(cosines: Matrix) -> Matrix:
    """A Gaussian kernel of the distance between unit vectors. It overwrites their `cosines`."""
    values = np.ascontiguousarray(cosines, np.float32)
    _exponentiate(values.reshape(-1))
    return values


def mark_noise(grades: Vector) -> Vector:
    """Give each mark the variance at which, standing alone, it pulls in proportion to its grade."""
    return np.asarray((1 + NOISE) / np.maximum(np.abs(grades), 1e-6) - 1, np.float32)


@njit("void(float32[::1])", cache=True, fastmath={"contract"})  # type: ignore[untyped-decorator]
def _exponentiate(cosines: Vector) -> None:
    for at in range(len(cosines)):
        root = np.float32(0)
        for coefficient in _SERIES:
            root = root * cosines[at] + coefficient
        cosines[at] = (root * root) * (root * root)
