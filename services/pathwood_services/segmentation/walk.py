"""Walking a forest with 64 samples at once.

Neighbouring pixels mostly take the same path. So a tile goes down a tree as one word, with a bit
for each pixel, and a split is one vector comparison. Splits that were reached wait in a queue that
several trees share, which leaves no branch to mispredict. The votes are those of a plain walk.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathwood_services.segmentation.lanes import LANES, Codes, add_where, at_most

Votes = NDArray[np.uint16]

_TREES_AT_ONCE = 8


@njit(nogil=True, cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def walk(
    tiles: Codes,
    splits: NDArray[np.void],
    roots: NDArray[np.int32],
    weights: Votes,
    classes: int,
    verdicts: Codes,
    votes: Votes,
) -> None:
    """Write each sample's class and margin to `verdicts`, which is (tiles, 2, LANES).

    A child or root past the splits is a leaf: the one of tree `t` for class `k` is at
    `len(splits) + t * classes + k`. The margin is the winner's lead as a share of the votes, from
    0 to 255. If `votes` is empty, a sample stops once the trees left cannot change its class, and
    its margin is that of the trees so far. Otherwise it is (tiles, classes, LANES), and is filled.
    """
    leaves = len(splits)
    reached = np.zeros(leaves + len(roots) * classes, np.uint64)
    queue = np.empty(leaves + 2, np.uint32)
    counts, leads = np.empty((classes, LANES), np.uint16), np.empty((3, LANES), np.uint16)
    settled, total = np.empty(LANES, np.uint8), weights.sum()
    for tile in range(len(tiles)):
        counts[:] = 0
        open_lanes, remaining = ~np.uint64(0), total
        for first in range(0, len(roots), _TREES_AT_ONCE):
            last = min(first + _TREES_AT_ONCE, len(roots))
            _descend(tiles, tile, splits, roots, first, last, open_lanes, reached, queue)
            for tree in range(first, last):
                remaining -= weights[tree]
                for label in range(classes):
                    leaf = np.uint32(leaves + tree * classes + label)
                    add_where(counts, label * LANES, reached[leaf], weights[tree])
                    reached[leaf] = 0
            if not len(votes) and 2 * remaining < total:
                _rank(counts, leads)
                for lane in range(LANES):
                    settled[lane] = leads[0, lane] - leads[1, lane] > remaining
                open_lanes &= at_most(settled, 0, 0, 0)
                if not open_lanes:
                    break
        _judge(counts, leads, verdicts[tile])
        if len(votes):
            votes[tile] = counts


@njit(inline="always")  # type: ignore[untyped-decorator]
def _descend(
    tiles: Codes,
    tile: int,
    splits: NDArray[np.void],
    roots: NDArray[np.int32],
    first: int,
    last: int,
    lanes: np.uint64,
    reached: NDArray[np.uint64],
    queue: NDArray[np.uint32],
) -> None:
    """Take `lanes` from the roots of some trees to the entries of their leaves in `reached`."""
    head = tail = np.uint64(0)
    for tree in range(first, last):
        reached[roots[tree]] = lanes
        queue[tail] = roots[tree]
        tail += np.uint64(roots[tree] < len(splits))
    start = tile * tiles.shape[1] * LANES
    while head < tail:
        position = queue[head]
        head += np.uint64(1)
        split, here = splits[position], reached[position]
        reached[position] = 0
        passed = at_most(tiles, start + split.feature * LANES, split.shift, split.bound)
        for child, going in (
            (np.uint32(split.left), here & passed),
            (np.uint32(split.right), here & ~passed),
        ):
            reached[child] |= going
            queue[tail] = child
            tail += np.uint64((going != 0) & (child < len(splits)))


@njit(inline="always")  # type: ignore[untyped-decorator]
def _rank(counts: Votes, leads: Votes) -> None:
    """The most votes, the second most, and the class with the most; the lowest wins a tie."""
    leads[:] = 0
    for label in range(len(counts)):
        for lane in range(LANES):
            count, most = counts[label, lane], leads[0, lane]
            leads[0, lane] = max(count, most)
            leads[1, lane] = max(leads[1, lane], min(count, most))
            leads[2, lane] = label if count > most else leads[2, lane]


@njit(inline="always", error_model="numpy")  # type: ignore[untyped-decorator]
def _judge(counts: Votes, leads: Votes, verdict: Codes) -> None:
    _rank(counts, leads)
    for lane in range(LANES):
        verdict[0, lane] = leads[2, lane]
        leads[2, lane] = 0
    for label in range(len(counts)):
        for lane in range(LANES):
            leads[2, lane] += counts[label, lane]
    for lane in range(LANES):
        lead = np.float32(leads[0, lane]) - np.float32(leads[1, lane])
        verdict[1, lane] = np.float32(255) * lead / np.float32(leads[2, lane])
