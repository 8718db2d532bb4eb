"""TIFF, BigTIFF, OME-TIFF and ImageJ hyperstacks, decoded a band at a time."""

import itertools
import math
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from pathwood.errors import InvalidArgument
from pathwood_runtime.imaging.disk_array import SLAB_BYTES
from pathwood_runtime.imaging.formats.pictures import open_picture
from pathwood_runtime.imaging.formats.tiff_metadata import read_calibration
from pathwood_runtime.imaging.geometry import ORDER
from pathwood_runtime.imaging.source import UNKNOWN, Block, Source, stream_blocks

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_DEFLATE = (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.APERIO_JP2000_YCBC)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_READ_BYTES = 1 << 20

_Page = tifffile.TiffPage | tifffile.TiffFrame
"""A frame has only its data's offsets, and shares the other tags of its series' key page."""


def matches(head: bytes) -> bool:
    return head.startswith(_SIGNATURES)


def open_tiff(file: BinaryIO, name: str) -> Source:
    """OME-XML may refer to its own file by `name`."""
    tiff = _parse(file, name)
    if not tiff.pages:
        raise EOFError("it has no pages")
    if tiff.is_shaped and len(tiff.series) > 1:
        # tifffile makes a series of each page that was saved by a call of its own.
        tiff = _parse(file, name, is_shaped=False)
    calibration = read_calibration(tiff)
    series = _only_image(tiff)
    page = series.keyframe
    if _needs_conversion(page) and series.size == page.size:
        return open_picture(file)
    if page.dtype is None or page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise InvalidArgument("its compression or sample type is not supported; save it with zlib")
    names_axes = series.kind in ("ome", "imagej")
    axes, shape = _axes_and_shape(series, calibration.axes)
    has_samples = page.samplesperpixel > 1
    colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and has_samples
    alpha = len(page.extrasamples) == 1 and page.extrasamples[0] in _ALPHA
    return Source(
        "tiff",
        axes,
        shape,
        page.dtype,
        lambda: _series_blocks(tiff, series, shape),
        names_axes=names_axes,
        colour=colour and page.samplesperpixel - alpha == 3,
        alpha=alpha and has_samples,
        # In a microscope's file, a palette only says how to show the intensities.
        palette=None if names_axes else _palette(page),
        spacing=calibration.spacing,
        unit=calibration.unit,
        seconds=calibration.seconds,
    )


def _parse(file: BinaryIO, name: str, **flags: Any) -> tifffile.TiffFile:
    file.seek(0)
    # Each of these three would open other files that the metadata names or implies.
    alone: dict[str, Any] = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
    return tifffile.TiffFile(file, name=PurePath(name).name or "image", **alone, **flags)


def _only_image(tiff: tifffile.TiffFile) -> tifffile.TiffPageSeries:
    """Thumbnails and smaller levels aside. tifffile reads what is left of a file that was cut."""
    first = tiff.series[0]
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    [following] = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    claimed = (tiff.imagej_metadata or {}).get("images", 1)
    lost_stack = first.kind in ("generic", "uniform") and claimed > len(tiff.pages)
    if following >= tiff.filehandle.size or lost_stack:
        raise EOFError("some of its pages are missing")
    alike = sum(series.shape == first.shape for series in tiff.series)
    if alike > 1:
        raise InvalidArgument(f"it holds {alike} separate images; save each in a file of its own")
    return first


def _needs_conversion(page: tifffile.TiffPage) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression not in _JPEG
    return page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)


def _axes_and_shape(series: tifffile.TiffPageSeries, kept: str) -> tuple[str, tuple[int, ...]]:
    sides = list(zip(series.axes, series.shape, strict=True))
    # tifffile leaves out OME's axes of length 1.
    paged = [axis for axis in kept if axis in ("TZ" if "S" in series.axes else "TZC")]
    for place, axis in enumerate(paged):
        if axis not in series.axes:
            sides.insert(place, (axis, 1))
    letters = "".join(axis for axis, _ in sides)
    if "S" in letters:
        letters = letters.replace("C", UNKNOWN).replace("S", "C")
    axes = "".join(
        axis if axis in ORDER and letters.count(axis) == 1 else UNKNOWN for axis in letters
    )
    return axes, tuple(length for _, length in sides)


def _palette(page: tifffile.TiffPage) -> NDArray[np.uint8] | None:
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    # The standard asks for 16 bits, but some programs write 8.
    return (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)


def _series_blocks(
    tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, shape: tuple[int, ...]
) -> Iterator[Block]:
    if series.dataoffset is not None:
        tiff.filehandle.seek(series.dataoffset)
        yield from stream_blocks(tiff.filehandle.read, shape, _stored_dtype(series.keyframe))
        return
    # Apart from axes of length 1, the shape is that of the grid of pages and then that of a page.
    page_shape = series.keyframe.shaped
    long = [length for length in shape if length > 1]
    grid = long[: len(long) - sum(length > 1 for length in page_shape)]
    if math.prod(grid) != len(series) or math.prod(grid) * math.prod(page_shape) != series.size:
        raise EOFError("its pages do not fill its shape")
    for index, page in zip(np.ndindex(*grid), series, strict=True):
        if page is None:
            raise EOFError("some of its pages are missing")
        for origin, block in _page_blocks(page, series.keyframe):
            stored = (*grid, *page_shape)
            sides = _transfer((*[1] * len(grid), *block.shape), stored, shape, 1)
            yield _transfer((*index, *origin), stored, shape, 0), block.reshape(sides)


def _transfer(
    numbers: Sequence[int], shape: Sequence[int], wanted: Sequence[int], fill: int
) -> list[int]:
    """Carry a number for each axis over to a shape that differs only in axes of length 1."""
    kept = iter([number for number, length in zip(numbers, shape, strict=True) if length > 1])
    return [next(kept) if length > 1 else fill for length in wanted]


def _page_blocks(page: _Page, key: tifffile.TiffPage) -> Iterator[Block]:
    """Along tifffile's five axes of a page: planes, depth, rows, columns and samples."""
    handle = page.parent.filehandle
    extents = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    if len(extents) < math.prod(key.chunked) or max(map(sum, extents)) > handle.size:
        raise EOFError("it ends before its last pixel")
    segment_bytes = math.prod(key.chunks) * _stored_dtype(key).itemsize
    if segment_bytes > max(SLAB_BYTES * 8, key.nbytes * 4):
        raise ValueError("its tiles are far larger than the image")
    if segment_bytes > SLAB_BYTES and _can_stream(key):
        yield from _long_strip_blocks(page, key)
    else:
        yield from _segment_bands(page, key)


def _segment_bands(page: _Page, key: tifffile.TiffPage) -> Iterator[Block]:
    """Gather tiles or strips into bands, as the store is slow with many narrow boxes."""
    _, depth, height, width, samples = key.shaped
    thickness, rows = (key.tiledepth, key.tilelength) if key.is_tiled else (1, key.rowsperstrip)
    rows *= max(1, SLAB_BYTES // (thickness * rows * width * samples * _stored_dtype(key).itemsize))
    segments = page.segments(maxworkers=1, buffersize=_READ_BYTES)
    for (plane, front, top), members in itertools.groupby(
        segments, lambda segment: (*segment[1][:2], segment[1][2] // rows * rows)
    ):
        sides = (min(thickness, depth - front), min(rows, height - top), width, samples)
        band = np.full(sides, key.nodata, key.dtype)
        for values, (_, _, y, x, _), _ in members:
            if values is None:  # A sparse file leaves out its empty tiles.
                continue
            if values.shape == sides:
                band = values
            else:
                part = band[:, y - top : y - top + values.shape[1], x : x + values.shape[2]]
                part[...] = values[tuple(map(slice, part.shape))]
        yield (plane, front, top, 0, 0), band[None]


def _can_stream(key: tifffile.TiffPage) -> bool:
    return (
        key.compression in (COMPRESSION.NONE, *_DEFLATE)
        and not key.is_tiled
        and key.imagedepth == key.fillorder == 1
        and key.predictor in (1, 2)
        and key.bitspersample == 8 * _stored_dtype(key).itemsize
    )


def _long_strip_blocks(page: _Page, key: tifffile.TiffPage) -> Iterator[Block]:
    """tifffile decodes a strip whole, and a strip can be the whole image."""
    handle = page.parent.filehandle
    planes, _, height, width, samples = key.shaped
    strips = itertools.product(range(planes), range(0, height, key.rowsperstrip))
    row = np.dtype((np.void, width * samples * _stored_dtype(key).itemsize))
    for (plane, top), offset in zip(strips, page.dataoffsets, strict=False):
        handle.seek(offset)
        read = _inflating(handle.read) if key.compression in _DEFLATE else handle.read
        for (y,), rows in stream_blocks(read, [min(key.rowsperstrip, height - top)], row):
            values = rows.view(_stored_dtype(key)).reshape(1, 1, -1, width, samples)
            if key.predictor != 1:
                values = tifffile.TIFF.UNPREDICTORS[key.predictor](
                    values.astype(key.dtype), axis=-2
                )
            yield (plane, 0, top + y, 0, 0), values


def _inflating(read: Callable[[int], bytes]) -> Callable[[int], bytes]:
    inflater = zlib.decompressobj()

    def read_inflated(size: int) -> bytes:
        parts = []
        while size and not inflater.eof:
            packed = inflater.unconsumed_tail or read(_READ_BYTES)
            parts.append(inflater.decompress(packed, size))
            size -= len(parts[-1])
            if not packed:
                break
        return b"".join(parts)

    return read_inflated


def _stored_dtype(page: tifffile.TiffPage) -> np.dtype[Any]:
    return np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
