"""Distances, and exact minimum spanning trees of complete graphs in linear memory.

An edge that is missing from the tree of some of the points is missing from the tree of them all.
So the tree of a large set is found among the trees of its blocks, taken two at a time, and each of
those comes from one matrix product. The time is O(n² · width).
"""

from enum import StrEnum
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from pathwood_learning.arrays import Indices, Matrix, Vector, unit

BLOCK = 2048


class Distance(StrEnum):
    EUCLIDEAN = "euclidean"
    COSINE = "cosine"
    """1 minus the cosine. A zero vector is at 1 from everything."""

    def between(self, left: Matrix, right: Matrix) -> Matrix:
        """The (left, right) matrix of distances."""
        same = left is right  # BLAS halves its work on a matrix times its own transpose.
        if self is Distance.COSINE:
            left = unit(left)
            cosines = left @ (left if same else unit(right)).T
            return np.asarray((1 - cosines).clip(0, None), np.float32)
        # Far from the origin, the expanded square would cancel away the digits that matter.
        centre = left.mean(axis=0)
        left = left - centre
        right = left if same else right - centre
        distances: Matrix = left @ right.T
        distances *= -2
        distances += np.einsum("ij,ij->i", left, left)[:, None]
        distances += np.einsum("ij,ij->i", right, right)
        np.sqrt(distances.clip(0, None, out=distances), out=distances)
        return distances


class Edges(NamedTuple):
    heads: Indices
    tails: Indices
    lengths: Vector


def spanning_tree(points: Matrix, distance: Distance, block: int = BLOCK) -> Edges:
    """The minimum spanning tree of the complete graph on one or more points."""
    count = len(points)
    if count <= 2 * block:
        return _prim(distance.between(points, points))
    tree = Edges(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.float32))
    for pair in combinations(np.array_split(np.arange(count), -(-count // block)), 2):
        members = np.concatenate(pair)
        heads, tails, lengths = spanning_tree(points[members], distance, block)
        tree = lightest_forest(count, tree, Edges(members[heads], members[tails], lengths))
    return tree


def lightest_forest(count: int, *graphs: Edges) -> Edges:
    """The minimum spanning forest of the union of `graphs`. The earlier edge wins a tie."""
    heads, tails, lengths = (np.concatenate(column) for column in zip(*graphs, strict=True))
    _, distinct = np.unique(heads * count + tails, return_index=True)
    ranked = distinct[np.lexsort((distinct, lengths[distinct]))]
    # SciPy reads a length of 0 as no edge, so it is given ranks from 1 instead.
    ranks = np.arange(1.0, len(ranked) + 1)
    graph = sparse.csr_array((ranks, (heads[ranked], tails[ranked])), shape=(count, count))
    kept = ranked[csgraph.minimum_spanning_tree(graph).data.astype(np.intp) - 1]
    return Edges(heads[kept], tails[kept], lengths[kept])


def hang(tree: Edges, top: int) -> tuple[Indices, Indices, Vector]:
    """Hang a tree from `top`: an order with parents first, each node's parent, and how far it is.

    The top is its own parent.
    """
    count = len(tree.lengths) + 1
    graph = sparse.csr_array((np.ones(count - 1), (tree.heads, tree.tails)), shape=(count, count))
    order, parents = csgraph.breadth_first_order(graph, top, directed=False)
    parents[top] = top
    lengths = np.zeros(count, np.float32)
    lengths[np.where(parents[tree.heads] == tree.tails, tree.heads, tree.tails)] = tree.lengths
    return order.astype(np.intp), parents.astype(np.intp), lengths


def _prim(distances: Matrix) -> Edges:
    count = len(distances)
    gaps = np.full(count, np.inf, np.float32)
    nearest = np.zeros(count, np.intp)
    outside = np.ones(count, bool)
    newest = 0
    for _ in range(count - 1):
        outside[newest] = False
        gaps[newest] = np.inf
        row = distances[newest]
        closer = ((row < gaps) & outside).nonzero()[0]
        gaps[closer] = row[closer]
        nearest[closer] = newest
        newest = int(gaps.argmin())
    tails = np.arange(1, count)
    return Edges(nearest[1:], tails, distances[nearest[1:], tails])
