"""Tags from an image's embedding: a ridge regression, and the tags' own names.

The regression is on the embedding and on its nearness to landmarks, which are training images.
That comes close to kernel ridge regression, but nearness is sparse: scoring an image reads the
coefficients of a hundred landmarks, where a Gaussian kernel would read those of thousands.
"""

import numpy as np
from scipy import linalg, sparse

from pathwood_learning.arrays import Indices, Matrix, unit
from pathwood_learning.tag_metrics import row_batches
from pathwood_services.tags.experts import Landmarks, Names, Pixels
from pathwood_services.tags.lessons import Lessons, Report
from pathwood_services.tags.ridge import cholesky

_LANDMARKS = 5120
_NEIGHBOURS = 128
_WIDTH = 192
_MOST_IMAGES = 100_000
_MOST_TAGS = 4096
_LINEAR_WEIGHT = 1.4
# A ridge shrinks a tag more the rarer it is. This power of its count gives some of that back.
_RARITY = 0.1


class PixelRegression:
    """Builds the normal equations once, and then solves them for any ridge."""

    def __init__(self, lessons: Lessons, embeddings: Matrix, report: Report) -> None:
        pictured = np.flatnonzero(np.any(embeddings, axis=1)[lessons.rows])[:_MOST_IMAGES]
        self._images = embeddings[lessons.rows[pictured]]
        self.landmarks = _place_landmarks(self._images[:_LANDMARKS])
        # Encoders differ in how far apart they put images, so the spread is the unit of length.
        spread = float(np.linalg.norm(self._images[:_LANDMARKS].std(axis=0)))
        self._gain = np.float32(_LINEAR_WEIGHT / max(spread, 0.01))
        self._columns = lessons.commonest(_MOST_TAGS)
        carriers = lessons.carriers[self._columns]
        self._boosts = (carriers.max() / carriers) ** _RARITY
        targets = (lessons.given[pictured] - lessons.rejected[pictured].sign())[:, self._columns]

        count = len(self.landmarks.directions)
        width = count + embeddings.shape[1] + 1
        self._gram = np.zeros((width, width), np.float32)
        self._moments = np.zeros((width, len(self._columns)), np.float32)
        for rows in row_batches(np.arange(len(pictured)), width // 8):
            report(rows[0] / len(pictured))
            features = self._features(rows)
            near = sparse.csr_array(features[:, :count])
            self._gram[:count, :count] += (near.T @ near).toarray()
            self._gram[:count, count:] += near.T @ features[:, count:]
            self._gram[count:, count:] += features[:, count:].T @ features[:, count:]
            self._moments += (targets[rows].T @ features).T
        self._gram[count:, :count] = self._gram[:count, count:].T

    def solve(self, ridge: float) -> Pixels:
        """The regression, for images that it did not learn from."""
        return self._pixels(cholesky(self._gram, ridge))

    def solve_with_leverages(self, ridge: float, report: Report) -> Pixels:
        """The regression, for its own images too."""
        factor = cholesky(self._gram, ridge)
        pixels = self._pixels(factor)
        for rows in row_batches(np.arange(len(pixels.local)), len(factor) // 2):
            report(rows[0] / len(pixels.local))
            whitened = linalg.solve_triangular(
                factor, self._features(rows).T, trans="T", check_finite=False
            )
            pixels.leverages[rows] = np.minimum((whitened**2).sum(axis=0), 0.95)
        return pixels

    def _features(self, rows: Indices) -> Matrix:
        centred, nearness = self.landmarks.features(self._images[rows])
        return np.hstack([nearness, self._gain * centred, np.ones((len(rows), 1), np.float32)])

    def _pixels(self, factor: Matrix) -> Pixels:
        plain = linalg.cho_solve((factor, False), self._moments, check_finite=False)
        solved = np.ascontiguousarray(plain * self._boosts, np.float32)
        count = len(self.landmarks.directions)
        leverages = np.zeros(count, np.float32)
        return Pixels(
            self._columns, solved[-1], self._gain * solved[count:-1], solved[:count], leverages
        )


def standardised_names(name_vectors: Matrix, embeddings: Matrix) -> Names:
    """Put cosines between names and these images on a scale that does not depend on the encoder."""
    centre = embeddings.mean(axis=0)
    usual = name_vectors @ centre
    spread = max(float(np.std((embeddings - centre) @ name_vectors[:1024].T)), 0.01)
    # A name that suits every image is partly a quirk of the encoder, and partly a common subject.
    offsets = (usual + usual.mean()) / 2
    return Names(name_vectors / np.float32(spread), offsets / np.float32(spread))


def _place_landmarks(images: Matrix) -> Landmarks:
    centre = images.mean(axis=0)
    centred = images - centre
    dimensions = images.shape[1]
    widest = max(dimensions - _WIDTH, 0), dimensions - 1
    axes = np.ascontiguousarray(linalg.eigh(centred.T @ centred, subset_by_index=widest)[1])
    directions = unit(centred @ axes)
    far_share = 1 - min(_NEIGHBOURS / len(images), 0.25)
    horizon = np.clip(np.quantile(directions[:256] @ directions.T, far_share), 0, 0.95)
    return Landmarks(centre, axes, directions, np.array([horizon], np.float32))
