"""A mask, made piece by piece in bounded memory, the visible part first."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self
from weakref import WeakValueDictionary

import cv2
import numpy as np

from pathwood_runtime.imaging.reading import Raster
from pathwood_services.segmentation.allowance import BLOCKS
from pathwood_services.segmentation.cache import Cache
from pathwood_services.segmentation.model import Model, make_specimen
from pathwood_services.segmentation.objects.cleaning import remove_small
from pathwood_services.segmentation.painting import Painting
from pathwood_services.segmentation.specimen import Specimen
from pathwood_services.segmentation.trees.lanes import Codes
from pathwood_services.segmentation.windows import Window, halved_to

CERTAIN = 255
_CACHE_BYTES = 384 << 20
_PIECE_BYTES = 32 << 20

_passing_cache: WeakValueDictionary[int, Cache] = WeakValueDictionary()


class Region(NamedTuple):
    frames: range
    window: Window


class Piece(NamedTuple):
    frame: int
    window: Window
    labels: Codes
    """0 where there is no data."""
    margins: Codes
    shares: Codes
    """(classes, Z, Y, X), from 0 to 255, with no classes unless they were asked for."""

    def part(self, window: Window) -> "Piece":
        own = window.within(self.window)
        return Piece(self.frame, window, self.labels[own], self.margins[own], self.shares[:, *own])


@dataclass(frozen=True)
class Prediction:
    model: Model
    specimen: Specimen
    painting: Painting
    with_shares: bool = False
    watched: bool = False
    """A viewer shows these pixels, and will ask for them again after each stroke."""

    @classmethod
    def of_image(cls, model: Model, raster: Raster) -> Self:
        """With no strokes, in a cache that such images share, and that goes with the last."""
        cache = _passing_cache.setdefault(_CACHE_BYTES, Cache(_CACHE_BYTES))
        specimen = make_specimen(raster, model.recipe, cache)
        return cls(model, specimen, specimen.paint([]))

    @property
    def everything(self) -> Region:
        return Region(range(self.specimen.frames), self.specimen.bounds)

    @property
    def spacing(self) -> tuple[float, float, float]:
        return self.specimen.geometry.spacing or (1.0, 1.0, 1.0)

    def pieces(self, first: Region | None = None, *, only_first: bool = False) -> Iterator[Piece]:
        """They cover the image. Those that follow the `first` region may repeat parts of it."""
        early = dict.fromkeys(self._windows(first) if first else ())
        rest = () if only_first else self._windows(self.everything)
        wanted = itertools.chain(early, (each for each in rest if each not in early))
        return BLOCKS.in_parallel(
            lambda each: self._piece(*each), wanted, self.specimen.working_bytes
        )

    def cleaned(self, min_size: float) -> Iterator[Piece]:
        """Without regions smaller than `min_size`, which takes a whole frame's labels at once."""
        for frame in range(self.specimen.frames):
            whole = Region(range(frame, frame + 1), self.specimen.bounds)
            pieces = list(replace(self, with_shares=False).pieces(whole, only_first=True))
            mask = np.empty(self.specimen.bounds.shape, np.uint8)
            for piece in pieces:
                mask[piece.window.slices] = piece.labels
            mask = remove_small(mask, min_size, self.spacing)
            # A frame's shares may be too large to hold, so they are voted on afterwards.
            for piece in self.pieces(whole, only_first=True) if self.with_shares else pieces:
                yield piece._replace(labels=mask[piece.window.slices])

    def _windows(self, region: Region) -> Iterable[tuple[int, Window]]:
        shape = self.specimen.block_shape
        layers = len(self.model.classes) if self.with_shares else 1
        part = halved_to(shape, _PIECE_BYTES // layers)
        windows = [each for block in region.window.blocks(shape) for each in block.blocks(part)]
        return itertools.product(region.frames, windows)

    def _piece(self, frame: int, window: Window) -> Piece:
        classes = self.model.classes
        winners, margins, shares = self.specimen.judge(
            self.model.forests,
            self.painting,
            frame,
            window,
            shares=self.with_shares,
            again=self.watched,
        )
        labels, block = _look_up(classes, winners), self.specimen.block_of(window)

        def settle(where: np.ndarray, values: Codes) -> None:
            labels[where], margins[where] = values, CERTAIN
            shares[:, where] = CERTAIN * (classes[: len(shares), None] == values)

        if self.painting.history(frame, block):
            painted = self.painting.labels(frame, block)[window.within(block)]
            settle(painted > 0, painted[painted > 0])
        if (gaps := self.specimen.gaps(frame, window)) is not None:
            settle(np.asarray(gaps.all(axis=-1)), np.zeros(1, np.uint8))
        return Piece(frame, window, labels, margins, shares)


def _look_up(classes: Codes, winners: Codes) -> Codes:
    table = np.zeros(256, np.uint8)
    table[: len(classes)] = classes
    flat = winners.reshape(math.prod(winners.shape[:2]), -1)
    return np.asarray(cv2.LUT(flat, table), np.uint8).reshape(winners.shape)
