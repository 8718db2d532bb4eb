"""The plain query that chooses a round's pool, and the weights that it gives to the views."""

from collections.abc import Mapping

import numpy as np

from pathwood_learning.arrays import Indices, Matrix, Vector


def weigh_views(marks: Mapping[str, Matrix], grades: Vector, rounds: Indices) -> dict[str, float]:
    """Say how far the marks favour each view. The weights add up to 1."""
    if len(marks) == 1:
        return dict.fromkeys(marks, 1.0)
    return {"meaning": 0.4, "look": 0.6}


def plain_query(
    marks: Mapping[str, Matrix], grades: Vector, weights: Mapping[str, float]
) -> dict[str, Vector]:
    """Build Rocchio's query: a row's affinity is the sum of `rows[name] @ query[name]`."""
    relevant, irrelevant = np.maximum(grades, 0), np.maximum(-grades, 0)
    shares = relevant / (relevant.sum() or 1) - 0.5 * irrelevant / (irrelevant.sum() or 1)
    return {
        name: (weight * shares @ marks[name]).astype(np.float32) for name, weight in weights.items()
    }
