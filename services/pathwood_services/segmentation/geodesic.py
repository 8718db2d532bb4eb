"""How far each superpixel is from the strokes of each class, along paths that avoid edges.

One run of Dijkstra's algorithm for each class, O(E log N) (Bai and Sapiro, 2007).
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from pathwood_learning.arrays import Mask, Matrix, Vector
from pathwood_services.segmentation.superpixels import Superpixels


def geodesic_distances(graph: Superpixels, costs: Vector, seeds: Mask) -> Matrix:
    """Find the cheapest path to each node from each row of (K, N) `seeds`; infinite with none."""
    links = sparse.csr_array((costs, (graph.firsts, graph.seconds)), shape=(len(graph),) * 2)
    distances = np.full(seeds.shape, np.inf, np.float32)
    for row in np.flatnonzero(seeds.any(axis=1)):
        starts = np.flatnonzero(seeds[row])
        distances[row] = dijkstra(links, directed=False, indices=starts, min_only=True)
    return distances
