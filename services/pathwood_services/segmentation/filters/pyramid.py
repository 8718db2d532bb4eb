"""Gaussian smoothing at any scale for the price of a small one: the wider, the coarser the grid.

Grids are anchored at the image's corner, and every pixel is summed in the same order. So a part of
an image gets the very bits that it has in the whole, which OpenCV's float filters do not give.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathwood_services.segmentation.trees.lanes import Codes
from pathwood_services.segmentation.windows import Window

Image = NDArray[np.float32]

# Below this many cells for each sigma, differences and interpolation lose detail.
_FINEST_SIGMA = 1.4
# A grid overhangs the far border by up to a cell, which distorts an image of only a few.
_FEWEST_CELLS = 16
# A scale is a few numbers, so remembering some holds on to nothing large.
_REMEMBERED_SCALES = 1024
_NEGLIGIBLE_SIGMA = 0.3
_RADIUS_IN_SIGMAS = 3
_CACHED_VALUES = 2048


class Scale(NamedTuple):
    """How much an image is smoothed along Z, Y and X, in pixels."""

    sigmas: tuple[float, ...] = (0, 0, 0)
    lengths: tuple[int, ...] = (1, 1, 1)
    """Of the image."""

    @property
    @functools.lru_cache(_REMEMBERED_SCALES)  # noqa: B019
    def steps(self) -> tuple[int, ...]:
        """The pixels in a cell of the grid that holds such an image."""
        widest = (
            min(sigma / _FINEST_SIGMA, length / _FEWEST_CELLS)
            for sigma, length in zip(*self, strict=True)
        )
        return tuple(2 ** int(math.log2(max(1, each))) for each in widest)

    def times(self, factor: float) -> "Scale":
        return self._replace(sigmas=tuple(factor * each for each in self.sigmas))

    @functools.lru_cache(_REMEMBERED_SCALES)  # noqa: B019
    def kernels_from(self, finer: "Scale") -> list[Image]:
        """For each axis, what is left to smooth after averaging onto this grid."""
        kernels = []
        for sigma, step, earlier, earlier_step in zip(
            self.sigmas, self.steps, finer.sigmas, finer.steps, strict=True
        ):
            averaged = (step**2 - earlier_step**2) / 12
            kernels.append(gaussian(math.sqrt(max(0, sigma**2 - earlier**2 - averaged)) / step))
        return kernels

    def reach_from(self, finer: "Scale") -> NDArray[np.intp]:
        """How many pixels away that smoothing looks."""
        return np.multiply([len(kernel) - 1 for kernel in self.kernels_from(finer)], self.steps)


@dataclass(frozen=True)
class Level:
    """Some cells of one channel, on a grid whose cells are `steps` pixels apart."""

    values: Image
    cells: Window
    steps: tuple[int, ...] = (1, 1, 1)

    @classmethod
    def mosaic(cls, parts: Sequence[Self], window: Window) -> Self:
        """What covers a window of pixels, from parts on one grid that cover it together."""
        cells = window.coarsened(parts[0].steps)
        values = np.empty(cells.shape, np.float32)
        for part in (each.around(window) for each in parts):
            values[part.cells.within(cells)] = part.values
        return cls(values, cells, parts[0].steps)

    def around(self, window: Window) -> Self:
        """Only as much as covers a window of pixels."""
        kept = window.coarsened(self.steps).overlap(self.cells)
        return replace(self, values=self.values[kept.within(self.cells)], cells=kept)

    def shrunk(self, steps: tuple[int, ...]) -> Self:
        """Averaged onto a grid whose steps are these times a power of two."""
        if steps == self.steps:
            return self
        factors = [new // old for new, old in zip(steps, self.steps, strict=True)]
        cells = self.cells.coarsened(factors)
        values, whole = self.values, cells.refined(factors)
        if whole != self.cells:
            spare = [
                (part.start, size - part.stop)
                for part, size in zip(self.cells.within(whole), whole.shape, strict=True)
            ]
            values = np.pad(values, spare, "edge")
        for axis, factor in enumerate(factors):
            lead = (slice(None),) * axis
            for _ in range(factor.bit_length() - 1):
                values = values[(*lead, slice(0, None, 2))] + values[(*lead, slice(1, None, 2))]
        return type(self)(np.asarray(values / math.prod(factors), np.float32), cells, steps)

    def smoothed(self, finer: Scale, scale: Scale) -> Self:
        level = self.shrunk(scale.steps)
        return replace(level, values=blur(level.values, scale.kernels_from(finer)))


def enlarge(codes: Codes, cells: Window, steps: Sequence[int], window: Window) -> Codes:
    """Interpolate one-byte values on some cells of a grid to a window of pixels."""
    deep, tall, wide = steps
    planes, rows, columns = window.within(cells.refined(steps))
    if tall * wide > 1:
        codes = np.array([_stretch(plane, tall, wide)[rows, columns] for plane in codes])
    else:
        codes = codes[:, rows, columns]
    if deep > 1:
        codes = _stretch(codes.reshape(len(codes), -1), deep, 1).reshape(-1, *codes.shape[1:])
    return codes[planes]


def gaussian(sigma: float) -> Image:
    """The weights from the centre outwards."""
    if sigma < _NEGLIGIBLE_SIGMA:
        return np.ones(1, np.float32)
    weights = np.exp(-0.5 * (np.arange(round(_RADIUS_IN_SIGMAS * sigma) + 1) / sigma) ** 2)
    return np.asarray(weights / (2 * weights.sum() - weights[0]), np.float32)


def blur(values: Image, kernels: Sequence[Image]) -> Image:
    """Convolve each axis with its symmetric kernel, mirroring the borders."""
    kernels = list(map(_folded, kernels, values.shape))
    radii = [len(kernel) - 1 for kernel in kernels]
    padded = np.pad(values, [(radius, radius) for radius in radii], "symmetric")
    # Each pass moves the result towards the start by its radius, so it can work in place.
    flat = padded.reshape(-1)
    for kernel, stride in zip(kernels, padded.strides, strict=True):
        if len(kernel) > 1:
            flat = _convolve(flat, kernel, stride // padded.itemsize)
    return padded[tuple(map(slice, values.shape))]


def _folded(kernel: Image, length: int) -> Image:
    """The same smoothing of a mirrored axis, with no more padding than its length."""
    if len(kernel) - 1 <= length:
        return kernel
    taps = np.arange(1 - len(kernel), len(kernel))
    folded = np.bincount(taps % (2 * length), kernel[np.abs(taps)])[: length + 1]
    folded[length] /= 2
    return folded.astype(np.float32)


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _convolve(flat: Image, kernel: Image, stride: int) -> Image:
    reach = (len(kernel) - 1) * stride
    size, sums = len(flat) - 2 * reach, np.empty(_CACHED_VALUES, np.float32)
    for start in range(0, size, _CACHED_VALUES):
        count, centre = min(_CACHED_VALUES, size - start), start + reach
        middle, weight = flat[centre:], kernel[0]
        for at in range(count):
            sums[at] = weight * middle[at]
        for tap in range(1, len(kernel)):
            before, after = flat[centre - tap * stride :], flat[centre + tap * stride :]
            weight = kernel[tap]
            for at in range(count):
                sums[at] += weight * (before[at] + after[at])
        done = flat[start:]
        for at in range(count):
            done[at] = sums[at]
    return flat[:size]


def _stretch(plane: Codes, tall: int, wide: int) -> Codes:
    stretched = cv2.resize(plane, None, fx=wide, fy=tall, interpolation=cv2.INTER_LINEAR_EXACT)
    return np.asarray(stretched, np.uint8)
