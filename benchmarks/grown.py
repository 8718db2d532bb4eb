"""Many vectors that behave like real ones: embeddings mixed with their neighbours, and noise."""

import faiss
import numpy as np

from pathwood_learning.arrays import unit

_NEIGHBOURS = 10
_ROWS_AT_ONCE = 50_000


def grow(
    real: np.ndarray, count: int, seed: int, noise: float = 0.35
) -> tuple[np.ndarray, np.ndarray]:
    """Unit rows, and the real row that each mostly came from.

    Each moves up to halfway to one of its source's ten neighbours, and gets `noise` times a draw
    from the data's own covariance.
    """
    real, random = unit(real), np.random.default_rng(seed)
    neighbours = faiss.knn(real, real, _NEIGHBOURS + 1)[1][:, 1:]
    variances, axes = np.linalg.eigh(np.cov(real.T))
    colouring = (noise * axes * np.sqrt(variances.clip(0))).T.astype(np.float32)
    sources, grown = (
        random.integers(len(real), size=count),
        np.empty((count, real.shape[1]), np.float32),
    )
    for start in range(0, count, _ROWS_AT_ONCE):
        own = sources[start : start + _ROWS_AT_ONCE]
        others = neighbours[own, random.integers(_NEIGHBOURS, size=len(own))]
        shares = random.random((len(own), 1), np.float32) / 2
        jitter = random.standard_normal((len(own), real.shape[1]), np.float32) @ colouring
        grown[start : start + len(own)] = unit(
            (1 - shares) * real[own] + shares * real[others] + jitter
        )
    return grown, sources
