"""The array types that every algorithm speaks, and the few ways to make them that they share."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Matrix: TypeAlias = NDArray[np.float32]
Vector: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
SparseMatrix: TypeAlias = sparse.csr_array[np.float32, tuple[int, int]]


def unit(rows: NDArray[np.floating]) -> Matrix:
    """Scale along the last axis to length 1. Zero rows stay zero."""
    # Squares of very large or very small float32 values would overflow or vanish.
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows, dtype=np.float64))[..., None]
    scaled = np.zeros(rows.shape, np.float32)
    np.divide(rows, lengths, out=scaled, where=lengths > 0, casting="unsafe")
    return scaled


def indicator_rows(lists: Sequence[Sequence[int]], width: int) -> SparseMatrix:
    """A row for each list, with a 1 in each column that it names."""
    columns = np.array([column for own in lists for column in sorted(own)], np.int32)
    offsets = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    return sparse.csr_array(
        (np.ones(len(columns), np.float32), columns, offsets), shape=(len(lists), width)
    )
