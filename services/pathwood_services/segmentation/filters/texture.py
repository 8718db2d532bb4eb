"""The features of texture mode: Gaussian, gradient, Hessian and structure tensor, at each scale."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pathwood_learning.cores import in_parallel
from pathwood_services.segmentation.filters.derivatives import (
    Derivatives,
    eigenvalue_codes,
    intensity_codes,
    length_codes,
)
from pathwood_services.segmentation.filters.pyramid import Level, Scale, enlarge
from pathwood_services.segmentation.trees.lanes import Codes
from pathwood_services.segmentation.windows import Window

Source = Callable[[tuple[int, ...], Window], Level]
"""One channel on a grid with these steps, as far as it covers a window of pixels."""

# The structure tensor averages gradients over this many times their own scale.
_TENSOR_RATIO = 2
# Derivatives take dozens of floats for each cell, so a volume is described in slabs this deep.
_SLAB_CELLS = 32


def texture_names(scales: Sequence[float], dimensions: int) -> list[str]:
    """In the order of `texture_features`."""
    ranks = range(1, dimensions + 1)
    local = ["gaussian", "gradient", *(f"hessian {rank}" for rank in ranks)]
    tensor = [f"structure tensor {rank}" for rank in ranks]
    return [
        f"{name} at {scale:.3g}"
        for number, scale in enumerate(scales)
        for name in local + (tensor if _has_tensor(number, len(scales)) else [])
    ]


def texture_features(source: Source, scales: Sequence[Scale], window: Window) -> Iterator[Codes]:
    """Each feature of one channel within a window. A sigma of 0 along Z keeps slices apart."""
    tensors = [_has_tensor(number, len(scales)) for number in range(len(scales))]
    needs = [window.widened(_margin(*each)) for each in zip(scales, tensors, strict=True)]
    reads = [
        need.widened(scale.reach_from(Scale()).tolist())
        for need, scale in zip(needs, scales, strict=True)
    ]
    widest: dict[tuple[int, ...], Window] = {}
    for scale, read in zip(scales, reads, strict=True):
        widest[scale.steps] = read.joined(widest.get(scale.steps, read))
    grids = {steps: source(steps, read) for steps, read in widest.items()}

    def at_scale(number: int) -> list[Codes]:
        scale = scales[number]
        level = grids[scale.steps].around(reads[number]).smoothed(Scale(), scale)
        margin = _margin(scale, tensors[number])
        slabs = [
            list(_describe(level.around(slab.widened(margin)), scale, slab, tensors[number]))
            for slab in window.blocks((_SLAB_CELLS * scale.steps[0], *window.stop[1:]))
        ]
        if len(slabs) == 1:
            return slabs[0]
        return [np.concatenate(parts) for parts in zip(*slabs, strict=True)]

    for features in in_parallel(at_scale, range(len(scales))):
        yield from features


def _has_tensor(number: int, count: int) -> bool:
    """Every other scale, since it is the dearest feature and changes slowly with scale."""
    return number % 2 == 1 and number < count - 1


def _margin(scale: Scale, with_tensor: bool) -> list[int]:
    """A cell for the differences, another to interpolate, and what the tensor averages over."""
    margin = 2 * np.array(scale.steps)
    if with_tensor:
        wider = scale.times(_TENSOR_RATIO)
        margin += wider.reach_from(scale) + 2 * np.array(wider.steps)
    return [int(size) if sigma else 0 for size, sigma in zip(margin, scale.sigmas, strict=True)]


def _describe(level: Level, scale: Scale, window: Window, with_tensor: bool) -> Iterator[Codes]:
    sigmas = np.divide(scale.sigmas, scale.steps).tolist()
    near = level.around(window.widened(_margin(scale, False)))
    derivatives = Derivatives(near.values, sigmas)
    for codes in (
        intensity_codes(near.values.ravel()).reshape(near.values.shape),
        *derivatives.images(length_codes(derivatives.gradient)),
        *derivatives.images(eigenvalue_codes(derivatives.hessian(), False)),
    ):
        yield enlarge(codes, near.cells, near.steps, window)
    if with_tensor:
        wider = scale.times(_TENSOR_RATIO)
        entries = [
            Level(product, level.cells, level.steps)
            .smoothed(scale, wider)
            .around(window.widened(wider.steps))
            for product in Derivatives(level.values, sigmas).gradient_products()
        ]
        stacked = np.stack([entry.values for entry in entries])
        for codes in eigenvalue_codes(stacked.reshape(len(entries), -1), True):
            yield enlarge(codes.reshape(stacked.shape[1:]), entries[0].cells, wider.steps, window)
