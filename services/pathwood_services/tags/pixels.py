"""Tags from an image's embedding: kernel ridge regression, and the tags' own names.

A small collection is solved exactly. In a larger one, some images serve as landmarks for the rest
(Nyström's method), and their number falls as the images grow, to hold the work fixed.
"""

import math

import numpy as np
from scipy import linalg

from pathwood_learning.arrays import Matrix
from pathwood_learning.tag_metrics import row_batches
from pathwood_services.tags.experts import Names, Pixels, closeness
from pathwood_services.tags.lessons import Lessons, Report

EXACT_IMAGES = 5120
_LANDMARKS = 4096
_MOST_IMAGES = 100_000
_MOST_TAGS = 4096
_PRODUCTS = 4e11
_SHARPNESS = 2.5


class KernelRidge:
    """Builds the normal equations once, and then solves them for any ridge."""

    def __init__(self, lessons: Lessons, embeddings: Matrix, report: Report) -> None:
        pictured = np.flatnonzero(embeddings.any(axis=1)[lessons.rows])[:_MOST_IMAGES]
        images = embeddings[lessons.rows[pictured]]
        self._images = len(images)
        self._columns = lessons.commonest(_MOST_TAGS)
        targets = (lessons.given[pictured] - lessons.rejected[pictured].sign())[:, self._columns]

        exact = len(images) <= EXACT_IMAGES
        count = len(images) if exact else min(_LANDMARKS, int(math.sqrt(_PRODUCTS / len(images))))
        # Encoders differ in how far apart they put images, so distance is in units of its mean.
        sharpness = _SHARPNESS / max(1 - np.sum(images.mean(axis=0) ** 2), 1e-3)
        self._landmarks = np.float32(sharpness) * np.insert(images[:count], images.shape[1], -1, 1)
        among = closeness(images[:count], self._landmarks)
        if exact:
            self._system, self._targets, self._penalty = among, targets.toarray(), None
            return
        self._penalty = among
        self._system = np.zeros((count, count))
        self._targets = np.zeros((count, len(self._columns)), np.float32)
        for rows in row_batches(np.arange(len(images)), count // 4):
            report(rows[0] / len(images))
            features = closeness(images[rows], self._landmarks)
            self._system += features.T @ features
            self._targets += features.T @ targets[rows]

    def solve(self, ridge: float) -> Pixels:
        count = len(self._system)
        if self._penalty is None:
            system = self._system.copy()
            system[np.diag_indices(count)] += max(ridge, 1e-5 * count)
        else:
            system = self._system + ridge * self._penalty
            system[np.diag_indices(count)] += 1e-6 * np.trace(system)
        factor = linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
        coefficients = linalg.cho_solve(factor, self._targets, check_finite=False)
        # The mean diagonal of the hat matrix, from a sample of its columns.
        sample = linalg.cho_solve(factor, self._system[:, :64], check_finite=False)
        leverage = sample.diagonal().mean() * count / self._images
        return Pixels(
            self._landmarks,
            np.ascontiguousarray(coefficients, np.float32),
            self._columns,
            np.array([np.clip(leverage, 0, 0.9)], np.float32),
        )


def standardised_names(name_vectors: Matrix, embeddings: Matrix) -> Names:
    """Put cosines between names and these images on a scale that does not depend on the encoder."""
    centre = embeddings.mean(axis=0)
    usual = name_vectors @ centre
    spread = max(float(np.std((embeddings - centre) @ name_vectors[:1024].T)), 1e-3)
    # A name that suits every image is partly a quirk of the encoder, and partly a common subject.
    offsets = (usual + usual.mean()) / 2
    return Names(name_vectors / np.float32(spread), offsets / np.float32(spread))
