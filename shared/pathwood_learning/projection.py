"""Linear maps from wide descriptors to short unit vectors, fitted without labels."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from pathwood_learning.arrays import Matrix, SparseMatrix, Vector, unit

WIDTH = 128
_TAG_WIDTH = 256
# The mean of a few rows is mostly those rows; subtracting all of it would undo their likeness.
_CENTRING_PRIOR = 50


@dataclass(frozen=True)
class Projection:
    """Subtract a centre, multiply by axes, and scale to unit length."""

    axes: Matrix
    """(input width, at most `WIDTH`)"""
    offset: Vector
    """The centre, already multiplied by the axes."""

    def __call__(self, rows: Matrix) -> Matrix:
        """Project rows. A zero row stands for a missing descriptor, and stays zero."""
        return unit(rows @ self.axes - rows.any(axis=1, keepdims=True) * self.offset)


def principal_axes(rows: Matrix, whitening: float) -> Projection:
    """Fit PCA, dividing each axis by its variance to the power `whitening` (0.5 is full)."""
    centre = _centre(rows)
    width = min(WIDTH, rows.shape[1])
    # Faint random rows complete the axes of a tiny collection, so later items are not flattened.
    filler = 1e-3 * unit(np.random.default_rng(0).normal(size=(width, rows.shape[1])))
    _, spread, axes = randomized_svd(
        np.vstack([rows - centre, filler]), width, n_iter=4, random_state=0
    )
    variance = spread**2 / np.mean(spread**2)
    scaled = axes.T * (variance + 0.1 + width / len(rows)) ** -whitening
    return Projection(scaled, centre @ scaled)


def slow_axes(rows: Matrix, walk: SparseMatrix) -> Projection:
    """Find the axes that vary most over all rows and least between neighbours.

    This is discriminant analysis with neighbourhoods in place of classes: it keeps what several
    descriptors agree on. `walk` holds each row's weights on its neighbours, adding up to 1 or 0.
    """
    count, width = rows.shape
    centre = _centre(rows)
    centred = rows - centre
    edges = (walk + walk.T) / 2
    differences = edges.sum(axis=1)[:, None] * centred - edges @ centred
    local = (centred.T @ differences).astype(np.float64)
    total = (centred.T @ centred).astype(np.float64)
    # With few rows the ridge takes over, and the answer tends to plain PCA.
    ridge = (0.3 + 2 * width / count) * np.trace(local) / width + 1e-4 * count / width
    _, axes = linalg.eigh(total, local + ridge * np.eye(width))
    scaled = axes[:, ::-1][:, :WIDTH].astype(np.float32)
    return Projection(scaled, centre @ scaled)


def tag_axes(tags: SparseMatrix) -> Matrix:
    """Fit (tags, width) axes on which items with tags in common lie close.

    Rare tags weigh more. A tag on one item, or on all, likens no items to each other and weighs 0.
    """
    count = tags.shape[0]
    carriers = (tags > 0).sum(axis=0)
    telling = np.flatnonzero((carriers > 1) & (carriers < count))
    width = min(_TAG_WIDTH, len(telling), count)
    axes = np.zeros((tags.shape[1], width), np.float32)
    if width:
        rarity = np.log(count / carriers[telling]) ** 0.25
        weighted = normalize(tags[:, telling] @ sparse.diags_array(rarity))
        axes[telling] = (
            rarity[:, None] * randomized_svd(weighted, width, n_iter=2, random_state=0)[2].T
        )
    return axes


def _centre(rows: Matrix) -> Vector:
    centre: Vector = rows.sum(axis=0) / np.float32(len(rows) + _CENTRING_PRIOR)
    return centre
