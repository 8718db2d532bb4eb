"""A blur that stops at the edges of a guide image.

The recursive domain transform (Gastal and Oliveira, 2011): a few sweeps along rows and columns,
whose cost is linear in the pixels whatever the radius.
"""

import numpy as np
from numba import njit

from pathwood_learning.arrays import Matrix
from pathwood_services.segmentation.photo.appearance import Planes

_ROUNDS = 2


class EdgeAwareBlur:
    """Weighted means over about `radius` pixels, and about `tolerance` in the guide's values."""

    def __init__(self, guide: Planes, radius: float, tolerance: float) -> None:
        # Each round is half as wide as the last, and their variances add up to radius².
        width = radius * np.sqrt(3 * 4 ** (_ROUNDS - 1) / (4**_ROUNDS - 1))

        def carries(axis: int) -> Matrix:
            distances = 1 + radius / tolerance * np.abs(np.diff(guide, axis=axis)).sum(axis=0)
            # The floor keeps products clear of denormal numbers, which are slow.
            exponents = np.maximum(-np.sqrt(2) / width * distances, -10)
            return np.ascontiguousarray(np.exp(exponents), np.float32)

        self._across, self._down = carries(axis=2), carries(axis=1)
        self.nbytes = self._across.nbytes + self._down.nbytes

    def apply(self, plane: Matrix) -> None:
        """Blur an (H, W) plane in place. It is linear, and leaves a constant as it is."""
        for squarings in range(_ROUNDS):
            across, down = self._across ** (2**squarings), self._down ** (2**squarings)
            _sweep(plane, across, down)


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _sweep(plane: Matrix, across: Matrix, down: Matrix) -> None:
    height, width = plane.shape
    for y in range(height):
        for x in range(1, width):
            plane[y, x] += across[y, x - 1] * (plane[y, x - 1] - plane[y, x])
        for x in range(width - 2, -1, -1):
            plane[y, x] += across[y, x] * (plane[y, x + 1] - plane[y, x])
    for y in range(1, height):
        for x in range(width):
            plane[y, x] += down[y - 1, x] * (plane[y - 1, x] - plane[y, x])
    for y in range(height - 2, -1, -1):
        for x in range(width):
            plane[y, x] += down[y, x] * (plane[y + 1, x] - plane[y, x])
