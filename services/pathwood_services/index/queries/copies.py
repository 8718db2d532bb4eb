"""Near-copies: passing over them in a list of hits, and finding all the groups of them."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from pathwood.errors import InvalidArgument
from pathwood_learning.arrays import Indices, Matrix, Vector, unit
from pathwood_learning.graph import nearest_neighbours
from pathwood_learning.ordering import best_first
from pathwood_learning.views import Table
from pathwood_services.index.replication.snapshot import Snapshot

FINGERPRINT = {"embedding": 0.05, "colour": 0.475, "shape": 0.475}
_BLOCK = 512
_NEIGHBOURS = 8
_ROWS_AT_ONCE = 16_384
# A vector's cosine to itself can fall this far short of 1 in 32-bit floats.
_ROUNDING = 1e-5


def check_cosine(cosine: float, name: str) -> None:
    if not 0 < cosine <= 1:
        raise InvalidArgument(f"{name} is {cosine:g}; give a cosine above 0, up to 1")


def fingerprints(families: Mapping[str, Table], rows: Indices) -> Matrix:
    """Unit rows that barely change when an image is resized or compressed again.

    An embedding alone will not do: it moves as far between copies as between similar photos.
    """
    shares = FINGERPRINT.items()
    return unit(
        np.hstack([share**0.5 * families[name][rows] for name, share in shares if name in families])
    )


def best_distinct(
    scores: Vector,
    count: int,
    name_at: Callable[[int], str],
    vectors_at: Callable[[Indices], Matrix],
    shown: Matrix,
    cosine: float,
) -> Indices:
    """Like `best_first`, passing over whatever is within `cosine` of `shown` or a better choice."""
    chosen: list[int] = []
    looked_at, reach = 0, count + _BLOCK
    while len(chosen) < count and looked_at < len(scores):
        order = best_first(scores, reach, name_at)
        while len(chosen) < count and looked_at < len(order):
            block = order[looked_at : looked_at + _BLOCK]
            vectors = vectors_at(block)
            keep = (vectors @ shown.T).max(axis=1, initial=-1) < cosine - _ROUNDING
            copies = np.triu(vectors @ vectors.T >= cosine - _ROUNDING, 1)
            for original in np.flatnonzero(copies.any(axis=1)):
                if keep[original]:
                    keep &= ~copies[original]
            chosen += block[keep].tolist()
            shown = np.concatenate([shown, vectors[keep]])
            looked_at += len(block)
        reach *= 4
    return np.array(chosen[:count], np.intp)


def copy_groups(snapshot: Snapshot, rows: Indices, cosine: float) -> list[list[str]]:
    """The ids that chains of near-copies join, the largest group first."""
    if len(rows) < 2:
        return []
    width = fingerprints(snapshot.families, rows[:1]).shape[1]
    prints = np.empty((len(rows), width), np.float32)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        prints[part] = fingerprints(snapshot.families, rows[part])
    # Each pass joins a row to a few of its copies. Where it has more, one row goes on for each
    # cluster of those, so that two large clusters side by side are joined too.
    groups: Indices = np.arange(len(rows))
    standing: Indices = np.arange(len(rows))
    while len(standing) > 1:
        found, cosines = nearest_neighbours(
            prints if len(standing) == len(rows) else prints[standing], _NEIGHBOURS
        )
        near = cosines >= cosine - _ROUNDING
        ends = groups[standing[np.nonzero(near)[0]]], groups[standing[found[near]]]
        graph = sparse.coo_array((np.ones(len(ends[0])), ends), (len(rows), len(rows)))
        groups = csgraph.connected_components(graph, directed=False)[1][groups].astype(np.intp)
        crowded = standing[near[:, -1]]
        standing = crowded[np.unique(groups[crowded], return_index=True)[1]]
        if (ends[0] == ends[1]).all():
            break
    copied = np.flatnonzero(np.bincount(groups)[groups] > 1)
    by_group: dict[int, list[str]] = {}
    for group, name in zip(groups[copied].tolist(), snapshot.names_of(rows[copied]), strict=True):
        by_group.setdefault(group, []).append(name)
    return sorted(map(sorted, by_group.values()), key=lambda ids: (-len(ids), ids[0]))
