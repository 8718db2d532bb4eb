"""Texture mode: each pixel is classified by the filters around it, so blocks are independent."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from pathwood_runtime.imaging.reading import Raster
from pathwood_services.segmentation.cache import Cache
from pathwood_services.segmentation.filters.pyramid import Level
from pathwood_services.segmentation.filters.texture import texture_features, texture_names
from pathwood_services.segmentation.painting import Painting
from pathwood_services.segmentation.recipe import Recipe
from pathwood_services.segmentation.specimen import Forests, Positions, Specimen, Verdict
from pathwood_services.segmentation.trees import lanes
from pathwood_services.segmentation.trees.forest import Forest
from pathwood_services.segmentation.trees.lanes import MISSING, SIDE, Codes
from pathwood_services.segmentation.windows import Window


@dataclass(frozen=True)
class _Thumbnails:
    """A block of one channel on each of the coarse grids."""

    levels: dict[tuple[int, ...], Level]

    @property
    def nbytes(self) -> int:
        return sum(level.values.nbytes for level in self.levels.values())


class TextureSpecimen(Specimen):
    def __init__(
        self, raster: Raster, recipe: Recipe, cache: Cache, key: str | None = None
    ) -> None:
        super().__init__(raster, recipe, cache, key)
        self.scales = recipe.pixel_scales(raster.geometry)

    def samples(self, frame: int, block: Window, at: Positions) -> Codes:
        return _pick(self._tiles(frame, block, wanted_again=True), block, at)

    def context_samples(self, forest: Forest, frame: int, block: Window, at: Positions) -> Codes:
        """The features of a forest's votes around some pixels (Tu and Bai, 2010)."""
        return _pick(self._context(forest, frame, block), block, at)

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
        block = self.block_of(window)
        # Whoever asks for a part of a block soon asks for it again, or for the rest.
        tiles = self._tiles(frame, block, wanted_again=again or window != block)
        if len(forests) > 1:
            tiles = np.concatenate([tiles, self._context(forests[0], frame, block)], axis=3)
        steps = (1, SIDE, SIDE)
        covering = window.coarsened(steps)
        ballot = forests[-1].vote(tiles[covering.within(block.coarsened(steps))], shares=shares)
        own = (slice(None), *window.within(covering.refined(steps)))
        winners, margins = lanes.untile(ballot.verdicts)[own]
        return Verdict(winners, margins, lanes.untile(ballot.shares)[own])

    def _tiles(self, frame: int, block: Window, *, wanted_again: bool = False) -> Codes:
        key, names = ("features", self.key, frame, block), self.recipe.feature_names

        def compute() -> Codes:
            features = itertools.chain(
                self._features(frame, block), self.priors(block, self.bounds)
            )
            return lanes.tile(features, len(names), block.shape)

        # Passing a large image through the cache would only push out what is being worked on.
        fits = 2 * self.frames * math.prod(self.bounds.shape) * len(names) < self.cache.budget
        if wanted_again or (self._lasting and fits):
            return self.cache.get(key, compute)
        kept: Codes | None = self.cache.peek(key)
        return compute() if kept is None else kept

    def _features(self, frame: int, block: Window) -> Iterator[Codes]:
        gaps = self.gaps(frame, block)
        for channel in range(self.recipe.channels):
            source = functools.partial(self._channel, frame, channel)
            for codes in texture_features(source, self.scales, block):
                yield codes if gaps is None else np.where(gaps[..., channel], MISSING, codes)

    def _channel(self, frame: int, channel: int, steps: tuple[int, ...], window: Window) -> Level:
        """Wide scales look far beyond a block, so each block is shrunk once for all around it."""
        if max(steps) == 1:
            return self.filled(frame, channel, window)

        def shrink(block: Window) -> _Thumbnails:
            level, levels = self.filled(frame, channel, block), {}
            for scale in self.scales:
                if max(scale.steps) > 1:
                    level = levels[scale.steps] = level.shrunk(scale.steps)
            return _Thumbnails(levels)

        shape = (64, 256, 256) if self.recipe.dimensions == 3 else (1, 512, 512)
        window = window.overlap(self.bounds)
        thumbnails = (
            self.cache.get(
                ("thumbnails", self.key, frame, channel, block), functools.partial(shrink, block)
            )
            for block in window.blocks(shape, self.bounds)
        )
        return Level.mosaic([each.levels[steps] for each in thumbnails], window)

    def _context(self, forest: Forest, frame: int, block: Window) -> Codes:
        def votes(near: Window) -> Codes:
            shares = forest.vote(self._tiles(frame, near), shares=True).shares
            return lanes.untile(shares)[:, *near.within(near)]

        def source(label: int, steps: tuple[int, ...], window: Window) -> Level:
            window, parts = window.coarsened(steps).refined(steps).overlap(self.bounds), []
            for near in window.blocks(self.block_shape, self.bounds):
                key, part = ("votes", self.key, forest.key, frame, near), near.overlap(window)
                shares = self.cache.get(key, functools.partial(votes, near))[label]
                parts.append(Level(shares[part.within(near)] / np.float32(255), part))
            return Level.mosaic(parts, window).shrunk(steps)

        scales = self.scales[_context_scales(len(self.scales))]
        features = (
            codes
            for label in range(len(forest.classes))
            for codes in texture_features(functools.partial(source, label), scales, block)
        )
        return lanes.tile(features, len(context_names(self.recipe, forest.classes)), block.shape)


def context_names(recipe: Recipe, classes: Iterable[int]) -> list[str]:
    names = texture_names(recipe.scales[_context_scales(len(recipe.scales))], recipe.dimensions)
    return [f"{name}, votes for class {label}" for label in classes for name in names]


def _context_scales(count: int) -> slice:
    """The middle two. Finer ones would show a training pixel the vote that it taught."""
    return slice(max(0, count // 2 - 1), count // 2 + 1)


def _pick(tiles: Codes, block: Window, at: Positions) -> Codes:
    return lanes.samples_at(
        tiles, *(each - start for each, start in zip(at, block.start, strict=True))
    )
