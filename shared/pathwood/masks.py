"""Masks and label images as callers have them, reduced to the one region that a query is for."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathwood import wire
from pathwood.errors import InvalidArgument, blaming, quote
from pathwood.inputs import PathLike, as_count
from pathwood.v1 import types_pb2

if TYPE_CHECKING:
    from PIL.Image import Image

MaskLike: TypeAlias = "ArrayLike | PathLike | bytes | Image | Mapping[str, Any]"
"""A mapping, or a .json file, is one COCO run-length encoding: its `size` and its `counts`."""

_FORMATS = ("PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
_NAMED_CLASSES = 12


def read_region(mask: MaskLike, mask_class: int | None) -> NDArray[np.bool_]:
    """The pixels of `mask_class`, or else those of the one value that is not zero."""
    if mask_class is not None:
        mask_class = as_count(mask_class, "mask_class")
    if not isinstance(mask, str | os.PathLike):
        with blaming("the mask"):
            return _select(_labels(mask), mask_class)
    with blaming(f"mask {quote(os.fspath(mask))}"):
        return _select(_labels(_read_file(Path(mask))), mask_class)


def _select(labels: NDArray[Any], mask_class: int | None) -> NDArray[np.bool_]:
    if labels.ndim != 2:
        raise InvalidArgument(f"it has the shape {labels.shape}; give one of height × width")
    marked = labels != 0
    classes = np.unique(labels[marked])
    if not len(classes):
        raise InvalidArgument("it is empty; mark at least one pixel")
    if not (np.isfinite(classes) & (classes == np.floor(classes.astype(float)))).all():
        raise InvalidArgument("it holds fractions or NaN; compare it with a threshold first")
    named = ", ".join(str(int(each)) for each in classes[:_NAMED_CLASSES])
    if len(classes) > _NAMED_CLASSES:
        named += f" and {len(classes) - _NAMED_CLASSES} more"
    if mask_class is None and len(classes) > 1:
        raise InvalidArgument(
            f"it has the classes {named}; choose one with mask_class or --mask-class"
        )
    if mask_class is not None and mask_class not in classes.tolist():
        raise InvalidArgument(f"it has no pixel of class {mask_class}; choose from {named}")
    inside: NDArray[np.bool_] = marked if mask_class is None else labels == mask_class
    return inside


def _read_file(path: Path) -> MaskLike:
    try:
        data = path.read_bytes()
        return dict(json.loads(data)) if path.suffix.lower() == ".json" else data
    except OSError as error:
        raise InvalidArgument(f"it cannot be read: {error.strerror}") from None
    except (TypeError, ValueError):
        raise InvalidArgument(
            'it is not a JSON object; give one with "size" and "counts"'
        ) from None


def _labels(mask: MaskLike) -> NDArray[Any]:
    from PIL import Image

    if isinstance(mask, Mapping):
        return _from_coco(mask)
    if isinstance(mask, Image.Image):
        return _from_image(mask)
    if isinstance(mask, bytes):
        return _from_image_file(mask)
    try:
        labels = np.asarray(mask)
    except ValueError:
        raise InvalidArgument("its rows differ in length; give height × width values") from None
    if labels.dtype.kind not in "biuf":
        raise InvalidArgument(
            f"a {type(mask).__name__} that holds no numbers is no mask; give an array of booleans "
            "or classes, an image, or COCO RLE"
        )
    return labels


def _from_image_file(data: bytes) -> NDArray[Any]:
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        pages = getattr(image, "n_frames", 1)
        image.load()
    except UnidentifiedImageError:
        raise InvalidArgument(
            f"it is not an image in a format that keeps exact values ({', '.join(_FORMATS)})"
        ) from None
    except Exception as error:  # Pillow's decoders raise many types for a damaged file.
        raise InvalidArgument(f"it cannot be decoded: {error}") from None
    if pages > 1:
        raise InvalidArgument(f"it has {pages} pages; give the one that lies on the image")
    return _from_image(image)


def _from_image(image: "Image") -> NDArray[Any]:
    """A palette image gives its indices, which are its classes."""
    from PIL import ImageOps

    upright = ImageOps.exif_transpose(image)
    if len(upright.getbands()) == 1:
        return np.asarray(upright)
    # Paint programs save black and white as colour, often with an alpha channel.
    pixels = np.asarray(upright.convert("RGBA"))
    if (pixels[..., :3] != pixels[..., :1]).any() or (pixels[..., 3] != 255).any():
        raise InvalidArgument("it has colours or transparent parts; give a grey or palette image")
    return pixels[..., 0]


def _from_coco(encoding: Mapping[str, Any]) -> NDArray[np.bool_]:
    try:
        (height, width), counts = encoding["size"], encoding["counts"]
        if isinstance(counts, str | bytes):
            return _from_compressed_coco(height, width, counts)
        return wire.unpack_mask(types_pb2.Mask(width=width, height=height, runs=counts))
    except (KeyError, OverflowError, TypeError, ValueError):
        raise InvalidArgument(
            'it is not COCO RLE; give one object\'s "segmentation", with its "size" and "counts"'
        ) from None


def _from_compressed_coco(height: int, width: int, counts: str | bytes) -> NDArray[np.bool_]:
    from pycocotools import mask as coco

    pixels = coco.decode({"size": [height, width], "counts": counts})
    # pycocotools leaves the pixels past the last run undefined, and says nothing.
    if coco.encode(pixels)["counts"] != (counts.encode() if isinstance(counts, str) else counts):
        raise InvalidArgument(f"its counts do not cover {width} × {height} pixels; check its size")
    return np.asarray(pixels, np.bool_)
