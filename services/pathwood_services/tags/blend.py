"""Turns the experts' scores into signals, whose weighted sum ranks the tags that a list lacks.

The weights depend on the situation: whether an image has known tags, pixels, both or neither.
"""

from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Mask, Matrix, Vector
from pathwood_services.tags.experts import Factors, Landmarks, Links, Names, Pixels, TagLists

_REASONS = 3
# A regression's score is roughly a chance, until it sinks into noise at about this level.
_NOISE = np.float32(0.02)


class Situation(IntFlag):
    BLANK = 0
    TAGS = 1
    PIXELS = 2


class Signal(IntEnum):
    POPULARITY = 0
    FACTORS = 1
    LINKS = 2
    LOG_LINKS = 3
    PIXELS = 4
    LOG_PIXELS = 5
    NAMES = 6


class Sight(NamedTuple):
    """What the pixels say about a batch of images."""

    pictured: Mask
    """False for an image that has no embedding."""
    pixels: Matrix | None = None
    echoes: Vector | None = None
    """How much of a score in `pixels` only repeats that the image carried the tag at training."""
    names: Matrix | None = None

    def take(self, rows: Indices) -> "Sight":
        return Sight._make(None if array is None else array[rows] for array in self)


@dataclass(frozen=True)
class Experts:
    popularity: Vector
    """The logarithm of each tag's number of carriers."""
    links: Links | None = None
    factors: Factors | None = None
    landmarks: Landmarks | None = None
    pixels: Pixels | None = None
    names: Names | None = None

    @property
    def see_pixels(self) -> bool:
        return self.pixels is not None or self.names is not None

    def look(self, embeddings: Matrix | None, rows: int) -> Sight:
        if embeddings is None or not self.see_pixels:
            return Sight(np.zeros(rows, np.bool_))
        pixels = echoes = None
        if self.landmarks and self.pixels:
            features = self.landmarks.features(embeddings)
            pixels, echoes = self.pixels.scores(*features, len(self.popularity))
        names = self.names.scores(embeddings) if self.names else None
        return Sight(np.logical_or.reduce(embeddings, axis=1), pixels, echoes, names)

    def signals(self, lists: TagLists, sight: Sight) -> NDArray[np.float32]:
        """(signals, rows, tags). One that no expert gives is 0."""
        signals = np.zeros((len(Signal), len(sight.pictured), len(self.popularity)), np.float32)
        signals[Signal.POPULARITY] = self.popularity
        if self.factors:
            signals[Signal.FACTORS] = self.factors.scores(lists)
        if self.links:
            signals[Signal.LINKS] = links = self.links.scores(lists)
            np.log(np.maximum(links + _NOISE, _NOISE), out=signals[Signal.LOG_LINKS])
        if sight.pixels is not None:
            signals[Signal.PIXELS] = sight.pixels
            np.log(np.maximum(sight.pixels + _NOISE, _NOISE), out=signals[Signal.LOG_PIXELS])
        if sight.names is not None:
            signals[Signal.NAMES] = sight.names
        return signals

    def default_weights(self, situation: Situation) -> Vector:
        """The blend before any validation; 0 for a signal that says nothing in this situation."""
        weights = np.zeros(len(Signal), np.float32)
        if situation & Situation.TAGS and self.factors:
            weights[Signal.FACTORS] = 0.5
        if situation & Situation.TAGS and self.links:
            weights[[Signal.LINKS, Signal.LOG_LINKS]] = 1, 0.7
        if situation & Situation.PIXELS and self.pixels:
            weights[[Signal.PIXELS, Signal.LOG_PIXELS]] = 0.5, 1.5
        if situation & Situation.PIXELS and self.names:
            weights[Signal.NAMES] = 0.3
        weights[Signal.POPULARITY] = 0.1 if weights.any() else 1
        return weights

    def reasons(self, known: Indices, columns: Indices, weights: Vector) -> list[list[int]]:
        """For each column, up to three known tags that raise its blended score, strongest first."""
        nothing = np.zeros((len(columns), len(known)), np.float32)
        strongest, counts = _strongest(
            known,
            self.factors.contributions(known, columns) if self.factors else nothing,
            self.links.contributions(known, columns) if self.links else nothing,
            weights,
        )
        return [tags[:n] for tags, n in zip(strongest.tolist(), counts.tolist(), strict=True)]


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _strongest(
    known: Indices, factors: Matrix, links: Matrix, weights: Vector
) -> tuple[Indices, Indices]:
    strongest = np.zeros((len(links), _REASONS), np.intp)
    counts = np.zeros(len(links), np.intp)
    for row in range(len(links)):
        slope = weights[Signal.LINKS.value]
        slope += weights[Signal.LOG_LINKS.value] / (max(links[row].sum(), 0) + _NOISE)
        gains = weights[Signal.FACTORS.value] * factors[row] + slope * links[row]
        for place in range(min(_REASONS, len(known))):
            at = gains.argmax()
            if gains[at] > 0:
                strongest[row, place], counts[row], gains[at] = known[at], place + 1, 0
    return strongest, counts
