"""Cutting many rows into k-means cells, and comparing rows only with the cells that are near them.

The centroids are themselves grouped, so finding a row's cells costs about the square root of
their number. All the work is matrix products.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_learning.cores import core_count, in_parallel
from pathwood_learning.leaders import Leaders

TRAINING_ROWS_PER_CELL = 32
_ITERATIONS = 7
_PROBED_GROUPS = 4
_LARGEST_CELL = 8_192
_ROWS_AT_ONCE = 8_192
_PRODUCTS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Cells:
    centroids: Matrix
    group_centres: Matrix
    groups: Sequence[Indices]
    """The centroids in each group."""

    @classmethod
    def fit(cls, sample: Matrix, count: int) -> Self:
        """Lloyd's iterations from seeded rows. Cells that end up empty are dropped."""
        centroids = sample[np.random.default_rng(0).permutation(len(sample))[:count]]
        for _ in range(_ITERATIONS):
            centroids = _means(sample, cls.around(centroids).nearest(sample, 1)[:, 0])
        return cls.around(centroids)

    @classmethod
    def around(cls, centroids: Matrix) -> Self:
        centres = centroids[:: int(np.sqrt(len(centroids)))]
        for _ in range(_ITERATIONS):
            centres = _means(centroids, _closest(centroids, centres, 1)[:, 0])
        groups = _members(_closest(centroids, centres, 1), len(centres))
        return cls(centroids, centres, groups)

    def nearest(self, rows: Matrix, count: int) -> Indices:
        """Each row's nearest cells, the nearest first, and -1 where too few were near."""

        def find(start: int) -> Indices:
            some = rows[start : start + _ROWS_AT_ONCE]
            probed = _closest(some, self.group_centres, _PROBED_GROUPS)
            return _search(some, probed, self.centroids, self.groups, count).rows

        return np.concatenate(list(in_parallel(find, range(0, len(rows), _ROWS_AT_ONCE))))


def near_rows(rows: Matrix, count: int, probes: int) -> tuple[Matrix, Indices]:
    """The cosines and positions of each unit row's nearest, itself included, or else -1."""
    cell_count = int(4 * np.sqrt(len(rows)))
    step = max(1, len(rows) // (cell_count * TRAINING_ROWS_PER_CELL))
    cells = Cells.fit(rows[::step], cell_count)
    probed = cells.nearest(rows, probes)
    # Only a mass of copies makes a cell this large, and any of them will do.
    members = [
        each[:: len(each) // _LARGEST_CELL + 1]
        for each in _members(probed[:, :1], len(cells.centroids))
    ]
    step = -(-len(rows) // core_count())
    parts = [slice(start, start + step) for start in range(0, len(rows), step)]
    found = list(
        in_parallel(lambda part: _search(rows[part], probed[part], rows, members, count), parts)
    )
    cosines = np.concatenate([each.scores for each in found]) + np.float32(0.5)
    return cosines, np.concatenate([each.rows for each in found])


def _search(
    queries: Matrix, probed: Indices, rows: Matrix, members: Sequence[Indices], count: int
) -> Leaders:
    """Compare each query with the members of the cells that it probes."""
    best = Leaders(len(queries), count)
    for own, visitors in zip(members, _members(probed, len(members)), strict=True):
        if not len(own) or not len(visitors):
            continue
        near = rows[own]
        penalties, step = (
            _half_squares(near),
            _PRODUCTS_AT_ONCE // max(len(own), near.shape[1]) + 64,
        )
        for start in range(0, len(visitors), step):
            some = visitors[start : start + step]
            best.offer(some, own, queries[some] @ near.T, penalties)
    return best


def _closest(queries: Matrix, rows: Matrix, count: int) -> Indices:
    best = Leaders(len(queries), count)
    best.offer(np.arange(len(queries)), np.arange(len(rows)), queries @ rows.T, _half_squares(rows))
    return best.rows


def _half_squares(rows: Matrix) -> Vector:
    """The nearest row is the one whose product with a query, less this, is the highest."""
    halves: Vector = np.einsum("ij,ij->i", rows, rows) / np.float32(2)
    return halves


def _members(cells: Indices, count: int) -> list[Indices]:
    """Invert (rows, cells of each row) into the rows of each cell."""
    ends = np.bincount(cells.ravel() + 1, minlength=count + 1).cumsum()
    order = np.argsort(cells.astype(np.min_scalar_type(-count - 1)), axis=None, kind="stable")
    return np.split(order // cells.shape[1], ends[:-1])[1:]


def _means(rows: Matrix, cells: Indices) -> Matrix:
    _, cells, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    shares = (1 / sizes[cells]).astype(np.float32)
    means: Matrix = sparse.csr_array((shares, (cells, np.arange(len(rows))))) @ rows
    return means
