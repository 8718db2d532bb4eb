"""Exact search over chosen rows, so that any filter keeps full recall."""

from collections.abc import Callable

import faiss
import numpy as np

from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_learning.ordering import best_first

_BLOCK = 512
# A vector's cosine to itself can fall this far short of 1 in 32-bit floats.
_ROUNDING = 1e-5


def inner_products(vectors: Matrix, rows: Indices, query: Vector) -> Vector:
    """`vectors[rows] @ query`, without the copy.

    Unlike BLAS, FAISS sums each row the same way wherever it lies, so equal rows tie exactly.
    """
    products = np.empty(len(rows), np.float32)
    arrays = [
        products,
        np.ascontiguousarray(query, np.float32),
        np.ascontiguousarray(vectors, np.float32),
        np.ascontiguousarray(rows, np.int64),
    ]
    faiss.fvec_inner_products_by_idx(*map(faiss.swig_ptr, arrays), len(query), 1, len(rows))
    return products


def best_distinct(
    scores: Vector,
    count: int,
    name_at: Callable[[int], str],
    vectors_at: Callable[[Indices], Matrix],
    shown: Matrix,
    cosine: float,
) -> Indices:
    """Like `best_first`, passing over whatever is within `cosine` of `shown` or a better choice."""
    chosen: list[int] = []
    looked_at, reach = 0, count + _BLOCK
    while len(chosen) < count and looked_at < len(scores):
        order = best_first(scores, reach, name_at)
        while len(chosen) < count and looked_at < len(order):
            block = order[looked_at : looked_at + _BLOCK]
            vectors = vectors_at(block)
            keep = (vectors @ shown.T).max(axis=1, initial=-1) < cosine - _ROUNDING
            copies = np.triu(vectors @ vectors.T >= cosine - _ROUNDING, 1)
            for original in np.flatnonzero(copies.any(axis=1)):
                if keep[original]:
                    keep &= ~copies[original]
            chosen += block[keep].tolist()
            shown = np.concatenate([shown, vectors[keep]])
            looked_at += len(block)
        reach *= 4
    return np.array(chosen[:count], np.intp)
