"""Object mode: from a forest's votes on a photo to whole objects."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pathwood_services.segmentation.appearance import (
    Planes,
    describe,
    feature_names,
    make_guide,
    split_channels,
)
from pathwood_services.segmentation.geodesic import geodesic_distances
from pathwood_services.segmentation.superpixels import Superpixels

__all__ = ["Scene", "feature_names"]


class Scene:
    """One photo, with all that does not depend on its strokes worked out once."""

    def __init__(self, plane: NDArray[np.float32], colour: bool) -> None:
        """`plane` is (H, W, C), mostly within 0..1, and RGB if `colour`."""
        channels = split_channels(plane, colour)
        self.features = describe(channels)
        guide = make_guide(channels)
        self._graph = Superpixels.of(guide)
        self._steps = self._graph.steps(self._graph.means(guide))
        self.nbytes: int = self.features.nbytes + self._graph.nbytes + self._steps.nbytes

    def refine(self, votes: Planes, strokes: NDArray[np.uint8]) -> Planes:
        """Turn (K, H, W) votes into probabilities. `strokes` is 0 for none, k + 1 for votes[k]."""
        graph = self._graph
        shares = graph.means(votes)
        stroked = strokes > 0
        seeds = np.zeros(shares.shape, bool)
        seeds[strokes[stroked] - 1, graph.owners[stroked]] = True
        if seeds.any(axis=1).all():
            costs = self._steps + 0.1 * graph.steps(shares) + 1e-3
            shares = (shares + 0.05) / (geodesic_distances(graph, costs, seeds) + 1e-3) ** 4
            shares /= shares.sum(axis=0)
        smooth = np.array([cv2.blur(row[graph.owners], (3, 3)) for row in shares], np.float32)
        smooth[:, stroked] = np.arange(1, len(votes) + 1)[:, None] == strokes[stroked]
        return smooth
