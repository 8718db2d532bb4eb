"""PNG, JPEG and other photographs. Their libraries decode a picture whole."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageMode, PngImagePlugin, UnidentifiedImageError

from pathwood.errors import InvalidArgument
from pathwood_runtime import images
from pathwood_runtime.imaging.disk_array import DiskArray, slabs_in_order
from pathwood_runtime.imaging.geometry import ORDER, Geometry, rearrange
from pathwood_runtime.imaging.source import Block, Source
from pathwood_runtime.imaging.units import common_unit

_FORMAT_NAMES = {"PNG": "png", "JPEG": "jpeg", "MPO": "jpeg"}
_GREY_MODES = ("1", "L", "LA", "P", "I", "I;16", "I;16B", "F")
_PNG_DEPTH_AT = 24
_PNG_HEADER_BYTES = 33
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
_PNG_LEVEL = 3
# The text chunk for what PNG has no field for: axes, spacing, and channels that are not colours.
_NOTE = "Pathwood"


def open_picture(file: BinaryIO) -> Source:
    try:
        image = Image.open(file, formats=images.FORMATS)
    except UnidentifiedImageError:
        raise InvalidArgument(
            "the file is damaged, or not in a supported format; use TIFF, NIfTI, DICOM, PNG, "
            "JPEG or .npy"
        ) from None
    note = json.loads(image.info.get(_NOTE, "{}"))
    channels = 1 if image.mode in _GREY_MODES else 3
    dtype = np.dtype(ImageMode.getmode(image.mode).typestr)
    by_libpng = False
    if image.format == "PNG":
        file.seek(_PNG_DEPTH_AT)
        depth, colour_type = file.read(2)
        samples = _PNG_CHANNELS[colour_type]
        # Pillow would cut these to 8 bits, and takes four bytes for a pixel of three.
        by_libpng = samples > 1
        has_alpha = samples in (2, 4) and note.get("channels") != samples
        channels = samples - has_alpha
        dtype = np.dtype(np.uint16) if depth == 16 else dtype
    orientation = _orientation(image)

    def blocks() -> Iterator[Block]:
        if by_libpng:
            file.seek(0)
            whole = imagecodecs.png_decode(file.read())
            yield _upright(0, whole[..., :channels], image.height, orientation)
        elif _needs_colour_management(image):
            file.seek(0)
            srgb = images.decode(file.read(), max_pixels=image.width * image.height)
            yield from _bands(srgb, channels, orientation=1)
        else:
            yield from _bands(image, channels, orientation)

    sides = image.size if orientation > 4 else image.size[::-1]
    source = Source(
        _FORMAT_NAMES.get(image.format or "", "photo"),
        "YXC",
        (*sides, channels),
        dtype,
        blocks,
        colour=channels == 3 and note.get("channels") != 3,
        palette=_palette(image),
    )
    return _as_noted(source, note)


def check_fits_png(shape: Sequence[int]) -> None:
    times, slices, _, _, channels = shape
    if times * slices > 1 or channels > 4:
        raise InvalidArgument(
            f"PNG holds one plane of up to 4 channels, but this has {times * slices} planes of "
            f"{channels}; use .tif"
        )


def write_png(path: Path, pixels: DiskArray, geometry: Geometry) -> None:
    """Rows run along whichever of Y and X comes first in the source, as in an array of it."""
    check_fits_png(geometry.shape)
    plane = "".join(axis for axis in geometry.axes if axis in "YX")
    values = rearrange(pixels[...], ORDER, plane + "C")
    if values.dtype.kind not in "ui" or values.min() < 0 or values.max() > np.iinfo("u2").max:
        raise InvalidArgument(
            f"PNG holds whole numbers from 0 to 65,535, which these {values.dtype} values are "
            "not; use .tif"
        )
    values = np.ascontiguousarray(values, np.uint8 if values.itemsize == 1 else np.uint16)
    encoded = memoryview(imagecodecs.png_encode(values, level=_PNG_LEVEL))
    note = {
        "axes": geometry.mask_axes,
        "channels": None if geometry.colour else geometry.shape[-1],
        "spacing": geometry.spacing,
        "unit": geometry.unit,
    }
    with path.open("wb") as file:
        file.write(encoded[:_PNG_HEADER_BYTES])
        PngImagePlugin.putchunk(file, b"tEXt", f"{_NOTE}\0{json.dumps(note)}".encode())
        file.write(encoded[_PNG_HEADER_BYTES:])


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns it itself.
        return 1
    # PNG's own method would decode the pixels before their number has been checked.
    return images.exif_orientation(lambda: Image.Image.getexif(image))


def _needs_colour_management(image: Image.Image) -> bool:
    return image.mode == "CMYK" or (image.mode == "RGB" and bool(image.info.get("icc_profile")))


def _palette(image: Image.Image) -> NDArray[np.uint8] | None:
    if image.mode != "P" or image.palette is None:
        return None
    # The image's own `getpalette` would decode its pixels.
    swatch = Image.new("P", (1, 1))
    swatch.putpalette(image.palette.palette, image.palette.rawmode or image.palette.mode)
    return np.array(swatch.getpalette(), np.uint8).reshape(-1, 3)


def _bands(image: Image.Image, channels: int, orientation: int) -> Iterator[Block]:
    for (rows,) in slabs_in_order([image.height], 4 * image.width):
        band = image.crop((0, rows.start, image.width, rows.stop))
        values = np.atleast_3d(np.asarray(band.convert("RGB") if channels == 3 else band))
        yield _upright(rows.start, values[..., :channels], image.height, orientation)


def _upright(top: int, band: NDArray[Any], height: int, orientation: int) -> Block:
    """Where a band of stored rows goes, by the EXIF orientation."""
    if orientation in (3, 4, 6, 7):
        top, band = height - top - len(band), band[::-1]
    if orientation in (2, 3, 7, 8):
        band = band[:, ::-1]
    return ((0, top, 0), band.swapaxes(0, 1)) if orientation > 4 else ((top, 0, 0), band)


def _as_noted(source: Source, note: dict[str, Any]) -> Source:
    """Turn rows, columns and channels into the axes that the picture has."""
    axes = note.get("axes", "YX") + ("C" if source.shape[-1] > 1 else "")
    stored = "".join(axis for axis in axes if axis in "YX") + "C"
    if len(stored) != 3 or len(set(axes) & set(ORDER)) != len(axes):
        raise ValueError("its axes are not valid")
    sides = dict(zip(stored, source.shape, strict=True))

    def blocks() -> Iterator[Block]:
        for origin, block in source.blocks():
            starts = dict(zip(stored, origin, strict=True))
            yield [starts.get(axis, 0) for axis in axes], rearrange(block, stored, axes)

    steps = zip("ZYX", note.get("spacing") or (), strict=False)
    spacing, unit = common_unit({axis: (float(step), note["unit"]) for axis, step in steps})
    shape = tuple(sides.get(axis, 1) for axis in axes)
    return replace(source, axes=axes, shape=shape, blocks=blocks, spacing=spacing, unit=unit)
