"""Labels for a whole collection from a few, by diffusion on its neighbour graph.

Two kinds of evidence are multiplied. Random walks from a class's seeds follow clusters of any
shape. The likeness of an item's neighbourhood to the mean of those seeds holds where clusters
overlap, and where no walk arrives. Past the graph, time is O(items · classes) and memory O(items).
"""

import numpy as np
from scipy import sparse

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector, unit
from pathwood_learning.graph import neighbour_graph

_NEIGHBOURS = 12
_CLASSES_AT_ONCE = 32
# For each diffusion, the chance of walking onward and the number of steps.
_WALK = (0.95, 40)
_SMOOTHING = (0.6, 5)
_LIKENESS_WEIGHT = 12.0
_TEMPERATURE = 2.0
# The likeness that any item is taken to have to some class with no seed.
_STRANGER_LIKENESS = 0.2
# Confidence is halved for an item that walks reach this often, relative to the median item.
_FAINT_REACH = 0.1
_UNREACHED = 1e-20


def spread_labels(vectors: Matrix, seeds: Indices, classes: Indices) -> tuple[Indices, Vector]:
    """Give every row one of the `classes` of the rows `seeds`, and a confidence from 0 to 1.

    The confidence is roughly the chance of being right. It is 1 for the seeds, and 0 where no walk
    from a seed arrives.
    """
    _check(vectors, seeds, classes)
    count = len(vectors)
    names, positions, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    members = sparse.csc_array(
        (1 / sizes[positions], (seeds, positions)), shape=(count, len(names)), dtype=np.float32
    )
    vectors = unit(vectors)
    # In a small collection, a full set of neighbours would join every cluster to the others.
    graph = neighbour_graph(vectors, min(_NEIGHBOURS, max(count // (2 * len(names)), 1)))
    per_degree = sparse.diags_array(1 / (graph.sum(axis=1) + _UNREACHED), format="csr")
    walk = (per_degree @ graph).tocsr().astype(np.float32)
    vectors = unit(vectors - vectors.mean(axis=0))

    labels = np.zeros(count, np.intp)
    best, total = np.full((2, count), -np.inf, np.float32)
    reach = np.zeros(count, np.float32)
    for start in range(0, len(names), _CLASSES_AT_ONCE):
        some = members[:, start : start + _CLASSES_AT_ONCE]
        visits = _diffuse(walk, (per_degree @ some).astype(np.float32).toarray(), *_WALK)
        likeness = _diffuse(walk, vectors @ unit(some.T @ vectors).T, *_SMOOTHING)
        evidence = _evidence(visits, likeness)
        strongest = evidence.max(axis=1)
        labels = np.where(strongest > best, start + evidence.argmax(axis=1), labels)
        best = np.maximum(best, strongest)
        total = np.logaddexp(total, np.logaddexp.reduce(evidence, axis=1))
        reach += visits.sum(axis=1)

    # One more rival stands for all the classes that have no seed.
    total = np.logaddexp(total, _evidence(reach, _STRANGER_LIKENESS))
    faint = _FAINT_REACH * np.median(reach[reach > 0])
    confidences = (np.exp(best - total) * reach / (reach + faint)).astype(np.float32)
    labels[seeds], confidences[seeds] = positions, 1
    return names[labels], confidences


def _diffuse(walk: SparseMatrix, sources: Matrix, onward: float, steps: int) -> Matrix:
    """Steps of `f ← (1 − a)·sources + a·P·f`, where `a` is the chance of walking `onward`."""
    spread, kept = sources, np.float32(1 - onward) * sources
    for _ in range(steps):
        spread = walk @ spread
        spread *= onward
        spread += kept
    return spread


def _evidence(visits: Matrix, likeness: Matrix | float) -> Matrix:
    """The logarithm of a class's odds, up to a constant for each item."""
    odds = np.log(visits + _UNREACHED) + _LIKENESS_WEIGHT * likeness
    return np.asarray(odds / _TEMPERATURE, np.float32)


def _check(vectors: Matrix, seeds: Indices, classes: Indices) -> None:
    if not len(seeds) or seeds.shape != classes.shape:
        raise ValueError(
            f"there are {len(seeds)} seeds and {len(classes)} classes; "
            "give at least one seed, and a class for each"
        )
    if len(outside := seeds[(seeds < 0) | (seeds >= len(vectors))]):
        raise ValueError(f"seed {outside[0]} is not one of the {len(vectors)} rows")
    rows, _ = np.unique([seeds, classes], axis=1)
    if len(torn := rows[1:][np.diff(rows) == 0]):
        raise ValueError(f"seed {torn[0]} has two classes; give it one")
    if len(broken := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        raise ValueError(f"vector {broken[0]} holds NaN or infinity; leave it out")
