"""Strokes, and the labels that they add up to."""

import itertools
import zlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from pathwood_services.segmentation.cache import Cache
from pathwood_services.segmentation.trees.lanes import Codes
from pathwood_services.segmentation.windows import Window

_DAB_SHAPE = (16, 1024, 1024)


class Labels(Protocol):
    """An array of (T, Z, Y, X) labels, in memory or not."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, index: tuple[int | slice, ...], /) -> Codes: ...


class Dab(NamedTuple):
    """A bounded part of a stroke. A label of 0 leaves its pixel as it was."""

    frame: int
    window: Window
    packed: bytes
    """The window's labels, row by row, through zlib."""

    @property
    def labels(self) -> Codes:
        return np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(self.window.shape)


class Stroke(NamedTuple):
    number: int
    erases: bool
    dabs: Sequence[Dab]


def label_dabs(labels: Labels, origin: Sequence[int]) -> Iterator[Dab]:
    """Labels whose first pixel lies at `origin`, along T, Z, Y and X."""
    whole = Window.of(labels.shape[1:], origin[1:])
    for frame, part in itertools.product(range(labels.shape[0]), whole.blocks(_DAB_SHAPE)):
        yield from _trimmed(origin[0] + frame, part, labels[frame, *part.within(whole)])


def line_dabs(
    points: Sequence[tuple[float, float]],
    radius: float,
    label: int,
    frame: int,
    plane: Window,
    across: int,
) -> Iterator[Dab]:
    """A round brush along (column, row) points, in a `plane` one pixel thick on axis `across`."""
    row, column = (axis for axis in range(3) if axis != across)
    path = np.rint([points[0], *points]).astype(np.int64)
    reach, start, stop = int(radius) + 2, list(plane.start), list(plane.stop)
    start[column], start[row] = (path.min(axis=0) - reach).tolist()
    stop[column], stop[row] = (path.max(axis=0) + reach).tolist()
    if (touched := Window(tuple(start), tuple(stop)).overlap(plane)).empty:
        return
    for part in touched.blocks(_DAB_SHAPE):
        drawn = np.zeros((part.shape[row], part.shape[column]), np.uint8)
        moved = (path - (part.start[column], part.start[row])).astype(np.int32)
        cv2.polylines(drawn, [moved], False, label, max(1, 2 * int(radius)))
        yield from _trimmed(frame, part, drawn.reshape(part.shape))


class Painting:
    """A canvas's strokes in order, each over those before it, looked up block by block."""

    def __init__(
        self,
        strokes: Sequence[Stroke],
        bounds: Window,
        block_shape: Sequence[int],
        cache: Cache,
        canvas: Hashable,
    ) -> None:
        self._cache, self._canvas = cache, canvas
        layers: dict[tuple[int, Window], list[tuple[Stroke, Dab]]] = {}
        for stroke in strokes:
            for dab in stroke.dabs:
                for block in dab.window.blocks(block_shape, bounds):
                    layers.setdefault((dab.frame, block), []).append((stroke, dab))
        self._layers: Mapping[tuple[int, Window], list[tuple[Stroke, Dab]]] = layers
        self.blocks = sorted(layers)
        """The frames and blocks that a stroke has touched."""
        self.numbers = tuple(stroke.number for stroke in strokes)
        self.nbytes = sum(len(dab.packed) + 500 for stroke in strokes for dab in stroke.dabs)

    def history(self, frame: int, block: Window) -> tuple[int, ...]:
        """Equal for equal labels."""
        return tuple(stroke.number for stroke, _ in self._layers.get((frame, block), ()))

    def labels(self, frame: int, block: Window) -> Codes:
        if not (history := self.history(frame, block)):
            return np.zeros(block.shape, np.uint8)
        key = ("labels", self._canvas, frame, block)

        def compose() -> Codes:
            # Mostly, all but the last stroke were composed a moment ago.
            older = history.index(history[-1])
            earlier = self._cache.peek((*key, history[:older]))
            labels = np.zeros(block.shape, np.uint8) if earlier is None else earlier.copy()
            for stroke, dab in self._layers[frame, block][0 if earlier is None else older :]:
                shared = dab.window.overlap(block)
                new = dab.labels[shared.within(dab.window)]
                np.copyto(labels[shared.within(block)], 0 if stroke.erases else new, where=new > 0)
            return labels

        return self._cache.get((*key, history), compose)


def _trimmed(frame: int, window: Window, labels: Codes) -> Iterator[Dab]:
    if labels.any():
        used = [np.flatnonzero(labels.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        start = [origin + at[0] for origin, at in zip(window.start, used, strict=True)]
        tight = Window.of((at[-1] + 1 - at[0] for at in used), start)
        yield Dab(frame, tight, zlib.compress(labels[tight.within(window)].tobytes(), 1))
