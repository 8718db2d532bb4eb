"""Nearest neighbours by inner product, and the weighted graph that they form.

Small inputs are searched exactly. Large ones are cut into k-means cells, and each row is compared
with the members of its nearest cells, one matrix product for each cell.
"""

import faiss
import numpy as np
from scipy import sparse

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix
from pathwood_learning.cells import near_rows

EXACT_ROWS = 20_000
_PROBED_CELLS = 8
_ONE_WAY_WEIGHT = 0.3


def nearest_among(queries: Matrix, rows: Matrix, k: int) -> tuple[Indices, Matrix]:
    """Find exactly the `k` rows nearest to each query, best first, or all if there are fewer."""
    k = min(k, len(rows))
    if k == 0 or len(queries) == 0:
        return np.empty((len(queries), k), np.intp), np.empty((len(queries), k), np.float32)
    similarities, indices = faiss.knn(queries, rows, k, faiss.METRIC_INNER_PRODUCT)
    return indices.astype(np.intp, copy=False), similarities


def nearest_neighbours(vectors: Matrix, k: int) -> tuple[Indices, Matrix]:
    """Find each row's `k` nearest other rows, best first, and its similarities to them.

    Both arrays are (rows, min(k, rows − 1)). The answer is exact up to `EXACT_ROWS` rows.
    """
    count = len(vectors)
    k = min(k, max(count - 1, 0))
    if count <= EXACT_ROWS:
        indices, similarities = nearest_among(vectors, vectors, k + 1)
    else:
        indices, similarities = _search_cells(vectors, k + 1)
    # Among copies a row need not come first in its own list, or be in it at all.
    dropped = indices == np.arange(count)[:, None]
    dropped[~dropped.any(axis=1), -1:] = True
    return indices[~dropped].reshape(count, k), similarities[~dropped].reshape(count, k)


def neighbour_graph(vectors: Matrix, k: int = 12) -> SparseMatrix:
    """Join each unit row to its `k` nearest, in a symmetric graph with weights up to 1.

    Each distance is measured against the reach of both ends' neighbourhoods, so dense and sparse
    regions are joined equally well. An edge that only one end chose counts for less.
    """
    count = len(vectors)
    indices, similarities = nearest_neighbours(vectors, k)
    distances = np.maximum(1 - similarities, 0)
    reach = np.sqrt(distances.max(axis=1, initial=0) + 1e-6)
    # The cap keeps an outlier joined to a tight cluster, where the weight would round to 0.
    weights: Matrix = np.exp(-np.minimum(distances / (reach[:, None] * reach[indices]), 20))
    starts = np.arange(count + 1, dtype=np.int32) * indices.shape[1]
    chosen = sparse.csr_array(
        (weights.ravel(), indices.ravel().astype(np.int32), starts), shape=(count, count)
    )
    either, both = chosen.maximum(chosen.T), chosen.minimum(chosen.T)
    graph: SparseMatrix = _ONE_WAY_WEIGHT * either + (1 - _ONE_WAY_WEIGHT) * both
    return graph


def _search_cells(vectors: Matrix, k: int) -> tuple[Indices, Matrix]:
    similarities, indices = near_rows(vectors, k, _PROBED_CELLS)
    short = np.flatnonzero(indices[:, -1] < 0)
    indices[short], similarities[short] = nearest_among(vectors[short], vectors, k)
    return indices, similarities
