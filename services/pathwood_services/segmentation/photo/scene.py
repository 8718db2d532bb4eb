"""Object mode: from a forest's votes on a photo to whole objects.

On a graph of superpixels, a minimum cut weighs the votes, the geodesic distance from the strokes
and the contrast along the outline (Price, Morse and Cohen, 2010). As in GrabCut (Rother et al.,
2004), the cut is repeated with what it taught about each class's colours. An edge-aware blur
brings the result back to pixels. The cost is linear in the pixels and in the classes.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from pathwood_learning.arrays import Indices, Mask, Matrix
from pathwood_services.segmentation.photo.appearance import (
    Planes,
    describe,
    feature_names,
    make_guide,
    roughness,
    split_channels,
)
from pathwood_services.segmentation.photo.cuts import FORBIDDEN, cheapest_labels
from pathwood_services.segmentation.photo.geodesic import absorb_strays, remoteness
from pathwood_services.segmentation.photo.smoothing import EdgeAwareBlur
from pathwood_services.segmentation.photo.superpixels import Superpixels

__all__ = ["Scene", "feature_names"]

# Costs are in units of the log of a vote share, for a superpixel of mean size.
_DOUBT = 0.05
_GEODESIC_WEIGHT = 1.5
_BORDER_PRICE = 30.0
# With no strokes to hold an object in place, the full price can shrink it to nothing.
_UNANCHORED_BORDER_PRICE = 5.0
_CONTRAST_DISCOUNT = 1.5
_VOTE_DISCOUNT = 1.0
_FLAT_TOLL = 0.1
# Shadows change lightness within an object; hue changes at its outline.
_CHROMA_WEIGHT = 2.0
_FAINTEST_STEP = 1e-3

_RELEARNINGS = 2
_LOOKALIKES = 20
_PLACE_WEIGHT = 0.2

_BLUR_RADIUS = 0.02
"""As a share of the image's side."""
_BLUR_TOLERANCE = 0.5
_VOTE_SHARE = 0.25
"""Below a half, so that the votes settle outlines and show doubt, but cannot overrule the cut."""


class Scene:
    """One photo, with all that does not depend on its strokes worked out once."""

    def __init__(self, plane: NDArray[np.float32], colour: bool) -> None:
        """`plane` is (H, W, C), mostly within 0..1, and RGB if `colour`."""
        channels = split_channels(plane, colour)
        self.features = describe(channels)
        guide = make_guide(channels)
        self._graph = graph = Superpixels.of(guide)
        if colour:
            guide[1:] *= _CHROMA_WEIGHT
        side = float(np.sqrt(graph.owners.size))
        self._blur = EdgeAwareBlur(guide, _BLUR_RADIUS * side, _BLUR_TOLERANCE)

        colours = graph.means(guide)
        steps = graph.steps(colours)
        self._contrasts = steps / max(float(steps.sum()) / max(len(steps), 1), _FAINTEST_STEP)
        # Squared, so that one sharp edge outweighs a long stretch of texture or shading.
        self._tolls = self._contrasts**2 + np.float32(_FLAT_TOLL)

        places = graph.means(np.indices(graph.owners.shape, np.float32)) / side
        textures = graph.means(make_guide(roughness(self.features)))
        looks = np.concatenate([colours, textures, _PLACE_WEIGHT * places]).T
        ranks = np.arange(min(_LOOKALIKES + 1, len(graph))) + 1
        self._lookalikes = np.asarray(KDTree(looks).query(looks, ranks)[1], np.int32)

    @property
    def nbytes(self) -> int:
        """The memory held."""
        return sum(int(part.nbytes) for part in vars(self).values())

    def refine(self, votes: Planes, strokes: NDArray[np.uint8]) -> Planes:
        """Turn (K, H, W) votes into probabilities. `strokes` is 0 for none, k + 1 for votes[k]."""
        owners = self._graph.owners
        stroked = np.nonzero(strokes)
        stroked_classes = strokes[stroked] - 1
        seeds = np.zeros((len(votes), len(self._graph)), bool)
        seeds[stroked_classes, owners[stroked]] = True
        labels = self._label(self._graph.means(votes), seeds)

        probabilities = np.multiply(votes, _VOTE_SHARE, dtype=np.float32, order="C")
        for label, plane in enumerate(probabilities):
            plane += np.float32(1 - _VOTE_SHARE) * (labels == label)[owners]
            self._blur.apply(plane)
            plane[stroked] = stroked_classes == label
        return probabilities

    def _label(self, shares: Matrix, seeds: Mask) -> Indices:
        """Give each superpixel a class, from its (K, N) shares of the votes and strokes."""
        graph = self._graph
        costs = _GEODESIC_WEIGHT * remoteness(graph, self._tolls, seeds) - np.log(shares + _DOUBT)
        discounts = _CONTRAST_DISCOUNT * self._contrasts + _VOTE_DISCOUNT * graph.steps(shares)
        # Strokes of a single class correct the forest; they do not pick out an object.
        anchored = np.count_nonzero(seeds.any(axis=1)) > 1
        price = _BORDER_PRICE if anchored else _UNANCHORED_BORDER_PRICE
        prices = price * graph.lengths * np.exp(-discounts)
        areas = graph.sizes / graph.sizes.mean()
        ruled_out = seeds.any(axis=0) & ~seeds

        def cut(costs: NDArray[np.floating]) -> Indices:
            totals = np.where(ruled_out, FORBIDDEN, costs * areas).astype(np.float32)
            labels = cheapest_labels(graph, totals, prices.astype(np.float32))
            if not anchored:
                return labels
            return absorb_strays(graph, self._tolls, labels, seeds, self._tethered(labels, seeds))

        labels = cut(costs)
        for _ in range(_RELEARNINGS if seeds.any() else 0):
            labels = cut(costs - np.log(self._resemblance(labels, len(shares)) + _DOUBT))
        return labels

    def _tethered(self, labels: Indices, seeds: Mask) -> Mask:
        """Mark the classes that may only be where they touch their strokes."""
        tethered = np.asarray(seeds.any(axis=1))
        # The class that holds most of the frame is the backdrop, and shows through gaps.
        owners = self._graph.owners
        frame = np.concatenate([owners[0], owners[-1], owners[:, 0], owners[:, -1]])
        tethered[np.bincount(labels[frame]).argmax()] = False
        return tethered

    def _resemblance(self, labels: Indices, classes: int) -> NDArray[np.floating]:
        """Share each superpixel among the classes of its lookalikes, as if all were of one size."""
        count = len(labels)
        theirs = labels[self._lookalikes]
        cells = theirs * count + np.arange(count)[:, None]
        weights = 1 / np.bincount(labels)[theirs]
        tallies = np.bincount(cells.ravel(), weights.ravel(), classes * count).reshape(-1, count)
        return np.asarray(tallies / tallies.sum(axis=0))
