"""Colour, texture and shape: the small classic descriptors that every encoder adds.

Each is a square-rooted histogram of unit length, so a dot product is the Hellinger kernel.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pathwood_learning.arrays import Vector, unit

LAYOUT = {"colour": 128, "texture": 60, "shape": 64}

_SIDE = 96
# Smaller differences between neighbours are mostly sensor and JPEG noise.
_CONTRASTS = (3, 12, 36)
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
# A ring with one unbroken arc of set bits is named by the arc's length; the rest share bin 9.
_RING_BINS = np.eye(10)[
    [
        code.bit_count() if (code ^ (code >> 1 | (code & 1) << 7)).bit_count() <= 2 else 9
        for code in range(256)
    ]
]


def describe(image: Image.Image) -> dict[str, Vector]:
    """Compute every family of `LAYOUT` from one thumbnail."""
    thumbnail = image.resize((_SIDE, _SIDE), Image.Resampling.BOX)
    grey = thumbnail.convert("L")
    fine, coarse = np.asarray(grey, np.int16), np.asarray(grey.reduce(2), np.int16)
    return {
        "colour": _colour(thumbnail),
        "texture": hellinger(np.concatenate([_patterns(fine), _patterns(coarse)])),
        "shape": _shape(coarse),
    }


def hellinger(counts: NDArray[Any]) -> Vector:
    """Square-root a histogram and scale it to unit length. An empty one stays zero."""
    return unit(np.sqrt(counts))


def _colour(image: Image.Image) -> Vector:
    """8 hues × 4 saturations × 4 values."""
    hue, saturation, value = np.asarray(image.convert("HSV")).reshape(-1, 3).T
    return hellinger(np.bincount(hue >> 5 << 4 | saturation >> 6 << 2 | value >> 6, minlength=128))


def _patterns(grey: NDArray[np.int16]) -> NDArray[np.float64]:
    """Shares of rotation-invariant local binary patterns (Ojala et al., 2002), by contrast."""
    inner = len(grey) - 2
    thresholds = grey[1:-1, 1:-1] + np.array(_CONTRASTS, np.int16)[:, None, None]
    codes = np.zeros(thresholds.shape, np.uint8)
    for row, column in _RING:
        codes += codes
        codes += grey[row : row + inner, column : column + inner] >= thresholds
    counts = [np.bincount(plane.ravel(), minlength=256) @ _RING_BINS for plane in codes]
    return np.concatenate(counts) / inner**2


def _shape(grey: NDArray[np.int16]) -> Vector:
    """The strength of edges in 4 directions, in each cell of a 4 × 4 grid."""
    down, across = np.gradient(grey.astype(np.float32))
    direction = np.rint(np.arctan2(down, across) * (4 / np.pi)).astype(np.intp) & 3
    band = np.arange(len(grey)) * 4 // len(grey)
    bins = band[:, None] * 16 + band * 4 + direction
    return hellinger(np.bincount(bins.ravel(), np.hypot(down, across).ravel(), minlength=64))
