"""Ids, vectors and images as callers have them, in the forms that requests take."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathwood import rules
from pathwood.errors import InvalidArgument, quote
from pathwood.results import Hit, Item
from pathwood.v1 import index_pb2

if TYPE_CHECKING:
    from PIL.Image import Image

Id: TypeAlias = str | int | Hit | Item
"""A whole number stands for its digits."""
Ids: TypeAlias = Id | Iterable[Id]
PathLike: TypeAlias = str | os.PathLike[str]
ImageLike: TypeAlias = "PathLike | bytes | NDArray[np.uint8] | Image"

ID_TYPES = (str, int, np.integer, Hit, Item)


def as_id(value: object) -> str:
    if type(value) in (str, int):
        return str(value)
    if isinstance(value, Hit | Item):
        return value.id
    if isinstance(value, bool) or not isinstance(value, ID_TYPES):
        raise InvalidArgument(f"an id must be text, but {quote(value)} is a {type(value).__name__}")
    return str(value)


def as_list(values: Any) -> list[Any]:
    """One id counts as a list of one, so that a string is never taken letter by letter."""
    if values is None:
        return []
    if type(values) is list:
        return values.copy()
    return (
        [values]
        if isinstance(values, ID_TYPES) or not isinstance(values, Iterable)
        else list(values)
    )


def as_valid_id(value: object) -> str:
    item_id = as_id(value)
    rules.check_id(item_id)
    return item_id


def as_ids(values: Ids) -> list[str]:
    return list(map(as_valid_id, as_list(values)))


def as_floats(values: ArrayLike, subject: str) -> NDArray[np.float32]:
    try:
        # A value too large for 32 bits becomes infinite, and is refused as such.
        with np.errstate(over="ignore"):
            return np.asarray(values, np.float32)
    except (TypeError, ValueError):
        raise InvalidArgument(f"{subject}: a vector must be a flat list of numbers") from None


def as_count(value: int, name: str, least: int = 1) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise InvalidArgument(f"{name} is {value!r}; give a whole number of {least} or more")
    # Anything larger is past every limit, which the server will name.
    return min(int(value), 2**32 - 1)


def as_number(value: object, name: str) -> float:
    if not isinstance(value, int | float | np.number):
        raise InvalidArgument(f"{name} is {quote(value)}; give a number")
    return float(value)


def read_file(path: PathLike, limits: index_pb2.ItemLimits, subject: str) -> bytes:
    try:
        rules.check_image_size(Path(path).stat().st_size, subject, limits)
        return Path(path).read_bytes()
    except OSError as error:
        raise InvalidArgument(f"{subject} cannot be read: {error.strerror}") from None


def image_bytes(image: ImageLike, limits: index_pb2.ItemLimits) -> bytes:
    if isinstance(image, str | os.PathLike):
        return read_file(image, limits, f"file {quote(os.fspath(image))}")
    data = bytes(image) if isinstance(image, bytes | bytearray | memoryview) else as_png(image)
    rules.check_image_size(len(data), "the image", limits)
    return data


def as_png(image: "NDArray[np.uint8] | Image") -> bytes:
    from PIL import Image, ImageOps

    try:
        picture = (
            ImageOps.exif_transpose(image)
            if isinstance(image, Image.Image)
            else Image.fromarray(image)
        )
        file = io.BytesIO()
        (picture.convert("RGB") if picture.mode == "CMYK" else picture).save(
            file, "PNG", compress_level=1
        )
    except (AttributeError, OSError, TypeError, ValueError):
        raise InvalidArgument(
            "an image must be a path, a file's bytes, a Pillow image, or a uint8 array of "
            "height × width or height × width × 3"
        ) from None
    return file.getvalue()
