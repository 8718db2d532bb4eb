"""The harmonic function of Zhu, Ghahramani and Lafferty, with a prior.

Clamped nodes keep their values, and each free node takes the weighted mean of its neighbours and
its own prior: `(L_uu + Λ) f_u = W_ul f_l + Λ prior_u`. The prior makes the system positive
definite on any graph, so conjugate gradients solve it, at O(edges) a step.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from pathwood_learning.arrays import Mask, SparseMatrix, Vector

_TOLERANCE = 1e-9


def solve_harmonic(graph: SparseMatrix, clamped: Mask, values: Vector, pulls: Vector) -> Vector:
    """The function's value at every node of a symmetric graph with no negative weights.

    `values` holds the marks of the `clamped` nodes and the priors of the others. `pulls` is Λ: how
    strongly each free node is held to its prior, above 0.
    """
    free = np.flatnonzero(~clamped)
    if not (pulls[free] > 0).all():
        raise ValueError("a free node has no pull towards its prior; give each a pull above 0")
    edges = graph[free].astype(np.float64)
    diagonal = edges.sum(axis=1) + pulls[free]
    drive = edges @ (values * clamped) + pulls[free].astype(np.float64) * values[free]
    system = sparse.diags_array(diagonal) - edges[:, free]
    solved, unfinished = cg(
        system, drive, values[free], rtol=_TOLERANCE, M=sparse.diags_array(1 / diagonal)
    )
    if unfinished:
        raise ValueError(f"the harmonic function did not settle in {unfinished} steps; raise Λ")
    function = values.copy()
    function[free] = solved
    return function
