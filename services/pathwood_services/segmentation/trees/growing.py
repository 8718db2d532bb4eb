"""Growing one unpruned tree on one-byte features.

A byte has 256 values, so a histogram stands in for sorting and every threshold is still tried. A
tree costs O(samples × depth × features tried).
"""

from typing import Any

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from pathwood_services.segmentation.trees.lanes import LANES, MISSING, Codes, at_most

SPLIT = np.dtype(
    [("left", "<i4"), ("right", "<i4"), ("feature", "<u2"), ("shift", "u1"), ("bound", "u1")]
)
"""A sample goes left if its feature plus `shift`, modulo 256, is at most `bound`.

A shift of 1 wraps MISSING round to 0 and so sends it left. A child is another split's position,
or else the complement (~) of a class.
"""

Counts = NDArray[np.int32]

_VALUES = 256


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def grow_tree(
    columns: Codes,
    labels: Codes,
    draws: Counts,
    candidates: NDArray[np.intp],
    tried: int,
    entropies: NDArray[np.float64],
    seed: int,
) -> tuple[int, NDArray[np.void], NDArray[np.float64]]:
    """The root, the splits, and how much impurity each feature removed.

    `columns` is (features, samples), and `draws` says how often each sample is in the bag. Each
    split is the best of `tried` of the `candidates` that vary. `entropies` holds n·ln(n) for every
    count, to split by information gain; when it is empty, the criterion is Gini's.
    """
    np.random.seed(seed)
    order, candidates = np.flatnonzero(draws).astype(np.uint32), candidates.copy()
    splits, gains = np.zeros(len(order), SPLIT), np.zeros(len(columns))
    classes = int(labels.max()) + 1
    totals, ranks = np.zeros(classes, np.int32), np.zeros(classes, np.uint8)
    members, weights = np.empty(len(order), np.uint8), np.empty(len(order), np.int32)
    histogram, left = np.zeros(_VALUES * classes, np.int32), np.zeros(classes, np.int32)
    unseen, occupied = np.ones(_VALUES, np.uint8), np.empty(_VALUES, np.uint8)
    gathered = np.empty(len(order), np.uint8)
    root, count = 0, 0
    pending = [(0, len(order), -1, True)]
    while pending:
        start, stop, parent, is_left = pending.pop()
        own = order[start:stop]
        present, commonest = _rank_classes(own, labels, draws, totals, ranks, members, weights)
        best, feature, shift, bound, varied = -np.inf, -1, 0, 0, 0
        for turn in range(len(candidates) if present > 1 else 0):
            pick = turn + int(np.random.random() * (len(candidates) - turn))
            candidates[turn], candidates[pick] = candidates[pick], candidates[turn]
            column = columns[candidates[turn]]
            _count(column, own, members, weights, present, gathered, histogram, unseen)
            values = _take_seen(unseen, occupied)
            found = _best_cut(histogram, occupied, values, totals, present, left, entropies)
            if found[0] > best:
                (best, shift, bound), feature = found, candidates[turn]
            varied += values > 1
            if varied == tried:
                break
        child = ~commonest
        if feature >= 0:
            child, count = count, count + 1
            split = splits[child]
            split.feature, split.shift, split.bound = feature, shift, bound
            gains[feature] += best - _purity(totals[:present], entropies)
            middle = start + _partition(own, columns[feature], shift, bound)
            pending.append((middle, stop, child, False))
            pending.append((start, middle, child, True))
        if parent < 0:
            root = child
        else:
            splits[parent].left = child if is_left else splits[parent].left
            splits[parent].right = child
    return root, splits[:count].copy(), gains


@njit  # type: ignore[untyped-decorator]
def _rank_classes(
    own: NDArray[np.uint32],
    labels: Codes,
    draws: Counts,
    totals: Counts,
    ranks: Codes,
    members: Codes,
    weights: Counts,
) -> tuple[int, int]:
    """Number a node's classes from 0, so that those absent cost nothing, and total each."""
    totals[:] = 0
    for sample in own:
        totals[labels[sample]] += draws[sample]
    commonest, present = int(totals.argmax()), 0
    for label in range(len(totals)):
        if totals[label]:
            ranks[label], totals[present] = present, totals[label]
            present += 1
    for at in range(len(own) if present > 1 else 0):
        members[at], weights[at] = ranks[labels[own[at]]], draws[own[at]]
    return present, commonest


@njit  # type: ignore[untyped-decorator]
def _count(
    column: Codes,
    own: NDArray[np.uint32],
    members: Codes,
    weights: Counts,
    classes: int,
    gathered: Codes,
    histogram: Counts,
    unseen: Codes,
) -> None:
    # Gathering first spares each store the wait for two loads.
    for at in range(len(own)):
        gathered[at] = column[own[at]]
    for at in range(len(own)):
        value = gathered[at]
        histogram[np.uint32(value * classes + members[at])] += weights[at]
        unseen[value] = 0


@njit  # type: ignore[untyped-decorator]
def _take_seen(unseen: Codes, occupied: Codes) -> int:
    """List the values that were seen, in order, and forget them. Most nodes have only a few."""
    count = 0
    for start in range(0, _VALUES, LANES):
        bits = at_most(unseen, start, 0, 0)
        while bits:
            occupied[np.uint32(count)] = start + trailing_zeros(bits)
            count += 1
            bits &= bits - np.uint64(1)
    for value in range(_VALUES):
        unseen[value] = 1
    return count


@njit(error_model="numpy")  # type: ignore[untyped-decorator]
def _best_cut(
    histogram: Counts,
    occupied: Codes,
    values: int,
    totals: Counts,
    classes: int,
    left: Counts,
    entropies: NDArray[np.float64],
) -> tuple[float, int, int]:
    """The purity, shift and bound of one feature's best split. It empties the histogram."""
    scan = (histogram, occupied, values, totals, left, entropies)
    # Most nodes have two classes, and with that as a constant the inner loop unrolls.
    best, at, mostly_left = _scan(scan, 2, 0) if classes == 2 else _scan(scan, classes, 0)
    # With none to learn from, missing values follow the majority.
    shift = int(mostly_left)
    if occupied[values - 1] == MISSING:
        other, other_at, _ = _scan(scan, classes, 1)
        best, at, shift = (other, other_at, 1) if other > best else (best, at, 0)
    for value in range(values):
        for rank in range(classes):
            histogram[np.uint32(occupied[value] * classes + rank)] = 0
    below, above = np.int64(occupied[at]), np.int64(occupied[at + 1])
    return best, shift, shift + int(MISSING - 1 if above == MISSING else (below + above) // 2)


@njit(inline="always")  # type: ignore[untyped-decorator]
def _scan(scan: tuple[Any, ...], classes: int, missing_left: int) -> tuple[float, int, bool]:
    """The best purity, the last value that goes left for it, and whether most samples do."""
    histogram, occupied, values, totals, left, entropies = scan
    best, best_at, best_size, size, total = -np.inf, 0, 0, 0, 0
    for rank in range(classes):
        left[rank] = missing_left * histogram[MISSING * classes + rank]
        size, total = size + left[rank], total + totals[rank]
    for at in range(values - 1 - missing_left):
        sum_left = sum_right = 0.0
        for rank in range(classes):
            added = histogram[np.uint32(occupied[at] * classes + rank)]
            count = left[rank] = left[rank] + added
            size += added
            sum_left += _term(count, entropies)
            sum_right += _term(totals[rank] - count, entropies)
        purity = _scaled(sum_left, size, entropies) + _scaled(sum_right, total - size, entropies)
        best_at, best_size = (at, size) if purity > best else (best_at, best_size)
        best = max(best, purity)
    return best, best_at, 2 * best_size > total


@njit  # type: ignore[untyped-decorator]
def _purity(counts: Counts, entropies: NDArray[np.float64]) -> float:
    """Minus a node's size times its impurity, but for a term that no split changes."""
    terms = 0.0
    for count in counts:
        terms += _term(count, entropies)
    return float(_scaled(terms, counts.sum(), entropies))


@njit  # type: ignore[untyped-decorator]
def _term(count: int, entropies: NDArray[np.float64]) -> float:
    return float(entropies[np.uint32(count)]) if len(entropies) else float(count * count)


@njit(error_model="numpy")  # type: ignore[untyped-decorator]
def _scaled(terms: float, size: int, entropies: NDArray[np.float64]) -> float:
    return float(terms - entropies[np.uint32(size)]) if len(entropies) else terms / size


@njit  # type: ignore[untyped-decorator]
def _partition(own: NDArray[np.uint32], column: Codes, shift: int, bound: int) -> int:
    """Move those that go left to the front, without a branch to mispredict, and count them."""
    count = 0
    for at in range(len(own)):
        sample = own[at]
        own[at], own[np.uint32(count)] = own[np.uint32(count)], sample
        count += (column[sample] + shift) % _VALUES <= bound
    return count
