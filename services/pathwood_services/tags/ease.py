"""EASE (Steck, 2019): ridge regression of each tag on all the others, in closed form.

The inverse costs the cube of the vocabulary, so it covers the commonest tags. A pair with a rarer
tag gets the weight that it would have if known tags were uncorrelated: its count over the known
tag's count plus the ridge. Only a tag's strongest links are kept, so memory grows linearly.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import linalg, sparse

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector
from pathwood_services.tags.experts import Links
from pathwood_services.tags.lessons import Lessons, Report, part
from pathwood_services.tags.ridge import cholesky

SOLVED_TAGS = 4096
_LINKS = 512
_RARE_LINKS = 64
_PAIRS_A_STEP = 1 << 25


class Cooccurrence:
    """Counts pairs of tags once, and then solves for any ridge."""

    def __init__(self, lessons: Lessons, report: Report) -> None:
        self._carriers = lessons.carriers
        self._solved = lessons.commonest(SOLVED_TAGS)
        self._gram, self._shortfall = _solved_pairs(lessons, self._solved, part(report, 0, 0.5))
        rare = np.setdiff1d(np.flatnonzero(self._carriers), self._solved)
        self._rare_pairs = _rare_pairs(lessons, rare, part(report, 0.5, 1))

    def solve(self, ridge: float) -> Links:
        upper = linalg.lapack.spotri(cholesky(self._gram, ridge), overwrite_c=True)[0]
        inverse = upper + np.triu(upper, 1).T
        # The targets are the inputs less the shortfall, and no tag may predict itself.
        lost = inverse @ self._shortfall if self._shortfall.any() else self._shortfall
        weights = inverse * ((lost.diagonal() - 1) / inverse.diagonal())
        weights -= lost
        np.fill_diagonal(weights, 0)

        kept = min(_LINKS, len(weights))
        strongest = np.argpartition(-np.abs(weights), kept - 1, axis=1)[:, :kept]
        values = np.take_along_axis(weights, strongest, axis=1).ravel()
        pairs = np.repeat(self._solved, kept), self._solved[strongest.ravel()]
        links = sparse.csr_array((values, pairs), shape=self._rare_pairs.shape)
        links += sparse.diags_array(1 / (self._carriers + ridge)) @ self._rare_pairs
        links.sort_indices()
        return Links(
            links.indptr.astype(np.intp),
            links.indices.astype(np.int32),
            links.data.astype(np.float32),
        )


def _solved_pairs(
    lessons: Lessons, solved: Indices, report: Report
) -> tuple[NDArray[np.int32], Matrix]:
    """Count pairs, and sum how far doubt and rejections put each pair's target below its count."""
    gram = np.zeros((len(solved), len(solved)), np.int32)
    shortfall = np.zeros(gram.shape, np.float32)
    for rows in _steps(np.diff(lessons.given.indptr).astype(np.int64) ** 2, report):
        given = lessons.given[rows][:, solved]
        _count_pairs(given.indptr, given.indices, gram)
        carried = given.sign()
        lacking = carried - given + lessons.rejected[rows][:, solved].sign()
        if lacking.nnz:
            shortfall += (carried.T @ lacking).toarray()
    return gram, shortfall


def _rare_pairs(lessons: Lessons, rare: Indices, report: Report) -> SparseMatrix:
    """A symmetric (tags, tags) matrix that counts each rare tag's most typical companions."""
    given, tags = lessons.given, lessons.given.shape[1]
    images_of = given[:, rare].T.tocsr().sign()
    found = [np.empty((3, 0), np.intp)]
    for span in _steps(images_of @ np.diff(given.indptr) * 8, report):
        images = np.unique(images_of[span].indices)
        counts = (images_of[span][:, images] @ given[images].sign()).tocoo()
        tag, other = rare[span][counts.row], counts.col
        strength = np.where(tag == other, 0, counts.data / lessons.carriers[other] ** 0.25)
        order = np.lexsort((-strength, tag))
        place = np.arange(len(order)) - np.searchsorted(tag[order], tag[order])
        kept = order[(place < _RARE_LINKS) & (strength[order] > 0)]
        found.append(np.array([tag[kept], other[kept], counts.data[kept]], np.intp))
    heads, tails, together = np.concatenate(found, axis=1)
    pairs = sparse.csr_array((together.astype(np.float32), (heads, tails)), shape=(tags, tags))
    return pairs.maximum(pairs.T)


def _steps(costs: NDArray[np.int64] | Vector, report: Report) -> Iterator[slice]:
    """Cut rows into runs of about equal cost, and report before each."""
    steps = np.cumsum(costs, dtype=np.int64) // _PAIRS_A_STEP
    starts = np.flatnonzero(np.diff(steps, prepend=-1))
    for start, stop in zip(starts, [*starts[1:], len(costs)], strict=False):
        report(start / len(costs))
        yield slice(start, stop)


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _count_pairs(starts: Indices, columns: Indices, gram: NDArray[np.int32]) -> None:
    for row in range(len(starts) - 1):
        carried = columns[starts[row] : starts[row + 1]]
        for left in carried:
            for right in carried:
                gram[left, right] += 1
