"""Compressed OME-TIFF, written a band at a time."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from pathwood_runtime.imaging.disk_array import SLAB_BYTES, DiskArray
from pathwood_runtime.imaging.formats.tiff_metadata import ome_fields
from pathwood_runtime.imaging.geometry import ORDER, Geometry

_TILE = 512
_ZLIB_LEVEL = 1
# Half of what a classic TIFF can address, since noise grows when it is compressed.
_BIGTIFF_BYTES = 2**31
_NEAREST_OME_TYPE = {"float16": "float32", "int64": "float64", "uint64": "float64"}


def write_tiff(path: Path, pixels: DiskArray, geometry: Geometry) -> None:
    # OME puts Y and X last, and only a colour's samples after them.
    paged = [axis for axis in geometry.axes if axis in ("TZ" if geometry.colour else "TZC")]
    sides = dict(zip(ORDER, geometry.shape, strict=True))
    page_shape = [sides[axis] for axis in ("YXC" if geometry.colour else "YX")]
    dtype = np.dtype(_NEAREST_OME_TYPE.get(pixels.dtype.name, pixels.dtype.name))
    # Fewer programs read tiles, but tifffile makes strips only from whole pages.
    tiled = math.prod(page_shape) * dtype.itemsize > SLAB_BYTES

    def parts() -> Iterator[NDArray[Any]]:
        for page in itertools.product(*(range(sides[axis]) for axis in paged)):
            at = dict(zip(paged, page, strict=True))
            t, z, c = (
                at.get("T", 0),
                at.get("Z", 0),
                slice(None) if geometry.colour else at.get("C", 0),
            )
            if not tiled:
                yield pixels[t, z, :, :, c].astype(dtype, copy=False)
                continue
            for top in range(0, sides["Y"], _TILE):
                band = pixels[t, z, top : top + _TILE, :, c]
                for left in range(0, sides["X"], _TILE):
                    yield band[:, left : left + _TILE].astype(dtype)

    tifffile.imwrite(
        path,
        parts(),
        shape=(*(sides[axis] for axis in paged), *page_shape),
        dtype=dtype,
        bigtiff=math.prod(geometry.shape) * dtype.itemsize > _BIGTIFF_BYTES,
        ome=True,
        photometric="rgb" if geometry.colour else "minisblack",
        planarconfig="contig" if geometry.colour else None,
        tile=(_TILE, _TILE) if tiled else None,
        compression="zlib",
        compressionargs={"level": _ZLIB_LEVEL},
        maxworkers=1,
        metadata={
            "axes": "".join(paged) + ("YXS" if geometry.colour else "YX"),
            **ome_fields(geometry),
        },
    )
