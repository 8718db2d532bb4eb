"""What `auto` asks next: the items and keywords whose answers would settle the most doubt."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas

from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_learning.kernel import NOISE
from pathwood_learning.pool import Pool

_SHORTLIST = 224
_OWN_ANSWER = 3.0
# A yes teaches more than a no, so the odds are raised to bring unlikelier items into doubt.
_OPTIMISM = 1.5


def choose_items(chances: Vector, posterior: Callable[[Indices], Matrix], count: int) -> Indices:
    """Choose up to `count` positions among `chances`, most useful first.

    An answer is worth the variance that it removes from the other doubtful items, and the doubt
    that it removes from its own. Each pick is taken as answered before the next, which spreads a
    page out. `posterior` gives the covariance of the items at the positions passed to it.
    """
    hopes = _OPTIMISM * chances / (1 + (_OPTIMISM - 1) * chances)
    doubts = 4 * hopes * (1 - hopes)
    by_doubt = np.argsort(-doubts, kind="stable")
    shortlist = by_doubt[:_SHORTLIST]
    doubts = doubts[shortlist]
    covariance = np.ascontiguousarray(posterior(shortlist), np.float32)
    picks: list[np.intp] = []
    squares = np.empty_like(covariance)
    for _ in range(min(count, len(shortlist))):
        variances = np.maximum(covariance.diagonal(), 1e-6)
        spreads = variances + NOISE
        worth = (
            np.square(covariance, out=squares) @ doubts**2 / spreads
            + _OWN_ANSWER * doubts * spreads
        )
        worth[picks] = -np.inf
        pick = worth.argmax()
        picks.append(pick)
        shared = covariance[pick].copy()
        doubts *= np.maximum(1 - shared**2 / (variances * variances[pick]), 0)
        # In place: the matrix is symmetric, so its transpose is the layout that BLAS wants.
        blas.sger(-1 / spreads[pick], shared, shared, a=covariance.T, overwrite_a=True)
    return np.concatenate([shortlist[picks], by_doubt[_SHORTLIST:count]])


def choose_tags(chances: Vector, pool: Pool, count: int) -> Indices:
    """Choose the unjudged keywords most likely to get a yes, which says far more than a no."""
    if not len(pool.tag_grades):
        return np.empty(0, np.intp)
    start = pool.candidates.start
    known = np.concatenate([np.maximum(pool.grades, 0), chances])
    relevant = known @ pool.tags[: start + len(chances)]
    promise = relevant / (pool.tag_counts + 2)
    open_tags = np.flatnonzero((pool.tag_grades == 0) & (promise > 0))
    return open_tags[np.argsort(-promise[open_tags], kind="stable")[:count]]
