"""The Gaussian process over views: how alike two items are, and how far a mark is trusted."""

import numpy as np

from pathwood_learning.arrays import Matrix, Vector

NOISE = 0.25
"""The variance of a full mark, against a prior variance of 1."""
_SHARPNESS = 1.5


def kernel(cosines: Matrix) -> Matrix:
    """Turn cosines into a Gaussian kernel of the distance between unit vectors."""
    exponents = cosines - np.float32(1)
    exponents *= _SHARPNESS
    np.exp(exponents, out=exponents)
    return exponents


def mark_noise(grades: Vector) -> Vector:
    """Give each mark the variance at which, standing alone, it pulls in proportion to its grade."""
    return np.asarray((1 + NOISE) / np.maximum(np.abs(grades), 1e-6) - 1, np.float32)
