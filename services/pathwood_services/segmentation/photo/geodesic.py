"""What paths from the strokes say of each superpixel: which class is near, and what is cut off.

Paths pay for the edges that they cross (Bai and Sapiro, 2007). The cost is one run of Dijkstra's
algorithm for each class, O(E log N).
"""

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra

from pathwood_learning.arrays import Indices, Mask, Matrix, Vector
from pathwood_services.segmentation.photo.superpixels import Superpixels

# Distances are in steps across a border of average contrast.
_TOUCHING = 0.02
_REACH = 10.0


def geodesic_distances(graph: Superpixels, tolls: Vector, seeds: Mask) -> Matrix:
    """Find the cheapest path to each node from each row of (K, N) `seeds`; infinite with none."""
    links = graph.links(tolls)
    distances = np.full(seeds.shape, np.inf, np.float32)
    for row in np.flatnonzero(seeds.any(axis=1)):
        starts = np.flatnonzero(seeds[row])
        distances[row] = dijkstra(links, directed=False, indices=starts, min_only=True)
    return distances


def remoteness(graph: Superpixels, tolls: Vector, seeds: Mask) -> Matrix:
    """Give the log of how many times farther each class's seeds are than the nearest of any.

    A class with no seeds may be anywhere, so it is held back only close to those of the others.
    """
    if not seeds.any():
        return np.zeros(seeds.shape, np.float32)
    distances = geodesic_distances(graph, tolls, seeds) + np.float32(_TOUCHING)
    nearest = distances.min(axis=0)
    distances[~seeds.any(axis=1)] = np.maximum(nearest, _REACH)
    return np.asarray(np.log(distances / nearest), np.float32)


def absorb_strays(
    graph: Superpixels, tolls: Vector, labels: Indices, seeds: Mask, tethered: Mask
) -> Indices:
    """Give each region of a `tethered` class that holds none of its seeds the nearest label."""
    alike = labels[graph.firsts] == labels[graph.seconds]
    _, regions = connected_components(graph.links(alike.astype(np.float32)), directed=False)
    seeded = seeds[labels, np.arange(len(graph))]
    kept = ~tethered[labels] | np.isin(regions, regions[seeded])
    if kept.all() or not kept.any():
        return labels
    _, _, nearest = dijkstra(
        graph.links(tolls),
        directed=False,
        indices=np.flatnonzero(kept),
        return_predecessors=True,
        min_only=True,
    )
    return labels[nearest]
