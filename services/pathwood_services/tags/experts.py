"""The trained parts that a completer blends. Each holds arrays only, and scores every tag.

One image is a batch of one, so a single suggestion and a whole collection share their arithmetic.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector

_SAME_IMAGE = 0.999


class TagLists(NamedTuple):
    """The layout of a sparse matrix, which costs more to build than one image costs to score."""

    starts: Indices
    columns: Indices

    @classmethod
    def of(cls, tags: SparseMatrix) -> Self:
        return cls(tags.indptr.astype(np.intp), tags.indices.astype(np.intp))


class Links(NamedTuple):
    """A sparse (tags, tags) matrix: what each known tag adds to the score of another."""

    starts: Indices
    targets: NDArray[np.int32]
    """In order, within each known tag."""
    weights: Vector

    def scores(self, lists: TagLists) -> Matrix:
        scores: Matrix = _follow_links(*lists, *self)
        return scores

    def contributions(self, known: Indices, columns: Indices) -> Matrix:
        """(columns, known): the part of each column's score that each known tag gives."""
        parts: Matrix = _look_up_links(known, columns, *self)
        return parts


class Factors(NamedTuple):
    """An image's vector is pooled from those of its known tags, and multiplies each tag's own."""

    inputs: Matrix
    """(tags, factors)"""
    outputs: Matrix
    """(tags, factors)"""
    bias: Vector
    floor: Vector
    """The least value of each factor: 0 makes a rectified network, and −∞ a linear model."""

    def scores(self, lists: TagLists) -> Matrix:
        scores: Matrix = np.dot(pool(*lists, self.inputs, self.floor), self.outputs.T)
        scores += self.bias
        return scores

    def contributions(self, known: Indices, columns: Indices) -> Matrix:
        """(columns, known): the part of each column's score that each known tag gives."""
        parts: Matrix = np.dot(self.outputs.take(columns, 0), self.inputs.take(known, 0).T)
        return parts


class Landmarks(NamedTuple):
    """Places in the space of embeddings. An image is near to a hundred or so, and 0 to the rest."""

    centre: Vector
    axes: Matrix
    """(dimensions, width)"""
    directions: Matrix
    """(landmarks, width), of unit length."""
    horizon: Vector
    """(1,): the cosine at which nearness falls to 0."""

    def features(self, embeddings: Matrix) -> tuple[Matrix, Matrix]:
        """The centred embeddings, and their (images, landmarks) nearness from 0 to 1."""
        centred = embeddings - self.centre
        projected = np.dot(centred, self.axes)
        return centred, _nearness(np.dot(projected, self.directions.T), projected, self.horizon)


class Pixels(NamedTuple):
    """A regression of some tags on the features that `Landmarks` gives."""

    columns: Indices
    intercepts: Vector
    linear: Matrix
    """(dimensions, columns)"""
    local: Matrix
    """(landmarks, columns)"""
    leverages: Vector
    """For each landmark's own image, the share of its prediction that is its own tags."""

    def scores(self, centred: Matrix, nearness: Matrix, tags: int) -> tuple[Matrix, Vector]:
        """Give (images, tags) scores, and how much each image's own tags add to theirs.

        An image that was learned from gets the scores it would have had if it had been left out,
        except for that addition. Without this its missing tags would look less likely than they do
        on a new image.
        """
        predicted = np.dot(centred, self.linear)
        predicted += self.intercepts
        scores, echoes = _add_local(
            predicted, nearness, self.local, self.leverages, self.columns, tags
        )
        return scores, echoes


class Names(NamedTuple):
    """How well each tag's name describes an image, in standard deviations."""

    vectors: Matrix
    offsets: Vector

    def scores(self, embeddings: Matrix) -> Matrix:
        return embeddings @ self.vectors.T - self.offsets


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def pool(starts: Indices, columns: Indices, vectors: Matrix, floor: Vector) -> Matrix:
    """Sum each list's vectors, divide by the root of their number, and raise to `floor`."""
    pooled = np.zeros((len(starts) - 1, vectors.shape[1]), np.float32)
    for row in range(len(pooled)):
        for column in columns[starts[row] : starts[row + 1]]:
            for k in range(vectors.shape[1]):
                pooled[row, k] += vectors[column, k]
        scale = np.float32(max(starts[row + 1] - starts[row], 1) ** -0.5)
        for k in range(vectors.shape[1]):
            pooled[row, k] = max(pooled[row, k] * scale, floor[k])
    return pooled


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _follow_links(
    starts: Indices, columns: Indices, firsts: Indices, targets: NDArray[np.int32], weights: Vector
) -> Matrix:
    scores = np.zeros((len(starts) - 1, len(firsts) - 1), np.float32)
    for row in range(len(scores)):
        for column in columns[starts[row] : starts[row + 1]]:
            for link in range(firsts[column], firsts[column + 1]):
                scores[row, targets[link]] += weights[link]
    return scores


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _look_up_links(
    known: Indices, columns: Indices, firsts: Indices, targets: NDArray[np.int32], weights: Vector
) -> Matrix:
    parts = np.zeros((len(columns), len(known)), np.float32)
    for source, tag in enumerate(known):
        first, end = firsts[tag], firsts[tag + 1]
        for at, column in enumerate(columns):
            link = first + np.searchsorted(targets[first:end], column)
            if link < end and targets[link] == column:
                parts[at, source] = weights[link]
    return parts


@njit(nogil=True, cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def _nearness(products: Matrix, projected: Matrix, horizon: Vector) -> Matrix:
    """Overwrite dot products with the square of their cosine's share of the way to 1."""
    least, zero = horizon[0], np.float32(0)
    for row in range(len(products)):
        scale = np.float32(1 / max(np.sqrt(np.sum(projected[row] ** 2)), 1e-12))
        for at in range(products.shape[1]):
            share = max(products[row, at] * scale - least, zero) / (np.float32(1) - least)
            products[row, at] = share * share
    return products


@njit(nogil=True, cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def _add_local(
    predicted: Matrix,
    nearness: Matrix,
    local: Matrix,
    leverages: Vector,
    columns: Indices,
    tags: int,
) -> tuple[Matrix, Vector]:
    scores = np.zeros((len(predicted), tags), np.float32)
    echoes = np.zeros(len(predicted), np.float32)
    for row in range(len(predicted)):
        for landmark, near in enumerate(nearness[row]):
            if near > 0:
                for at in range(len(columns)):
                    predicted[row, at] += near * local[landmark, at]
                if near > _SAME_IMAGE:
                    echoes[row] = leverages[landmark] / (1 - leverages[landmark])
        for at, column in enumerate(columns):
            scores[row, column] = predicted[row, at] * (1 + echoes[row])
    return scores, echoes
