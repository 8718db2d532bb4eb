"""The arrays that describe a mask, and going through them in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Classes: TypeAlias = NDArray[np.uint8]
Numbers: TypeAlias = NDArray[np.int32]
Distances: TypeAlias = NDArray[np.float32]
Window: TypeAlias = tuple[slice, slice, slice]

SLAB_PIXELS = 1 << 21


@dataclass(frozen=True)
class Objects:
    """`numbers` is (Z, Y, X): 0 for none, else 1..n. `classes[k - 1]` is the class of object k."""

    numbers: Numbers
    classes: Classes


def pixel_size(shape: tuple[int, ...], spacing: Sequence[float]) -> float:
    return float(prod(spacing[1:] if shape[0] == 1 else spacing))


def slabs(shape: tuple[int, ...]) -> Iterator[Window]:
    depth, height, width = shape
    rows = max(1, SLAB_PIXELS // width)
    planes = max(1, rows // height)
    for z in range(0, depth, planes):
        for y in range(0, height, rows):
            yield slice(z, min(z + planes, depth)), slice(y, min(y + rows, height)), slice(0, width)


def class_boxes(mask: Classes) -> dict[int, tuple[slice, ...]]:
    return {value: box for value, box in enumerate(ndimage.find_objects(mask), 1) if box}
