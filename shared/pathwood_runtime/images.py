"""Image files in, upright 8-bit sRGB pictures out."""

import math
from contextlib import suppress
from io import BytesIO

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from pathwood.errors import InvalidArgument, LimitExceeded

# Pillow knows more, but some are barely maintained and EPS would run Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "JPEG2000", "PPM")
_PREVIEW_QUALITY = 85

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
        image = Image.open(BytesIO(data), formats=_FORMATS)
        _check_size(image, max_pixels)
        if shortest_side is not None:
            image.draft(None, (shortest_side, shortest_side))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return _to_srgb(image)
    except UnidentifiedImageError:
        raise InvalidArgument(
            f"not an image, or not in a supported format ({', '.join(_FORMATS)})"
        ) from None
    except (LimitExceeded, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise many types for a damaged file.
        raise InvalidArgument(f"the image is truncated or damaged: {error}") from error


def preview(image: Image.Image, longest_side: int) -> bytes:
    """Make a JPEG with no metadata that fits a square of `longest_side`, never enlarging."""
    scale = min(1, longest_side / max(image.size))
    width, height = (max(1, round(side * scale)) for side in image.size)
    small = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
    small.info = {}
    file = BytesIO()
    small.save(file, "JPEG", quality=_PREVIEW_QUALITY)
    return file.getvalue()


def crop(image: Image.Image, box: tuple[float, float, float, float]) -> Image.Image:
    """Cut out (left, top, right, bottom), in pixels, as a query."""
    left, top, right, bottom = box
    named = f"box ({left:g}, {top:g}, {right:g}, {bottom:g})"
    if not all(map(math.isfinite, box)):
        raise InvalidArgument(f"{named} must hold finite numbers")
    if left >= right or top >= bottom:
        raise InvalidArgument(f"{named} is empty; give left, top, right and bottom, in that order")
    if left < 0 or top < 0 or right > image.width or bottom > image.height:
        raise InvalidArgument(
            f"{named} reaches outside the image, which is {image.width} × {image.height} pixels"
        )
    return image.crop((math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)))


def _check_size(image: Image.Image, max_pixels: int) -> None:
    if image.width * image.height > max_pixels:
        raise LimitExceeded(
            f"the image has {image.width} × {image.height} pixels, over the limit of "
            f"{max_pixels:,}; shrink it or raise PATHWOOD_MAX_IMAGE_PIXELS"
        )


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode == "F" or image.mode.startswith("I"):
        image = _to_eight_bits(image)
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    image.info = {}
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
    if profile:
        # Like browsers, ignore a profile that is damaged or meant for other channels.
        with suppress(ImageCms.PyCMSError):
            to_srgb = ImageCms.buildTransform(
                BytesIO(profile), ImageCms.createProfile("sRGB"), image.mode, "RGB"
            )
            image = to_srgb.apply(image)
    if alpha is None:
        return image.convert("RGB")
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(image, mask=alpha)
    return canvas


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
