"""NumPy's `.npy`, which is how the client sends arrays."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pathwood.errors import InvalidArgument
from pathwood_runtime.imaging.disk_array import DiskArray, cubes
from pathwood_runtime.imaging.geometry import ORDER, Geometry, rearrange
from pathwood_runtime.imaging.source import UNKNOWN, Block, Source, origin_of


def matches(head: bytes) -> bool:
    return head.startswith(np.lib.format.MAGIC_PREFIX)


def open_array(path: Path) -> Source:
    try:
        array = DiskArray(path)
    except ValueError as error:
        if "Python objects" in str(error):
            raise InvalidArgument("the array holds Python objects; give one of numbers") from None
        raise

    def blocks() -> Iterator[Block]:
        for box in cubes(array.shape, array.dtype.itemsize):
            yield origin_of(box), array[box]

    return Source("array", UNKNOWN * len(array.shape), array.shape, array.dtype, blocks)


def write_array(path: Path, pixels: DiskArray, geometry: Geometry) -> None:
    axes = geometry.mask_axes + ("C" if "C" in geometry.axes else "")
    places = [ORDER.index(axis) for axis in axes]
    array = DiskArray.create(path, tuple(pixels.shape[place] for place in places), pixels.dtype)
    for box in cubes(pixels.shape, pixels.dtype.itemsize):
        array[tuple(box[place] for place in places)] = rearrange(pixels[box], ORDER, axes)
