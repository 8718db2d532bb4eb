"""The trained parts that a completer blends. Each holds arrays only, and scores every tag.

One image is a batch of one, so a single suggestion and a whole collection share their arithmetic.
"""

from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector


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
    weights: Vector

    def scores(self, lists: TagLists) -> Matrix:
        scores: Matrix = _follow_links(*lists, *self)
        return scores

    def contributions(self, known: Indices, columns: Indices) -> Matrix:
        """(known, columns): the part of each column's score that each known tag gives."""
        return self.scores(TagLists(np.arange(len(known) + 1), known)).take(columns, axis=1)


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
        scores: Matrix = pool(*lists, self.inputs, self.floor) @ self.outputs.T
        scores += self.bias
        return scores

    def contributions(self, known: Indices, columns: Indices) -> Matrix:
        """(known, columns): the part of each column's score that each known tag gives."""
        return self.inputs[known] @ self.outputs[columns].T


class Pixels(NamedTuple):
    """Kernel ridge regression from an embedding to tags, through a fixed set of landmarks."""

    landmarks: Matrix
    """(landmarks, dimensions + 1): an embedding and a 1 multiply a row to give a log-kernel."""
    coefficients: Matrix
    """(landmarks, columns)"""
    columns: Indices
    """The tags that are scored."""
    leverage: Vector
    """(1,): how much of its own tags the regression gives back to an image that it learned from."""

    def scores(self, embeddings: Matrix, tags: int) -> Matrix:
        scores = np.zeros((len(embeddings), tags), np.float32)
        scores[:, self.columns] = closeness(embeddings, self.landmarks) @ self.coefficients
        return scores


class Names(NamedTuple):
    """How well each tag's name describes an image, in standard deviations."""

    vectors: Matrix
    offsets: Vector

    def scores(self, embeddings: Matrix) -> Matrix:
        return embeddings @ self.vectors.T - self.offsets


Expert: TypeAlias = Links | Factors | Pixels | Names


def closeness(embeddings: Matrix, landmarks: Matrix) -> Matrix:
    """The (embeddings, landmarks) Gaussian kernel."""
    exponents: Matrix = embeddings @ landmarks[:, :-1].T
    exponents += landmarks[:, -1]
    np.exp(exponents, out=exponents)
    return exponents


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
    starts: Indices,
    columns: Indices,
    link_starts: Indices,
    targets: NDArray[np.int32],
    weights: Vector,
) -> Matrix:
    scores = np.zeros((len(starts) - 1, len(link_starts) - 1), np.float32)
    for row in range(len(scores)):
        for column in columns[starts[row] : starts[row + 1]]:
            for link in range(link_starts[column], link_starts[column + 1]):
                scores[row, targets[link]] += weights[link]
    return scores
