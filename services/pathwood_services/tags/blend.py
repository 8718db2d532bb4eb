"""Joins the experts' scores in one softmax, which says what tag a list is most likely to lack.

The weights depend on the situation: whether an image has known tags, pixels, both or neither.
"""

from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple

import numpy as np

from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_services.tags.experts import Factors, Links, Names, Pixels, TagLists

# A regression's score is roughly a chance, until it sinks into noise at about these levels.
_LINK_NOISE = np.float32(0.003)
_PIXEL_NOISE = np.float32(0.02)


class Situation(IntFlag):
    BLANK = 0
    TAGS = 1
    PIXELS = 2
    BOTH = 3


class Sight(NamedTuple):
    """What the pixels say about a batch of images."""

    situations: Indices
    """`Situation.PIXELS`, or `BLANK` for an image that has no embedding."""
    pixels: Matrix | None
    names: Matrix | None

    def take(self, rows: Indices) -> "Sight":
        pixels, names = (None if scores is None else scores[rows] for scores in self[1:])
        return Sight(self.situations[rows], pixels, names)


class Signal(NamedTuple):
    values: Matrix
    """(rows, tags), or one row for all."""
    needs: Situation
    prior: float
    """The weight when there is no validation data to say otherwise."""


@dataclass(frozen=True)
class Experts:
    popularity: Vector
    """The logarithm of each tag's number of carriers."""
    links: Links | None = None
    factors: Factors | None = None
    pixels: Pixels | None = None
    names: Names | None = None

    @property
    def see_pixels(self) -> bool:
        return self.pixels is not None or self.names is not None

    def look(self, embeddings: Matrix | None, rows: int) -> Sight:
        if embeddings is None or not self.see_pixels:
            return Sight(np.zeros(rows, np.intp), None, None)
        return Sight(
            embeddings.any(axis=1) * int(Situation.PIXELS),
            self.pixels and self.pixels.scores(embeddings, len(self.popularity)),
            self.names and self.names.scores(embeddings),
        )

    def signals(self, lists: TagLists, sight: Sight) -> list[Signal]:
        """Popularity comes first and pixels last, so a batch with no pixels just has fewer."""
        signals = [Signal(self.popularity[None], Situation.BLANK, 0.1)]
        if self.factors:
            signals.append(Signal(self.factors.scores(lists), Situation.TAGS, 0.5))
        if self.links:
            signals += _regression(self.links.scores(lists), _LINK_NOISE, Situation.TAGS)
        if sight.pixels is not None:
            signals += _regression(sight.pixels, _PIXEL_NOISE, Situation.PIXELS)
        if sight.names is not None:
            signals.append(Signal(sight.names, Situation.PIXELS, 0.3))
        return signals

    def reasons(
        self, known: Indices, columns: Indices, weights: Vector, count: int
    ) -> list[list[int]]:
        """For each column, the known tags that raise its blended score most."""
        raised = np.zeros((len(known), len(columns)), np.float32)
        if self.factors:
            raised += weights[1] * self.factors.contributions(known, columns)
        if self.links:
            parts = self.links.contributions(known, columns)
            linear, logarithmic = weights[2:4] if self.factors else weights[1:3]
            raised += parts * (linear + logarithmic / (np.abs(parts).sum(axis=0) + _LINK_NOISE))
        tags = known.tolist()
        return [
            [tags[at] for at in strongest if gains[at] > 0]
            for gains, strongest in zip(
                raised.T.tolist(), (-raised.T).argsort()[:, :count].tolist(), strict=True
            )
        ]


def blend(signals: list[Signal], weights: Matrix) -> Matrix:
    """The (rows, tags) weighted sum, where `weights` is (rows, at least as many as `signals`)."""
    scores = signals[0].values * weights[:, :1]
    for at in range(1, len(signals)):
        scores += signals[at].values * weights[:, at : at + 1]
    return scores


def _regression(scores: Matrix, noise: np.float32, needs: Situation) -> list[Signal]:
    logarithms = np.maximum(scores, 0)
    logarithms += noise
    return [Signal(scores, needs, 1.0), Signal(np.log(logarithms, out=logarithms), needs, 0.5)]
