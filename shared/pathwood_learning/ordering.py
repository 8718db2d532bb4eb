"""The one order of hits: by falling score, then by name."""

from collections.abc import Callable

import numpy as np

from pathwood_learning.arrays import Indices, Vector


def best_first(scores: Vector, count: int, name_at: Callable[[int], str]) -> Indices:
    """The positions of the best `count` scores. Names are looked up only to settle ties."""
    if count <= 0:
        return np.empty(0, np.intp)
    if count < len(scores):
        cutoff = np.partition(scores, len(scores) - count)[len(scores) - count]
        kept = np.flatnonzero(scores >= cutoff)
    else:
        kept = np.arange(len(scores))
    order = kept[np.argsort(-scores[kept])]
    ordered = scores[order]
    equal = np.flatnonzero(ordered[1:] == ordered[:-1])
    if len(equal):
        tied = np.union1d(equal, equal + 1)
        order[tied] = sorted(order[tied].tolist(), key=lambda at: (-scores[at], name_at(at)))
    return order[:count]
