"""An image as a recipe sees it: normalised, and cut into blocks that are handled one by one."""

import abc
import math
import uuid
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pathwood_learning.arrays import Indices
from pathwood_runtime.imaging.reading import Raster
from pathwood_services.segmentation.cache import Cache
from pathwood_services.segmentation.filters.intensity import FILL_REACH, Stretch, fill_gaps
from pathwood_services.segmentation.filters.levels import Levels
from pathwood_services.segmentation.filters.pyramid import Image, Level
from pathwood_services.segmentation.painting import Painting, Stroke
from pathwood_services.segmentation.recipe import Recipe, measure_frame
from pathwood_services.segmentation.trees.forest import Forest
from pathwood_services.segmentation.trees.lanes import MISSING, Codes
from pathwood_services.segmentation.windows import Window, halved_to

Forests = tuple[Forest, ...]
"""The forest on the pixels, and perhaps another that also sees its votes around each pixel."""
Positions = tuple[Indices, ...]
"""Of some pixels in a frame, along Z, Y and X."""

_BLOCK_BYTES = 80 << 20
_MEASURES_BYTES = 800
_FILTER_BYTES_PER_PIXEL = 128


class Verdict(NamedTuple):
    """On a window's pixels."""

    winners: Codes
    """Positions among the forest's classes."""
    margins: Codes
    shares: Codes
    """(classes, Z, Y, X), from 0 to 255, with no classes unless they were asked for."""


class Specimen(abc.ABC):
    def __init__(
        self, raster: Raster, recipe: Recipe, cache: Cache, key: str | None = None
    ) -> None:
        """With a `key` that stands for these pixels and this recipe, its features are kept."""
        recipe.check(raster.geometry)
        self.raster, self.geometry, self.recipe, self.cache = raster, raster.geometry, recipe, cache
        self.key, self._lasting = key or uuid.uuid4().hex, key is not None
        self.frames = self.geometry.shape[0]
        self.bounds = Window.of(self.geometry.shape[1:4])
        self._levels: dict[int, tuple[Levels, ...]] = {}
        self._stretches: dict[int, list[Stretch]] = {}
        largest = (128, 128, 128) if recipe.dimensions == 3 else (1, 512, 512)
        self.block_shape = halved_to(largest, _BLOCK_BYTES // len(recipe.feature_names))

    @property
    def nbytes(self) -> int:
        """Its pixels are on disk, and all that it computes but its measures is in the cache."""
        return self.frames * self.recipe.channels * _MEASURES_BYTES

    @property
    def is_photo(self) -> bool:
        """Whether its pixels are already as a screen shows them."""
        return self.geometry.colour and self.raster.pixels.dtype == np.uint8

    @property
    def working_bytes(self) -> int:
        """About what a block takes while it is worked on: its codes twice, and the filters."""
        pixels = math.prod(self.block_of(self.bounds).shape)
        return pixels * (2 * len(self.recipe.feature_names) + _FILTER_BYTES_PER_PIXEL)

    @abc.abstractmethod
    def samples(self, frame: int, block: Window, at: Positions) -> Codes:
        """The (pixels, features) of some pixels in a block."""

    @abc.abstractmethod
    def judge(
        self,
        forests: Forests,
        painting: Painting,
        frame: int,
        window: Window,
        *,
        shares: bool,
        again: bool,
    ) -> Verdict:
        """Classify a window that lies within one block, and that may soon be asked for `again`."""

    def paint(self, strokes: Sequence[Stroke]) -> Painting:
        return Painting(strokes, self.bounds, self.block_shape, self.cache, self.key)

    def block_of(self, window: Window) -> Window:
        return next(window.blocks(self.block_shape, self.bounds))

    def levels(self, frame: int) -> tuple[Levels, ...]:
        if frame not in self._levels:
            self._levels[frame] = measure_frame(self.raster, frame, self.recipe.colour)
        return self._levels[frame]

    def stretches(self, frame: int) -> list[Stretch]:
        if frame not in self._stretches:
            self._stretches[frame] = self.recipe.stretches(self.levels(frame))
        return self._stretches[frame]

    def normalised(self, frame: int, channel: int, window: Window) -> Image:
        """NaN where there is no data."""
        return self.stretches(frame)[channel].apply(
            self.raster.pixels[frame, *window.slices, channel]
        )

    def filled(self, frame: int, channel: int, window: Window) -> Level:
        """As much of a window as lies in the image, with its gaps filled."""
        if self.raster.pixels.dtype.kind != "f":
            window = window.overlap(self.bounds)
            return Level(self.normalised(frame, channel, window), window)
        wider = window.widened((0, FILL_REACH, FILL_REACH)).overlap(self.bounds)
        stretch = self.stretches(frame)[channel]
        values = fill_gaps(self.normalised(frame, channel, wider), stretch.place(stretch.median))
        return Level(values, wider).around(window)

    def gaps(self, frame: int, window: Window) -> np.ndarray | None:
        """(Z, Y, X, channels), true where there is no data. None if there is data everywhere."""
        if self.raster.pixels.dtype.kind != "f":
            return None
        finite = np.isfinite(self.raster.pixels[frame, *window.slices])
        return None if finite.all() else np.asarray(~finite)

    def priors(self, window: Window, bounds: Window) -> Iterator[Codes]:
        """Where each pixel lies within the frame, if the recipe asks for that."""
        if self.recipe.geometric_priors:
            grids = zip(np.ogrid[window.slices], bounds.shape, strict=True)
            places = [(at + 0.5) / size for at, size in grids][-self.recipe.dimensions :]
            offcentre = np.sqrt(sum((2 * place - 1) ** 2 for place in places) / len(places))
            for share in (*places, 1 - offcentre):
                yield np.broadcast_to(
                    (share * MISSING).clip(0, MISSING - 1).astype(np.uint8), window.shape
                ).copy()
