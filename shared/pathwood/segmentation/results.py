"""Masks and scores, as they come back."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pathwood import wire
from pathwood.errors import FailedPrecondition
from pathwood.v1 import segmentation_pb2 as pb

Window = tuple[slice, ...]


class Spot(NamedTuple):
    """A place where a stroke would teach much."""

    position: tuple[int, ...]
    """An index into the mask."""
    uncertainty: float


class Segmentation:
    """A mask, which fills in as `updates` is iterated and at the latest when a field is read."""

    def __init__(
        self,
        stream: Iterable[pb.MaskUpdate],
        options: pb.MaskOptions,
        ask_again: Callable[[], Iterable[pb.MaskUpdate]],
    ) -> None:
        self._stream, self._options, self._ask_again = iter(stream), options, ask_again
        self._ending: pb.MaskUpdate.Ending | None = None
        self._layers: dict[str, NDArray[np.uint8]] = {}
        self.stroke = 0
        """The number of the stroke that was added or undone."""
        self.superseded = False
        """A newer stroke on the canvas cut the stream short. The fields are of the newest mask."""
        self.axes = ""
        self.classes: list[int] = []
        # The first message says that a stroke is stored, or raises why it is not.
        self._take(next(self._stream))

    def updates(self) -> Iterator[tuple[Window, NDArray[np.uint8]]]:
        """Each part's slices and labels as it comes, the visible part first."""
        # A first stroke has only one class. That is no fault until its mask is wanted.
        with suppress(FailedPrecondition):
            for update in self._stream:
                if window := self._take(update):
                    yield window, self._layers["labels"][window]

    def wait(self) -> Self:
        """Until the stream ends, with or without a mask."""
        for _ in self.updates():
            pass
        return self

    def check(self) -> Self:
        """Make sure of a whole mask, or raise why there is none."""
        self.wait()
        while self._ending is None:
            for update in self._ask_again():
                self._take(update)
        return self

    @property
    def mask(self) -> NDArray[np.uint8]:
        """Each pixel's class, and 0 where there is no data or outside `only_visible`."""
        return self._layer("labels")

    @property
    def probabilities(self) -> NDArray[np.float32]:
        """The mask's shape and a last axis for `classes`. Ask with `probabilities=True`."""
        return np.moveaxis(wire.unpack_shares(self._layer("probabilities"), 0), 0, -1)

    @property
    def uncertainty(self) -> NDArray[np.float32]:
        """One minus the vote's margin. Ask with `uncertainty=True`."""
        return np.asarray(self._layer("uncertainty") / np.float32(255), np.float32)

    @property
    def suggestions(self) -> list[Spot]:
        """Where to paint next on a canvas, the most doubtful first. Empty without a mask."""
        ending = self.wait()._ending or pb.MaskUpdate.Ending()
        return [Spot(tuple(each.position), each.uncertainty) for each in ending.suggestions]

    def _layer(self, name: str) -> NDArray[np.uint8]:
        if name not in self.check()._layers:
            raise FailedPrecondition(f"this result has no {name}; ask with {name}=True")
        return self._layers[name]

    def _take(self, update: pb.MaskUpdate) -> Window:
        match update.WhichOneof("step"):
            case "receipt":
                self.stroke = update.receipt.stroke
            case "header":
                self._allocate(update.header)
            case "ending" if update.ending.superseded:
                self.superseded = True
            case "ending":
                self._ending = update.ending
            case "patch":
                origin, shape = update.patch.region.origin, update.patch.region.shape
                window = tuple(slice(at, at + size) for at, size in zip(origin, shape, strict=True))
                for name, layer in self._layers.items():
                    part = layer[(slice(None),) * (layer.ndim - len(window)) + window]
                    part[...] = np.frombuffer(getattr(update.patch, name), np.uint8).reshape(
                        part.shape
                    )
                return window
        return ()

    def _allocate(self, header: pb.MaskUpdate.Header) -> None:
        self.axes, self.classes, shape = header.axes, header.classes[:], tuple(header.shape)
        self._layers["labels"] = np.zeros(shape, np.uint8)
        if self._options.uncertainty:
            self._layers["uncertainty"] = np.zeros(shape, np.uint8)
        if self._options.probabilities:
            self._layers["probabilities"] = np.zeros((len(self.classes), *shape), np.uint8)


@dataclass(frozen=True)
class ClassScores:
    pixels: int
    sensitivity: float
    dice: float
    iou: float


@dataclass(frozen=True)
class Report:
    accuracy: float
    g_mean: float
    classes: dict[int, ClassScores]
    out_of_bag_error: float | None
    importance: dict[str, float]
    """Of each feature, the largest first."""

    @classmethod
    def read(cls, message: pb.SegmenterReport) -> Self:
        return cls(
            message.accuracy,
            message.g_mean,
            {
                each.label: ClassScores(each.pixels, each.sensitivity, each.dice, each.iou)
                for each in message.classes
            },
            message.out_of_bag_error if message.HasField("out_of_bag_error") else None,
            {each.name: each.weight for each in message.importance},
        )
