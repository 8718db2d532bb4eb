"""The factorisation behind both ridge regressions."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from pathwood_learning.arrays import Matrix

# Single precision halves the time, but loses a ridge that is a smaller share of its row than this.
_LEAST_SHARE = 1e-5


def cholesky(gram: Matrix | NDArray[np.int32], ridge: float) -> Matrix:
    """The upper triangle `U` for which `UᵀU` is `gram` with `ridge` added to its diagonal."""
    system = gram.astype(np.float32)
    system[np.diag_indices_from(system)] += np.maximum(
        ridge, _LEAST_SHARE * np.abs(system).sum(axis=1)
    )
    return linalg.cholesky(system.T, overwrite_a=True, check_finite=False)
