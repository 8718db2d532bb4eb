"""Visual words: the nodes through which images of a like colour, shape or meaning meet.

A family's codebook is a set of anchor images, and an image uses the few that are nearest to it.
Nothing is trained, and any row can be described without touching the others.
"""

import numpy as np
from scipy import sparse

from pathwood_learning.arrays import Matrix, SparseMatrix
from pathwood_learning.graph import nearest_among

WORDS_PER_IMAGE = 8
_SHARPNESS = 3.0


def describe(rows: Matrix, anchors: Matrix) -> SparseMatrix:
    """(rows, anchors) word weights. They add up to 1, or to 0 for a row that lacks the family."""
    words, similarities = nearest_among(rows, anchors, WORDS_PER_IMAGE)
    distances = np.maximum(1 - similarities, 0)
    # Measuring against the row's last word suits histograms and embeddings alike.
    weights = np.exp(-_SHARPNESS * distances / (distances[:, -1:] + 1e-6)) * (similarities > 0)
    weights /= weights.sum(axis=1, keepdims=True) + 1e-12
    starts = np.arange(len(rows) + 1) * words.shape[1]
    return sparse.csr_array(
        (weights.ravel(), words.ravel(), starts), shape=(len(rows), len(anchors))
    )
