"""Dropping regions that are too small to be objects."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from pathwood_services.segmentation.objects.distances import spread_nearest
from pathwood_services.segmentation.objects.masks import (
    Classes,
    class_boxes,
    pixel_size,
    slabs,
)


def remove_small(mask: Classes, min_size: float, spacing: Sequence[float]) -> Classes:
    """Give each pixel of a region below `min_size` the class of the nearest surviving pixel.

    A hole is a region like any other. If no region goes, or none would stay, `mask` itself is
    returned. It is never written to.
    """
    # Rounding must not remove a region of exactly the least size.
    min_pixels = min_size / pixel_size(mask.shape, spacing) * (1 - 1e-9)
    if min_pixels <= 1:
        return mask
    kept = mask.copy()
    for value, box in class_boxes(mask).items():
        _erase_small(kept[box], value, min_pixels)
    if np.count_nonzero(kept) in (0, np.count_nonzero(mask)):
        return mask
    spread_nearest(kept, spacing)
    kept *= mask != 0
    return kept


def _erase_small(mask: Classes, value: int, min_pixels: float) -> None:
    regions, count = ndimage.label(mask == value)
    pixels = np.zeros(count + 1, np.int64)
    # By slabs, because counting and indexing both widen their indices to 64 bits.
    for slab in slabs(mask.shape):
        np.add.at(pixels, regions[slab].ravel(), 1)
    small = pixels < min_pixels
    small[0] = False
    for slab in slabs(mask.shape):
        mask[slab][small[regions[slab]]] = 0
