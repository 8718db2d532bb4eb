"""Gradients, Hessians and eigenvalues of a smoothed image, and their codes of one byte.

The codes follow fixed curves of the normalised intensity, so they mean the same in every image.
Arrays are flat, and a neighbour along any axis is a fixed distance away, which vectorises well.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numba import njit

from pathwood_services.segmentation.filters.pyramid import Image
from pathwood_services.segmentation.trees.lanes import Codes

# The derivative that gets half of the codes. None is ever clipped.
_TYPICAL = np.float32(0.05)
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_TINY = np.float32(1e-20)
# cos(⅔·acos(s)) for s from 0 to 1, to within 3e-5, from the highest power down.
_COSINE = tuple(map(np.float32, (-0.00875, 0.038338, -0.106359, 0.576738, 0.500019)))


class Derivatives:
    """Along each axis that has a sigma, in cells. Scaling by it makes all scales alike."""

    def __init__(self, values: Image, sigmas: Sequence[float]) -> None:
        padded = np.pad(values, [(1, 1) if sigma else (0, 0) for sigma in sigmas], "edge")
        self._axes = [
            (stride // padded.itemsize, sigma)
            for stride, sigma in zip(padded.strides, sigmas, strict=True)
            if sigma
        ]
        self._padded, self._own = padded, tuple(map(slice, values.shape))
        self._centre = sum(stride for stride, _ in self._axes)
        self.gradient = self._differences(
            [((stride, 0, -stride, 0), sigma / 2) for stride, sigma in self._axes]
        )

    def hessian(self) -> Image:
        """The diagonal, then the rest row by row."""
        pure = [((stride, 0, 0, -stride), sigma**2) for stride, sigma in self._axes]
        mixed = [
            ((one + other, one - other, other - one, -one - other), sigma * other_sigma / 4)
            for (one, sigma), (other, other_sigma) in itertools.combinations(self._axes, 2)
        ]
        return self._differences(pure + mixed)

    def gradient_products(self) -> list[Image]:
        """In the order of `hessian`, as images."""
        pure = [(along, along) for along in self.gradient]
        pairs = [*pure, *itertools.combinations(self.gradient, 2)]
        return [self.images(one * other)[0] for one, other in pairs]

    def images(self, flat: np.ndarray) -> np.ndarray:
        """Flat results as (results, Z, Y, X)."""
        return flat.reshape(-1, *self._padded.shape)[:, *self._own]

    def _differences(self, stencils: Sequence[tuple[tuple[int, ...], float]]) -> Image:
        flat = self._padded.reshape(-1)
        results, size = (
            np.empty((len(stencils), len(flat)), np.float32),
            len(flat) - 2 * self._centre,
        )
        results[:, size:] = 0
        for result, (offsets, factor) in zip(results, stencils, strict=True):
            shifted = (flat[self._centre + offset :] for offset in offsets)
            _difference(result[:size], *shifted, np.float32(factor))
        return results


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _difference(result: Image, a: Image, b: Image, c: Image, d: Image, factor: np.float32) -> None:
    for at in range(len(result)):
        result[at] = ((a[at] - b[at]) - (c[at] - d[at])) * factor


@njit(nogil=True, cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def intensity_codes(values: Image) -> Codes:
    """200 codes from 0 to 1, and the rest ever wider apart beyond."""
    codes = np.empty(len(values), np.uint8)
    for at in range(len(values)):
        inside = min(max(values[at], _ZERO), _ONE)
        beyond = values[at] - inside
        tail = np.float32(38) if beyond > 0 else np.float32(16)
        code = np.float32(16.5) + np.float32(200) * inside + tail * beyond / (abs(beyond) + _HALF)
        codes[at] = np.int32(code)
    return codes


@njit(nogil=True, cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def length_codes(vectors: Image) -> Codes:
    codes, third = np.empty(vectors.shape[1], np.uint8), np.float32(len(vectors) == 3)
    a, b, c = vectors[0], vectors[1], vectors[-1]
    for at in range(len(codes)):
        codes[at] = _code(a[at] * a[at] + b[at] * b[at] + third * c[at] * c[at], True)
    return codes


@njit(nogil=True, cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def eigenvalue_codes(entries: Image, squared: bool) -> Codes:
    """Of symmetric 2 × 2 or 3 × 3 matrices, largest first, in closed form (Smith, 1961)."""
    count = entries.shape[1]
    codes = np.empty((2 if len(entries) == 3 else 3, count), np.uint8)
    largest, middle, smallest = codes[0], codes[1], codes[-1]
    if len(entries) == 3:
        yy, xx, yx = entries[0], entries[1], entries[2]
        for at in range(count):
            mean, gap = _HALF * (yy[at] + xx[at]), _HALF * (yy[at] - xx[at])
            spread = np.sqrt(gap * gap + yx[at] * yx[at])
            largest[at], smallest[at] = _code(mean + spread, squared), _code(mean - spread, squared)
        return codes
    zz, yy, xx, zy, zx, yx = entries[0], entries[1], entries[2], entries[3], entries[4], entries[5]
    for at in range(count):
        mean = (zz[at] + yy[at] + xx[at]) / np.float32(3)
        a, b, c, d, e, f = zz[at] - mean, yy[at] - mean, xx[at] - mean, zy[at], zx[at], yx[at]
        variance = (_HALF * (a * a + b * b + c * c) + d * d + e * e + f * f) / np.float32(3)
        spread = np.float32(2) * np.sqrt(variance)
        determinant = a * (b * c - f * f) - d * (d * c - f * e) + e * (d * f - b * e)
        lean = min(max(_HALF * determinant / (variance * spread + _TINY), -_HALF), _HALF)
        above, below = spread * _cosine(_HALF + lean), spread * _cosine(_HALF - lean)
        largest[at], smallest[at] = _code(mean + above, squared), _code(mean - below, squared)
        middle[at] = _code(mean - above + below, squared)
    return codes


@njit(inline="always")  # type: ignore[untyped-decorator]
def _cosine(square: np.float32) -> np.float32:
    root, (a, b, c, d, e) = np.sqrt(square), _COSINE
    return np.float32((((a * root + b) * root + c) * root + d) * root + e)


@njit(inline="always")  # type: ignore[untyped-decorator]
def _code(value: np.float32, squared: bool) -> np.int32:
    if squared:
        root = np.sqrt(max(value, _ZERO))
        return np.int32(np.float32(254) * root / (root + _TYPICAL))
    return np.int32(np.float32(127.5) + np.float32(127) * value / (abs(value) + _TYPICAL))
