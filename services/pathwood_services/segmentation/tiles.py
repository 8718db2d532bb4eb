"""Rectangles of one plane for a viewer, at a bounded size however large the image is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from pathwood.errors import InvalidArgument, LimitExceeded
from pathwood.v1 import segmentation_pb2 as pb
from pathwood_runtime.imaging.geometry import Geometry
from pathwood_services.segmentation import messages
from pathwood_services.segmentation.brushes import read_plane
from pathwood_services.segmentation.filters.intensity import Stretch
from pathwood_services.segmentation.legend import Legend, hex_colour
from pathwood_services.segmentation.objects import overlay
from pathwood_services.segmentation.painting import Painting
from pathwood_services.segmentation.prediction import CERTAIN, Prediction, Region
from pathwood_services.segmentation.specimen import Specimen
from pathwood_services.segmentation.suggestions import Spot, doubtful_spots
from pathwood_services.segmentation.trees.lanes import Codes
from pathwood_services.segmentation.windows import Window

_SIDE = 1024
_JUDGED_SIDE = 4096


@dataclass(frozen=True)
class View:
    """A window that is one pixel thick along the axis `across`, to be shrunk by `step`."""

    frame: int
    window: Window
    across: int
    step: int

    @classmethod
    def read(cls, request: pb.GetTileRequest, geometry: Geometry) -> Self:
        frame, plane, across = read_plane(request.at, geometry, "a tile")
        start, shape = [request.top, request.left], [request.height, request.width]
        start.insert(across, plane.start[across])
        shape.insert(across, 1)
        wanted = Window.of((a or b for a, b in zip(shape, plane.shape, strict=True)), start)
        if (window := wanted.overlap(plane)).empty:
            height, width = np.delete(plane.shape, across)
            raise InvalidArgument(
                f"the tile starts at ({request.left}, {request.top}), outside the image; give a "
                f"column under {width} and a row under {height}"
            )
        least = math.ceil(max(window.shape) / _SIDE)
        if 0 < request.step < least:
            raise LimitExceeded(
                f"a tile has at most {_SIDE} pixels a side; ask for a smaller part, or for a step "
                f"of at least {least}"
            )
        return cls(frame, window, across, request.step or least)

    def blank(self) -> Codes:
        return np.zeros([math.ceil(side / self.step) for side in self.window.shape], np.uint8)

    def sample(self, values: Codes, part: Window, into: Codes) -> None:
        """Copy every `step`th pixel of the view that a part of it holds."""
        offsets = [each.start for each in part.within(self.window)]
        taken = values[*(slice(-offset % self.step, None, self.step) for offset in offsets)]
        into[Window.of(taken.shape, (-(-each // self.step) for each in offsets)).slices] = taken

    def tile(self, pixels: Codes) -> pb.Tile:
        height, width = np.delete(self.blank().shape, self.across).tolist()
        return pb.Tile(width=width, height=height, step=self.step, pixels=pixels.tobytes())


def image_tile(view: View, specimen: Specimen, wanted: Sequence[pb.ChannelView]) -> pb.Tile:
    channels = _describe_channels(specimen, view.frame)
    wanted = wanted or [pb.ChannelView(channel=index) for index in range(len(channels))]
    shown = [each.channel for each in wanted]
    if max(shown) >= len(channels) or len(set(shown)) < len(shown):
        raise InvalidArgument(f"give each channel once, as a number from 0 to {len(channels) - 1}")
    contrasts = [_contrast(each, channels[each.channel]) for each in wanted]
    # Averaging a few pixels for each calms the noise without reading the whole window.
    stride = max(1, view.step // 2)
    sparse = (slice(start, stop, stride) for start, stop in zip(*view.window, strict=True))
    raw = specimen.raster.pixels[view.frame, *sparse].squeeze(view.across)
    size = view.blank().squeeze(view.across).shape[::-1]
    levels = [
        cv2.resize(contrast.apply(raw[..., channel]), size, interpolation=cv2.INTER_AREA)
        for channel, contrast in zip(shown, contrasts, strict=True)
    ]
    tints = overlay.channel_tints(len(channels), specimen.geometry.colour)[shown]
    tile = view.tile(overlay.mix(levels, tints if len(shown) > 1 else np.full((1, 1), 255)))
    tile.channels.extend(channels)
    return tile


def labels_tile(view: View, painting: Painting, legend: Legend) -> pb.Tile:
    pixels, present = view.blank(), set[int]()
    for frame, block in painting.blocks:
        if frame == view.frame and not (part := block.overlap(view.window)).empty:
            labels = painting.labels(frame, block)[part.within(block)]
            painted = np.unravel_index(np.flatnonzero(labels > 0), labels.shape)
            places = zip(painted, part.within(view.window), strict=True)
            pixels[*((at + own.start) // view.step for at, own in places)] = labels[painted]
            present.update(np.flatnonzero(np.bincount(labels[painted])).tolist())
    tile = view.tile(pixels)
    tile.classes.extend(messages.describe_classes(legend, sorted(present)))
    return tile


def judged_tile(view: View, prediction: Prediction, *, uncertainty: bool) -> pb.Tile:
    """The mask, or else its uncertainty."""
    if math.prod(view.window.shape) > _JUDGED_SIDE**2:
        raise LimitExceeded(
            f"a tile of the mask covers at most {_JUDGED_SIDE} × {_JUDGED_SIDE} pixels; ask for a "
            "smaller part, or export the mask"
        )
    pixels, spots = view.blank(), list[Spot]()
    region = Region(range(view.frame, view.frame + 1), view.window)
    for piece in replace(prediction, watched=True).pieces(region, only_first=True):
        view.sample(CERTAIN - piece.margins if uncertainty else piece.labels, piece.window, pixels)
        spots += doubtful_spots(piece) if uncertainty else ()
    tile, model = view.tile(pixels), prediction.model
    tile.classes.extend(messages.describe_classes(model.legend, model.classes.tolist()))
    tile.suggestions.extend(messages.suggest(spots, prediction.specimen.geometry.mask_axes))
    return tile


def _describe_channels(specimen: Specimen, frame: int) -> list[pb.Tile.Channel]:
    tints = overlay.channel_tints(specimen.recipe.channels, specimen.geometry.colour)
    channels = []
    measured = zip(specimen.stretches(frame), specimen.levels(frame), tints, strict=True)
    for stretch, levels, tint in measured:
        low, high = (
            (0, 255) if specimen.is_photo else (stretch.offset, stretch.offset + stretch.width)
        )
        darkest, brightest = min(low, levels.darkest), max(high, levels.brightest)
        channels.append(
            pb.Tile.Channel(
                low=low, high=high, darkest=darkest, brightest=brightest, colour=hex_colour(tint)
            )
        )
    return channels


def _contrast(given: pb.ChannelView, usual: pb.Tile.Channel) -> Stretch:
    low = given.low if given.HasField("low") else usual.low
    high = given.high if given.HasField("high") else usual.high
    if not 0 < high - low < math.inf:
        raise InvalidArgument(
            f"channel {given.channel} would run from {low:g} to {high:g}; give a finite low under "
            "its high"
        )
    return Stretch(low, high - low, low)
