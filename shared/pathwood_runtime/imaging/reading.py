"""Image and label files in, arrays on disk out. A file's format is told by its content."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathwood.errors import InvalidArgument, LimitExceeded, quote
from pathwood_runtime.imaging.disk_array import Box, DiskArray, whole_or_absent
from pathwood_runtime.imaging.formats import dicom, nifti, npy, pictures, tiff_reader
from pathwood_runtime.imaging.geometry import ORDER, Geometry, rearrange
from pathwood_runtime.imaging.layout import (
    Layout,
    lay_out_image,
    lay_out_labels,
    parse_axes,
    with_spacing,
)
from pathwood_runtime.imaging.source import UNKNOWN, File, Source, blaming

MAX_CHANNELS = 64
_HEAD_BYTES = 352
_MAX_LABEL = 255


@dataclass(frozen=True)
class Raster:
    pixels: DiskArray
    """(T, Z, Y, X, C), in the file's own type and this machine's byte order."""
    geometry: Geometry


def read_image(
    files: Sequence[File],
    target: Path,
    *,
    max_pixels: int,
    axes: str = "",
    spacing: Sequence[float] = (),
    unit: str = "",
) -> Raster:
    """Decode one file, a DICOM series or a file for each channel into a `.npy` at `target`.

    `axes`, `spacing` and `unit` override what the files say. `max_pixels` bounds T × Z × Y × X.
    """
    axes = parse_axes(axes)
    with ExitStack() as stack:
        sources = _open_all(files, stack)
        layouts = []
        for file, source in sources:
            # Where the files are the channels, no file has to have that axis.
            lacks_channels = len(sources) > 1 and len(source.shape) < len(axes)
            with blaming(file):
                layout = lay_out_image(source, axes.replace("C", "") if lacks_channels else axes)
                _check_size(layout.geometry, max_pixels)
            layouts.append(layout)
        geometry = _join([file for file, _ in sources], [each.geometry for each in layouts])
        geometry = with_spacing(geometry, tuple(spacing), unit)
        dtype = np.result_type(*(_dtype_of(source) for _, source in sources))
        with whole_or_absent(target):
            pixels = DiskArray.create(target, geometry.shape, dtype)
            first = 0
            for (file, source), layout in zip(sources, layouts, strict=True):
                for box, channel, values in _decode(file, source, layout):
                    start = first + channel
                    pixels[(*box, slice(start, start + values.shape[-1]))] = values
                first += layout.geometry.shape[-1]
    return Raster(pixels, geometry)


def read_labels(
    file: File, target: Path, *, axes: str, shape: tuple[int, ...], max_pixels: int
) -> DiskArray:
    """Decode labels for a mask of these `axes` and `shape` into (T, Z, Y, X) of uint8."""
    with ExitStack() as stack, whole_or_absent(target):
        [(_, source)] = _open_all([file], stack)
        source = replace(source, palette=None)
        with blaming(file):
            if source.format == "jpeg":
                raise InvalidArgument("JPEG alters values, so it cannot hold labels; use PNG")
            layout = lay_out_labels(source, axes.upper(), shape)
            _check_size(layout.geometry, max_pixels)
        labels = DiskArray.create(target, layout.geometry.shape[:-1], np.uint8)
        for box, channel, values in _decode(file, source, layout):
            # A planar file gives its green and blue after its red has been stored.
            grey = labels[box] if channel else values[..., 0]
            with blaming(file):
                _check_labels(values, grey)
            labels[box] = grey
    return labels


def _open_all(files: Sequence[File], stack: ExitStack) -> list[tuple[File, Source]]:
    if not files:
        raise InvalidArgument("there is no file to read; give an image")
    heads = [_head(path) for _, path in files]
    is_dicom = [dicom.matches(head) and not npy.matches(head) for head in heads]
    if all(is_dicom):
        # The reader names the file at fault itself.
        return [(("", files[0][1]), dicom.open_series(files))]
    if any(is_dicom):
        with blaming(files[is_dicom.index(False)]):
            raise InvalidArgument("one of the files is not DICOM, unlike the others; leave it out")
    _check_channels(len(files))
    return [(file, _open(file, head, stack)) for file, head in zip(files, heads, strict=True)]


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_HEAD_BYTES)


def _open(file: File, head: bytes, stack: ExitStack) -> Source:
    name, path = file
    stream = stack.enter_context(path.open("rb"))
    with blaming(file):
        if not head:
            raise InvalidArgument("the file is empty; copy or export it again")
        if npy.matches(head):
            source = npy.open_array(path)
        elif tiff_reader.matches(head):
            source = tiff_reader.open_tiff(stream, name)
        elif nifti.matches(head):
            source = nifti.open_nifti(stream)
        else:
            source = pictures.open_picture(stream)
        if source.dtype.kind not in "buif" or source.dtype.itemsize > 8:
            raise InvalidArgument(
                f"the values are of type {quote(source.dtype)}; convert them to integers or floats"
            )
        if min(source.shape, default=0) < 1:
            raise InvalidArgument(f"shape {source.shape} holds no pixels; give a whole image")
    return source


def _check_size(geometry: Geometry, max_pixels: int) -> None:
    if math.prod(geometry.shape[:-1]) > max_pixels:
        raise LimitExceeded(
            f"the image has {' × '.join(map(str, geometry.mask_shape))} pixels, over the limit "
            f"of {max_pixels:,}; crop it or raise PATHWOOD_MAX_SEGMENT_PIXELS"
        )
    _check_channels(geometry.shape[-1])


def _check_channels(count: int) -> None:
    if count > MAX_CHANNELS:
        raise LimitExceeded(
            f"the image has {count} channels, over the limit of {MAX_CHANNELS}; check its axes, "
            "or leave some out"
        )


def _join(files: Sequence[File], parts: Sequence[Geometry]) -> Geometry:
    """The geometry of an image whose channels are these parts."""
    first = parts[0]
    if len(parts) == 1:
        return first
    for number, (file, part) in enumerate(zip(files, parts, strict=True), 1):
        if part.shape[:-1] != first.shape[:-1]:
            with blaming(file):
                raise InvalidArgument(
                    f"channel file {number} has shape {part.mask_shape} along {part.mask_axes}, "
                    f"but the first has {first.mask_shape} along {first.mask_axes}; give "
                    "channels of one image"
                )
    channels = sum(part.shape[-1] for part in parts)
    _check_channels(channels)
    return replace(
        next((part for part in parts if part.spacing), first),
        axes=first.axes if "C" in first.axes else first.axes + "C",
        shape=(*first.shape[:-1], channels),
        format=first.format,
        colour=False,
    )


def _dtype_of(source: Source) -> np.dtype[Any]:
    dtype = source.dtype if source.palette is None else source.palette.dtype
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")


def _decode(file: File, source: Source, layout: Layout) -> Iterator[tuple[Box, int, NDArray[Any]]]:
    """Each block's place along T, Z, Y and X, its first channel, and its values in `ORDER`."""
    unnamed = tuple(place for place, axis in enumerate(layout.letters) if axis == UNKNOWN)
    letters = layout.letters.replace(UNKNOWN, "")
    with blaming(file):
        for origin, block in source.blocks():
            starts = dict(zip(layout.letters, origin, strict=True))
            *corner, channel = (starts.get(axis, 0) for axis in ORDER)
            values = rearrange(block.squeeze(unnamed), letters, ORDER)
            if source.palette is not None:
                values = source.palette.take(values[..., 0], axis=0, mode="clip")
            # A channel past the geometry's is alpha.
            if (wanted := layout.geometry.shape[-1] - channel) > 0:
                sides = zip(corner, values.shape[:-1], strict=True)
                yield (
                    tuple(slice(at, at + side) for at, side in sides),
                    channel,
                    values[..., :wanted],
                )


def _check_labels(channels: NDArray[Any], grey: NDArray[Any]) -> None:
    fix = f"use whole numbers from 0 to {_MAX_LABEL}"
    low, high = channels.min(), channels.max()
    if np.isnan(low):
        raise InvalidArgument(f"the labels hold NaN; {fix}")
    if (channels != grey[..., None]).any():
        raise InvalidArgument("the labels are in colour; save them as grey or with a palette")
    if low < 0:
        raise InvalidArgument(f"the labels hold the negative value {low}; {fix}")
    if high > _MAX_LABEL:
        raise InvalidArgument(f"the labels hold {high}, which is over {_MAX_LABEL}; {fix}")
    if grey.dtype.kind == "f" and (fractions := grey[grey != np.floor(grey)]).size:
        raise InvalidArgument(f"the labels hold the fraction {fractions[0]:g}; {fix}")
