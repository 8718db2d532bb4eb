"""Asking for a part of a canvas as a screen shows it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from pathwood import wire
from pathwood.errors import FailedPrecondition, InvalidArgument, quote
from pathwood.inputs import as_count, as_list, as_number
from pathwood.queries import check_arguments
from pathwood.segmentation.requests import Slice, pack_slice
from pathwood.v1 import segmentation_pb2 as pb


class ClassStyle(NamedTuple):
    name: str
    colour: str


class ViewArguments(TypedDict, total=False):
    at: Slice | None
    """The plane, such as `{"z": 40}`."""
    box: Sequence[int] | None
    """(left, top, right, bottom). By default, the whole plane."""
    step: int
    """Shrink by this factor. By default, by the least that leaves 1,024 pixels a side."""
    channels: int | Iterable[int]
    """Those to show, from 0. By default, all."""
    contrast: Sequence[float] | None
    """The intensities that are black and brightest."""


def pack_view(layer: str, arguments: ViewArguments, channels: int) -> pb.GetTileRequest:
    check_arguments(arguments, ViewArguments)
    request = pb.GetTileRequest(
        layer=wire.enum_number(pb.Layer.DESCRIPTOR, layer, "the layer"),
        at=pack_slice(arguments.get("at") or {}),
        step=as_count(arguments.get("step", 0), "step", 0),
    )
    if (box := arguments.get("box")) is not None:
        sides = [as_count(each, "a side of the box", 0) for each in as_list(box)]
        if len(sides) != 4 or sides[0] >= sides[2] or sides[1] >= sides[3]:
            raise InvalidArgument(f"the box is {quote(box)}; give (left, top, right, bottom)")
        request.left, request.top = sides[:2]
        request.width, request.height = sides[2] - sides[0], sides[3] - sides[1]
    contrast = [as_number(each, "contrast") for each in as_list(arguments.get("contrast"))]
    if len(contrast) not in (0, 2):
        raise InvalidArgument(f"the contrast is {quote(contrast)}; give (low, high)")
    low, high = contrast or (None, None)
    for channel in as_list(arguments.get("channels")) or range(channels):
        request.channels.add(channel=as_count(channel, "a channel", 0), low=low, high=high)
    return request


def read_tile(tile: pb.Tile) -> NDArray[np.uint8]:
    if tile.untaught:
        raise FailedPrecondition(tile.untaught)
    pixels = np.frombuffer(bytearray(tile.pixels), np.uint8).reshape(tile.height, tile.width, -1)
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels
