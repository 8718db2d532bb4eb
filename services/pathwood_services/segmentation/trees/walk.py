"""Walking a forest with 64 samples at once.

Neighbouring pixels mostly take the same path. So a tile goes down a tree as one word, with a bit
for each pixel, and a split is one vector comparison. Each split appends both children to a log that
many trees share, and the log is read 64 entries at a time. That leaves no branch to mispredict, and
no store whose address has to wait for a comparison. The votes are those of a plain walk.
"""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from pathwood_services.segmentation.trees.lanes import LANES, Codes, add_where, at_most

Votes = NDArray[np.uint16]

# The kinds of entry in the log.
_SPLIT, _LEAF, _UNREACHED = 0, 1, 2
_ONE = np.uint64(1)


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def walk(
    tiles: Codes,
    splits: NDArray[np.void],
    roots: NDArray[np.int32],
    classes: int,
    total: int,
    verdicts: Codes,
    shares: Codes,
) -> None:
    """Write each sample's class and margin to `verdicts`, which is (tiles, 2, LANES).

    A leaf is the complement (~) of its class plus 256 times its tree's weight, and the weights add
    up to `total`. The margin is the winner's lead as a share of that, from 0 to 255. `shares` is
    (tiles, classes, LANES) on the same scale, or has no classes if they are not wanted.
    """
    size = len(roots) + 2 * len(splits) + LANES
    nodes, lanes = np.empty(size, np.int32), np.empty(size, np.uint64)
    kinds = np.empty(size, np.uint8)
    for tree, root in enumerate(roots):
        nodes[tree], lanes[tree] = root, ~np.uint64(0)
    counts, leads = np.empty((classes, LANES), np.uint16), np.empty((2, LANES), np.uint16)
    for tile in range(len(tiles)):
        logged = _descend(tiles, tile, splits, nodes, lanes, kinds, len(roots))
        counts[:] = 0
        _tally(nodes, lanes, kinds, logged, counts)
        _judge(counts, total, leads, verdicts[tile])
        for label in range(shares.shape[1]):
            for lane in range(LANES):
                shares[tile, label, lane] = _share(counts[label, lane], total)


@njit  # type: ignore[untyped-decorator]
def _descend(
    tiles: Codes,
    tile: int,
    splits: NDArray[np.void],
    nodes: NDArray[np.int32],
    lanes: NDArray[np.uint64],
    kinds: Codes,
    roots: int,
) -> int:
    """Follow the roots at the start of the log down to their leaves, and give the log's length."""
    head, tail, start = 0, np.uint64(roots), tile * tiles.shape[1] * LANES
    while head < np.int64(tail):
        batch = min(LANES, int(np.int64(tail)) - head)
        for entry in range(np.uint64(head), np.uint64(head + LANES)):
            kinds[entry] = _LEAF * (nodes[entry] < 0) + _UNREACHED * (lanes[entry] == 0)
        waiting = _of_kind(kinds, head, batch, _SPLIT)
        while waiting:
            entry = np.uint64(head) + trailing_zeros(waiting)
            waiting &= waiting - _ONE
            split, here = splits[np.uint32(nodes[entry])], lanes[entry]
            passed = at_most(tiles, start + split.feature * LANES, split.shift, split.bound)
            for child, going in ((split.left, here & passed), (split.right, here & ~passed)):
                nodes[tail], lanes[tail] = child, going
                tail += _ONE
        head += batch
    return head


@njit  # type: ignore[untyped-decorator]
def _tally(
    nodes: NDArray[np.int32], lanes: NDArray[np.uint64], kinds: Codes, logged: int, counts: Votes
) -> None:
    for head in range(0, logged, LANES):
        leaves = _of_kind(kinds, head, min(LANES, logged - head), _LEAF)
        while leaves:
            entry = np.uint64(head) + trailing_zeros(leaves)
            leaves &= leaves - _ONE
            leaf = ~nodes[entry]
            add_where(counts, (leaf & 255) * LANES, lanes[entry], leaf >> 8)


@njit  # type: ignore[untyped-decorator]
def _of_kind(kinds: Codes, start: int, count: int, kind: int) -> np.uint64:
    return np.uint64(at_most(kinds, start, -kind, 0) & (~np.uint64(0) >> np.uint64(LANES - count)))


@njit  # type: ignore[untyped-decorator]
def _judge(counts: Votes, total: int, leads: Votes, verdict: Codes) -> None:
    """The lowest class wins a tie."""
    most, second, winner, margin = leads[0], leads[1], verdict[0], verdict[1]
    leads[:], winner[:] = 0, 0
    for label in range(len(counts)):
        for lane in range(LANES):
            count = counts[label, lane]
            winner[lane] = label if count > most[lane] else winner[lane]
            second[lane] = max(second[lane], min(count, most[lane]))
            most[lane] = max(count, most[lane])
    for lane in range(LANES):
        margin[lane] = _share(most[lane] - second[lane], total)


@njit(error_model="numpy")  # type: ignore[untyped-decorator]
def _share(votes: int, total: int) -> np.int32:
    return np.int32(np.float32(np.int32(votes)) * np.float32(255 / total) + np.float32(0.5))
