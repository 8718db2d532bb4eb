"""Cutting many rows into k-means cells, and comparing rows only with the cells that are near them.

The centroids are themselves grouped, so finding a row's cells costs about the square root of
their number. All the work is matrix products.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import faiss
import numpy as np
from scipy import sparse

from pathwood_learning.arrays import Indices, Matrix
from pathwood_learning.cores import core_count, in_parallel

TRAINING_ROWS_PER_CELL = 32
_ITERATIONS = 7
_PROBED_GROUPS = 4
_LARGEST_CELL = 8_192
_ROWS_AT_ONCE = 16_384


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
            centres = _means(centroids, _closest(centroids, centres, 1)[1][:, 0])
        groups = _members(_closest(centroids, centres, 1)[1], len(centres))
        return cls(centroids, centres, groups)

    def nearest(self, rows: Matrix, count: int) -> Indices:
        """Each row's nearest cells, the nearest first, and -1 where too few were near."""

        def find(start: int) -> Indices:
            some = rows[start : start + _ROWS_AT_ONCE]
            probed = _closest(some, self.group_centres, _PROBED_GROUPS)[1]
            return _search(some, probed, self.centroids, self.groups, count)[1]

        return np.concatenate(list(in_parallel(find, range(0, len(rows), _ROWS_AT_ONCE))))


def near_rows(rows: Matrix, count: int, probes: int) -> tuple[Matrix, Indices]:
    """The squared distances and positions of each row's nearest, itself included, or else -1."""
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
    found = in_parallel(lambda part: _search(rows[part], probed[part], rows, members, count), parts)
    distances, positions = zip(*found, strict=True)
    return np.concatenate(distances), np.concatenate(positions)


def _search(
    queries: Matrix, probed: Indices, rows: Matrix, members: Sequence[Indices], count: int
) -> tuple[Matrix, Indices]:
    """Compare each query with the members of the cells that it probes."""
    best = faiss.ResultHeap(len(queries), count)
    for own, visitors in zip(members, _members(probed, len(members)), strict=True):
        if len(own) and len(visitors):
            distances, found = _closest(queries[visitors], rows[own], count)
            best.add_result_subset(visitors, distances, own[found])
    best.finalize()
    return best.D, best.I.astype(np.intp, copy=False)


def _closest(queries: Matrix, rows: Matrix, count: int) -> tuple[Matrix, Indices]:
    # The callers are already spread over the cores. This holds for the calling thread alone.
    faiss.omp_set_num_threads(1)
    distances, found = faiss.knn(queries, rows, min(count, len(rows)))
    return distances, found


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
