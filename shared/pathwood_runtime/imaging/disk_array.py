"""Arrays that may be larger than memory."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


class DiskArray:
    """A `.npy` file that is indexed like an array.

    It is mapped anew for each access, since pages that stay mapped count as resident memory.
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
        """Full of zeros."""
        np.lib.format.open_memmap(path, "w+", dtype, shape)
        return cls(path)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        return np.array(self._map("r")[index])

    def __setitem__(self, index: Any, values: ArrayLike) -> None:
        self._map("r+")[index] = values

    def _map(self, mode: Any) -> NDArray[Any]:
        return np.memmap(self.path, self.dtype, mode, self._offset, self.shape, self._order)
