"""Arrays that may be larger than memory."""

import errno
import itertools
import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import EllipsisType, NoneType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pathwood.errors import ResourceExhausted
from pathwood_runtime.scratch import DISK_FULL

SLAB_BYTES = 32 << 20

Box = tuple[slice, ...]


class DiskArray:
    """A `.npy` file that is indexed like an array.

    It is mapped anew for each access, and for each slab that a slice crosses, since pages that
    stay mapped count as resident memory.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        mapped = np.lib.format.open_memmap(path, "r")
        self.shape: tuple[int, ...] = mapped.shape
        self.dtype: np.dtype[Any] = mapped.dtype
        self._offset: int = mapped.offset
        self._order: Any = "C" if mapped.flags.c_contiguous else "F"

    @classmethod
    def create(cls, path: Path, shape: tuple[int, ...], dtype: DTypeLike) -> Self:
        """Full of zeros. Raises `ResourceExhausted` if the disk has no room for it."""
        with whole_or_absent(path):
            np.lib.format.open_memmap(path, "w+", dtype, shape)
            if sys.platform == "linux":
                # Writing to a mapped hole on a full disk would kill the process with SIGBUS.
                with path.open("r+b") as file:
                    os.posix_fallocate(file.fileno(), 0, path.stat().st_size)
        return cls(path)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        view = self._map("r")[index]
        if not _is_basic(index) or not _spans_slabs(view):
            return np.array(view)
        values: NDArray[Any] = np.empty_like(view)
        for slab in slabs(view.shape, view.strides):
            values[slab] = self._map("r")[index][slab]
        return values

    def __setitem__(self, index: Any, values: ArrayLike) -> None:
        mapped = self._map("r+")
        if not _is_basic(index) or not _spans_slabs(view := mapped[index]):
            mapped[index] = values
            return
        spread: Any = np.broadcast_to(values, np.broadcast_shapes(np.shape(values), view.shape))
        for slab in slabs(view.shape, view.strides):
            self._map("r+")[index][slab] = spread[(..., *slab)]

    def _map(self, mode: Any) -> NDArray[Any]:
        return np.asarray(
            np.memmap(self.path, self.dtype, mode, self._offset, self.shape, self._order)
        )


@contextmanager
def whole_or_absent(path: Path) -> Iterator[None]:
    """Remove the file if writing it fails, and report a full disk as `ResourceExhausted`."""
    try:
        yield
    except BaseException as error:
        path.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise ResourceExhausted(DISK_FULL) from error
        raise


def slabs(shape: Sequence[int], strides: Sequence[int]) -> Iterator[Box]:
    """Cut an array into boxes that each span about `SLAB_BYTES` of its storage."""
    return _grid(shape, [max(1, SLAB_BYTES // max(1, abs(stride))) for stride in strides])


def slabs_in_order(shape: Sequence[int], itemsize: int) -> Iterator[Box]:
    """The slabs of a C-ordered array. Each begins where the last one ends."""
    return slabs(shape, [itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


def cubes(shape: Sequence[int], itemsize: int) -> Iterator[Box]:
    """Boxes of at most `SLAB_BYTES` with like sides, which suit any order of axes on disk."""
    sides = list(shape)
    while math.prod(sides) * itemsize > SLAB_BYTES:
        longest = sides.index(max(sides))
        sides[longest] = math.ceil(sides[longest] / 2)
    return _grid(shape, sides)


def _grid(shape: Sequence[int], steps: Sequence[int]) -> Iterator[Box]:
    cuts = (
        [slice(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(shape, steps, strict=True)
    )
    return itertools.product(*cuts)


def _is_basic(index: Any) -> bool:
    """Whether NumPy answers this index with a view."""
    parts = index if isinstance(index, tuple) else (index,)
    return all(type(part) in (slice, int, EllipsisType, NoneType) for part in parts)


def _spans_slabs(view: NDArray[Any]) -> bool:
    steps = zip(view.shape, view.strides, strict=True)
    return sum((length - 1) * abs(stride) for length, stride in steps) > SLAB_BYTES
