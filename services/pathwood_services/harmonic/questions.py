"""What `auto` asks next: the items and keywords whose answers would settle the most doubt."""

from collections.abc import Callable

import numpy as np
from numba import njit

from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_learning.kernel import NOISE
from pathwood_learning.pool import Pool

_SHORTLIST = 224
_OWN_ANSWER = 3.0
_LEAST_VARIANCE = 1e-6
# A yes teaches more than a no, so the odds are raised to bring unlikelier items into doubt.
_OPTIMISM = 1.5


def choose_items(chances: Vector, posterior: Callable[[Indices], Matrix], count: int) -> Indices:
    """Choose up to `count` positions among `chances`, most useful first.

    An answer is worth the variance that it removes from the other doubtful items, and the doubt
    that it removes from its own. Each pick is taken as answered before the next, which spreads a
    page out. `posterior` gives the lower triangle of the covariance of the items at some positions.
    """
    hopes = _OPTIMISM * chances / (1 + (_OPTIMISM - 1) * chances)
    doubts = 4 * hopes * (1 - hopes)
    by_doubt = np.argsort(-doubts, kind="stable")
    shortlist = by_doubt[:_SHORTLIST]
    covariance = np.ascontiguousarray(posterior(shortlist), np.float32)
    picks = _pick(covariance, doubts[shortlist].astype(np.float32), min(count, len(shortlist)))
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


@njit(
    "intp[::1](float32[:, ::1], float32[::1], intp)", cache=True, fastmath={"reassoc", "contract"}
)  # type: ignore[untyped-decorator]
def _pick(covariance: Matrix, doubts: Vector, count: int) -> Indices:
    """Each pass over the matrix takes in the last pick's answer, and weighs the next pick."""
    for row in range(len(doubts)):
        for column in range(row):
            covariance[column, row] = covariance[row, column]
    picks, taken = np.zeros(count, np.intp), np.zeros(len(doubts), np.bool_)
    shared, spread = np.zeros_like(doubts), np.float32(1)
    for turn in range(count):
        weights, best = doubts * doubts, -np.inf
        for row in range(len(doubts)):
            removed, pull = np.float32(0), shared[row] / spread
            for column in range(len(doubts)):
                covariance[row, column] -= pull * shared[column]
                removed += covariance[row, column] ** 2 * weights[column]
            own = max(covariance[row, row], _LEAST_VARIANCE) + NOISE
            worth = removed / own + _OWN_ANSWER * doubts[row] * own
            if worth > best and not taken[row]:
                picks[turn], best = row, worth
        pick = picks[turn]
        shared, taken[pick] = covariance[pick].copy(), True
        variance = max(shared[pick], _LEAST_VARIANCE)
        spread = np.float32(variance + NOISE)
        for row in range(len(doubts)):
            explained = shared[row] ** 2 / (max(covariance[row, row], _LEAST_VARIANCE) * variance)
            doubts[row] *= max(1 - explained, 0)
    return picks
