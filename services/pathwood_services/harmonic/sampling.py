"""What dual learning asks next: how a page is split between images and keywords, and which."""

from enum import StrEnum

import numpy as np

from pathwood_learning.arrays import Indices, Vector


class Mode(StrEnum):
    INTERLEAVED = "interleaved"
    """Mode III: images and keywords on every page."""
    KEYWORDS_FIRST = "keywords_first"
    """Mode I: keywords until none is left, then images."""
    IMAGES_FIRST = "images_first"
    """Mode II: as many images as there are keywords, then as in mode I."""


class Sampling(StrEnum):
    CERTAINTY = "certainty"
    """The highest scores, so that the results double as the questions."""
    UNCERTAINTY = "uncertainty"
    """The scores nearest 0.5."""
    RANDOM = "random"

    def choose(self, scores: Vector, count: int, random: np.random.Generator) -> Indices:
        """The positions of up to `count` scores, most useful first."""
        if self is Sampling.RANDOM:
            return random.permutation(len(scores))[:count]
        regrets = -scores if self is Sampling.CERTAINTY else np.abs(scores - 0.5)
        return np.argsort(regrets, kind="stable")[:count]
