"""Image files in, upright 8-bit sRGB pictures out."""

import math
import struct
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from pathwood.errors import InvalidArgument, LimitExceeded
from pathwood_learning.arrays import Mask

# Pillow knows more, but some are barely maintained and EPS would run Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "JPEG2000", "PPM")
_PREVIEW_QUALITY = 85
_BOX_SIDE = 256
_OUTSIDE_MASK = (128, 128, 128)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = [_TURNS[orientation] for orientation in (5, 6, 7, 8)]

register_heif_opener()
# `decode` applies the operator's limit in place of Pillow's fixed one.
Image.MAX_IMAGE_PIXELS = None


def decode(data: bytes, *, max_pixels: int, shortest_side: int | None = None) -> Image.Image:
    """Read a file's first frame as upright sRGB, with transparent parts over white.

    With `shortest_side`, a large image may come back smaller, but never below that size.
    """
    if not data:
        raise InvalidArgument("the file is empty")
    try:
        image = Image.open(BytesIO(data), formats=FORMATS)
        _check_size(image, max_pixels)
        if shortest_side is not None:
            image.draft(None, (shortest_side, shortest_side))
        image.load()
        turn = _turn_upright(image)
        srgb = _to_srgb(image, min(image.size) // shortest_side if shortest_side else 1)
        return srgb if turn is None else srgb.transpose(turn)
    except UnidentifiedImageError:
        raise InvalidArgument(
            f"not an image, or not in a supported format ({', '.join(FORMATS)})"
        ) from None
    except (LimitExceeded, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise many types for a damaged file.
        raise InvalidArgument(f"the image is truncated or damaged: {error}") from error


def upright_size(data: bytes) -> tuple[int, int]:
    """The width and height that `decode` gives a file when it shrinks nothing."""
    image = Image.open(BytesIO(data), formats=FORMATS)
    # Pillow turns a TIFF itself, and gives its size as turned.
    sideways = image.format != "TIFF" and _turn_upright(image) in _SIDEWAYS
    return (image.height, image.width) if sideways else image.size


def exif_orientation(read_exif: Callable[[], Image.Exif]) -> int:
    """From 1 to 8. It is 1, upright, if the metadata is absent or damaged."""
    try:
        orientation = read_exif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):
        return 1
    return int(orientation) if orientation in _TURNS else 1


def preview(image: Image.Image, longest_side: int) -> bytes:
    """Make a JPEG with no metadata that fits a square of `longest_side`, never enlarging."""
    scale = min(1, longest_side / max(image.size))
    width, height = (max(1, round(side * scale)) for side in image.size)
    small = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
    small.info = {}
    file = BytesIO()
    small.save(file, "JPEG", quality=_PREVIEW_QUALITY)
    return file.getvalue()


def thumbnail(data: bytes, longest_side: int) -> bytes:
    """Shrink a preview to fit a square of `longest_side`. One that fits is returned as it is."""
    header = Image.open(BytesIO(data), formats=FORMATS)
    if max(header.size) <= longest_side:
        return data
    shortest = max(1, min(header.size) * longest_side // max(header.size))
    pixels = header.width * header.height
    return preview(decode(data, max_pixels=pixels, shortest_side=shortest), longest_side)


def crop(
    image: Image.Image, box: tuple[float, float, float, float], frame: tuple[int, int] | None = None
) -> Image.Image:
    """Cut out (left, top, right, bottom), in pixels, and stretch it to a square.

    The pixels are those of a `frame` of that size, if `image` is a shrunken copy.

    An encoder that crops to the centre would otherwise lose the ends of a long box. Padding would
    keep them too, but its fill would enter the colour and texture histograms.
    """
    left, top, right, bottom = box
    width, height = frame or image.size
    named = f"box ({left:g}, {top:g}, {right:g}, {bottom:g})"
    if not all(map(math.isfinite, box)):
        raise InvalidArgument(f"{named} must hold finite numbers")
    if left >= right or top >= bottom:
        raise InvalidArgument(f"{named} is empty; give left, top, right and bottom, in that order")
    if left < 0 or top < 0 or right > width or bottom > height:
        raise InvalidArgument(
            f"{named} reaches outside the image, which is {width} × {height} pixels"
        )
    left, right = (side * image.width / width for side in (left, right))
    top, bottom = (side * image.height / height for side in (top, bottom))
    part = image.crop((math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)))
    return part.resize((_BOX_SIDE, _BOX_SIDE), Image.Resampling.BICUBIC)


def cut_out(image: Image.Image, inside: Mask) -> Image.Image:
    """Crop to a region's bounds, as for a box, and paint what lies outside the region grey.

    `inside` is (height, width) of the original, of which `image` may be a shrunken copy.
    docs/results/regions.md compares grey with other fills.
    """
    rows, columns = (np.flatnonzero(inside.any(axis=axis)).tolist() for axis in (1, 0))
    if not rows:
        raise InvalidArgument("the mask is empty; mark at least one pixel")
    left, top, right, bottom = columns[0], rows[0], columns[-1] + 1, rows[-1] + 1
    part = crop(image, (left, top, right, bottom), (inside.shape[1], inside.shape[0]))
    opacity = Image.fromarray(inside[top:bottom, left:right]).convert("L")
    fill = Image.new("RGB", part.size, _OUTSIDE_MASK)
    return Image.composite(part, fill, opacity.resize(part.size, Image.Resampling.BICUBIC))


def _check_size(image: Image.Image, max_pixels: int) -> None:
    if image.width * image.height > max_pixels:
        raise LimitExceeded(
            f"the image has {image.width} × {image.height} pixels, over the limit of "
            f"{max_pixels:,}; shrink it or raise PATHWOOD_MAX_IMAGE_PIXELS"
        )


def _turn_upright(image: Image.Image) -> Image.Transpose | None:
    # Pillow's `exif_transpose` also rewrites the metadata, and fails on tags it cannot write.
    return _TURNS.get(exif_orientation(image.getexif))


def _to_srgb(image: Image.Image, reduction: int) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode == "F" or image.mode.startswith("I"):
        image = _to_eight_bits(image)
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    image.info = {}
    if alpha is not None:
        image = Image.composite(image.convert(mode), Image.new(mode, image.size, "white"), alpha)
    elif image.mode != mode:
        image = image.convert(mode)
    if reduction > 1:
        image = image.reduce(reduction)
    if profile:
        # Like browsers, ignore a profile that is damaged or meant for other channels.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.buildTransform(BytesIO(profile), srgb, mode, "RGB").apply(image)
    return image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale 16-bit, 32-bit or float grey, which Pillow would clip at 255.

    Instruments fill only a part of the range, so the image's own range is stretched.
    """
    values = np.array(image, np.float32)
    finite = np.isfinite(values)
    low = float(values.min(where=finite, initial=0))
    high = float(values.max(where=finite, initial=low))
    values[~finite] = low
    scale = 255 / (high - low) if high > low else 0
    return Image.fromarray(np.rint(values * scale - low * scale).astype(np.uint8))
