"""The plain query that chooses a round's pool, and the weights that it gives to the views."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_learning.kernel import kernel, mark_noise
from pathwood_learning.views import LOOK, MEANING

_LOOK_SHARES = np.linspace(0, 1, 5, dtype=np.float32)
_LOOK_PRIOR = 3.5
_LOOK_PRIOR_FALL = 4.0
_WEIGHED_MARKS = 96
_IRRELEVANT_WEIGHT = 0.5


def weigh_views(marks: Mapping[str, Matrix], grades: Vector, rounds: Indices) -> dict[str, float]:
    """Say how far the marks favour each view. The weights add up to 1.

    Each mix of the views is weighed by how well its Gaussian process explains the marks. Before
    that evidence comes a hint: where most of what was asked is relevant, the user wants a broad
    kind of thing, and its looks matter little.
    """
    if LOOK not in marks:
        return {MEANING: 1.0}
    judged = grades[rounds > 0]
    hit_rate = (np.maximum(judged, 0).sum() + 1) / (np.abs(judged).sum() + 2)
    belief = _LOOK_SHARES * (_LOOK_PRIOR - _LOOK_PRIOR_FALL * hit_rate)
    if grades.min() < 0 < grades.max():
        chosen = _telling_marks(grades)
        belief += _log_evidence(marks[MEANING][chosen], marks[LOOK][chosen], grades[chosen])
    # In 32 bits, as they travel, so that a ranker in another process gives the same page.
    look = np.float32(np.clip(softmax(belief) @ _LOOK_SHARES, 0, 1))
    return {MEANING: float(1 - look), LOOK: float(look)}


def plain_query(
    marks: Mapping[str, Matrix], grades: Vector, weights: Mapping[str, float]
) -> dict[str, Vector]:
    """Build Rocchio's query: a row's affinity is the sum of `rows[name] @ query[name]`.

    With only irrelevant marks the query points away from them.
    """
    relevant, irrelevant = np.maximum(grades, 0), np.maximum(-grades, 0)
    shares = relevant / (relevant.sum() or 1)
    shares -= _IRRELEVANT_WEIGHT * irrelevant / max(irrelevant.sum(), 1)
    return {
        name: (weight * shares).astype(np.float32) @ marks[name] for name, weight in weights.items()
    }


def _telling_marks(grades: Vector) -> Indices:
    """Bound the cost: take marks of the two kinds by turns, the latest first."""
    turns = np.where(
        grades > 0, np.cumsum(grades[::-1] > 0)[::-1], np.cumsum(grades[::-1] < 0)[::-1]
    )
    return np.argsort(turns, kind="stable")[:_WEIGHED_MARKS]


def _log_evidence(meaning: Matrix, look: Matrix, grades: Vector) -> Vector:
    """The marginal likelihood of the marks under each mix, whatever their mean and scale."""
    shares = _LOOK_SHARES[:, None, None]
    cosines = (1 - shares) * (meaning @ meaning.T) + shares * (look @ look.T)
    covariances = kernel(cosines) + np.diag(mark_noise(grades)) + 1
    labels = (grades > 0).astype(np.float32)
    misfit = np.linalg.solve(covariances, labels) @ labels / len(grades)
    complexity = np.linalg.slogdet(covariances).logabsdet
    evidence: Vector = -(len(grades) * np.log(misfit + 0.01) + complexity) / 2
    return evidence
