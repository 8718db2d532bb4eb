"""The labelling of superpixels that best trades each one's costs against the price of borders.

Expansion moves on a Potts model (Boykov, Veksler and Zabih, 2001). Two classes take one minimum
cut, which is exact. More take two cuts for each class, and end in a local minimum.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from pathwood_learning.arrays import Indices, Mask, Matrix, Vector
from pathwood_services.segmentation.photo.superpixels import Superpixels

FORBIDDEN = 1e4
"""A cost that no saving on borders makes up for."""
# scipy's flows are whole numbers.
_UNITS = 100


def cheapest_labels(graph: Superpixels, costs: Matrix, prices: Vector) -> Indices:
    """Minimise the (K, N) `costs` of the labels plus the `prices` of borders between classes.

    A class that is nowhere the cheapest is left out.
    """
    classes = np.unique(costs.argmin(axis=0))
    labels = np.full(len(graph), classes[0])
    for label in classes[1:] if len(classes) <= 2 else np.tile(classes, 2)[1:]:
        labels[_expansion(graph, costs, prices, labels, label)] = label
    return labels


def _expansion(
    graph: Superpixels, costs: Matrix, prices: Vector, labels: Indices, label: int
) -> Mask:
    """Find the set of nodes whose switch to `label` saves the most."""
    firsts, seconds = labels[graph.firsts], labels[graph.seconds]
    if_neither = prices * (firsts != seconds)
    if_first, if_second = prices * (seconds != label), prices * (firsts != label)
    links = (if_first + if_second - if_neither) / 2
    gains = (
        costs[labels, np.arange(len(graph))]
        - costs[label]
        + np.bincount(graph.firsts, if_neither + links - if_first, len(graph))
        + np.bincount(graph.seconds, if_neither + links - if_second, len(graph))
    )
    return _minimum_cut(graph, gains.astype(np.float32), links.astype(np.float32))


def _minimum_cut(graph: Superpixels, gains: Vector, links: Vector) -> Mask:
    """Choose the nodes with the most `gains`, less the `links` to those not chosen."""
    count = len(graph)
    nodes, source, sink = np.arange(count), count, count + 1
    tails = np.concatenate([graph.firsts, graph.seconds, np.where(gains > 0, source, nodes)])
    heads = np.concatenate([graph.seconds, graph.firsts, np.where(gains > 0, nodes, sink)])
    capacities = np.rint(_UNITS * np.concatenate([links, links, np.abs(gains)])).astype(np.int32)
    network = sparse.csr_array((capacities, (tails, heads)), shape=(count + 2, count + 2))
    spare = network - maximum_flow(network, source, sink).flow
    spare.eliminate_zeros()
    chosen = np.zeros(count + 2, bool)
    chosen[breadth_first_order(spare, source, return_predecessors=False)] = True
    return chosen[:count]
