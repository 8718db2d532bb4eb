"""Exact vectors: in memory while they are few, and otherwise in a file that is read row by row.

Reading leaves them in the system's cache, where mapping would add them to the process's memory.
"""

import tempfile
from pathlib import Path
from typing import IO

import numpy as np
from numba import njit, types
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_services.index.columns.growing import Growing

_BLOCK_BYTES = 16 << 20
_CACHED_ROWS = 128
_pread = types.ExternalFunction(
    "pread", types.intp(types.intc, types.uintp, types.uintp, types.int64)
)


class Vectors:
    """Rows are only appended, by one thread, while any others read."""

    def __init__(self, width: int, rows_in_memory: int, folder: Path) -> None:
        self.width, self._rows_in_memory, self._folder = width, rows_in_memory, folder
        self._digests = Growing.empty(np.uint32)
        self._store: Growing[np.float32] | IO[bytes] = Growing.empty(np.float32, width)

    def __len__(self) -> int:
        return len(self.digests)

    @property
    def digests(self) -> NDArray[np.uint32]:
        """Equal for equal rows, so that most others are told apart without being read."""
        return self._digests.rows

    def __getitem__(self, rows: Indices) -> Matrix:
        if isinstance(store := self._store, Growing):
            return store.rows[rows]
        taken = np.empty((len(rows), self.width), np.float32)
        _read_rows(store.fileno(), rows.astype(np.intp, copy=False), taken)
        return taken

    def products(self, rows: Indices, query: Vector) -> Vector:
        """`self[rows] @ query`, summed the same way for each row, so that equal rows tie."""
        if isinstance(store := self._store, Growing):
            return inner_products(store.rows, rows, query)
        products: Vector = _read_products(
            store.fileno(), rows, query.astype(np.float32, copy=False)
        )
        return products

    def extend(self, rows: Matrix) -> None:
        if isinstance(store := self._store, Growing):
            store.extend(rows)
            if len(store.rows) > self._rows_in_memory:
                # It has no name, so it goes with the process, however that ends.
                file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                _write(file, store.rows)
                self._store = file
        else:
            _write(store, rows)
        words = np.ascontiguousarray(rows, np.float32).view(np.uint32)
        self._digests.extend(words.sum(axis=1, dtype=np.uint32))

    def save(self, file: IO[bytes], count: int) -> None:
        for start in range(0, count, self._block_rows):
            _write(file, self[np.arange(start, min(start + self._block_rows, count))])

    def load(self, file: IO[bytes]) -> None:
        """Append the rows that `save` wrote."""
        while data := file.read(self._block_rows * self.width * 4):
            self.extend(np.frombuffer(data, np.float32).reshape(-1, self.width))

    @property
    def _block_rows(self) -> int:
        return _BLOCK_BYTES // (4 * self.width)


def inner_products(vectors: Matrix, rows: Indices, query: Vector) -> Vector:
    """`vectors[rows] @ query` without the copy. Unlike in BLAS, equal rows always tie."""
    products: Vector = _products(
        np.ascontiguousarray(vectors, np.float32),
        np.ascontiguousarray(rows, np.intp),
        np.ascontiguousarray(query, np.float32),
    )
    return products


def _write(file: IO[bytes], rows: Matrix) -> None:
    file.write(np.ascontiguousarray(rows, np.float32).reshape(-1).view(np.uint8).data)
    file.flush()


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def _products(vectors: Matrix, rows: Indices, query: Vector) -> Vector:
    products = np.empty(len(rows), np.float32)
    for at, row in enumerate(rows):
        total = np.float32(0)
        for column in range(len(query)):
            total += vectors[row, column] * query[column]
        products[at] = total
    return products


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _read_rows(descriptor: int, rows: Indices, taken: Matrix) -> None:
    """One system call for each run of consecutive rows, without the GIL."""
    size, start = 4 * taken.shape[1], 0
    for stop in range(1, len(rows) + 1):
        if stop == len(rows) or rows[stop] != rows[stop - 1] + 1 or (stop - start) * size > 1 << 24:
            wanted, address = (stop - start) * size, taken.ctypes.data + np.uintp(start * size)
            if _pread(np.intc(descriptor), address, np.uintp(wanted), rows[start] * size) != wanted:
                raise OSError("could not read the index's vectors")
            start = stop


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _read_products(descriptor: int, rows: Indices, query: Vector) -> Vector:
    products = np.empty(len(rows), np.float32)
    taken = np.empty((min(len(rows), _CACHED_ROWS), len(query)), np.float32)
    for start in range(0, len(rows), _CACHED_ROWS):
        some = rows[start : start + _CACHED_ROWS]
        _read_rows(descriptor, some, taken)
        products[start : start + len(some)] = _products(taken, np.arange(len(some)), query.copy())
    return products
