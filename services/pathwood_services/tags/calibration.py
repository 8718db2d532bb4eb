"""From blended scores to the chance that a tag is right, and from a precision to a threshold."""

from typing import NamedTuple

import numpy as np

from pathwood_learning.arrays import Indices, Matrix, Vector

LONGEST_LIST = 12
"""Lists with more known tags than this are calibrated as if they had this many."""
PRECISION_STEPS = 1000
UNREACHABLE = 2.0
_LEAST_LOG_SHARE = np.float32(-80)


class Shares(NamedTuple):
    """Each row's softmax. Its sum before scaling tells how much evidence the row had in all."""

    logarithms: Matrix
    roots: Matrix
    log_totals: Matrix
    """(rows, 1)"""


def shares(scores: Matrix, counts: Matrix | None = None) -> Shares:
    """`scores` are −∞ for known tags. A sampled tag stands for `counts` of its kind."""
    # The floor is for a row in which every tag is known.
    peaks = scores.max(axis=1, keepdims=True, initial=-1e6)
    logarithms = scores - peaks
    roots = np.exp(np.maximum(logarithms, _LEAST_LOG_SHARE) * np.float32(0.5))
    totals = np.vecdot(roots, roots if counts is None else roots * counts)[:, None]
    log_totals = np.log(totals)
    logarithms -= log_totals
    roots /= np.sqrt(totals)
    return Shares(logarithms, roots, log_totals + peaks)


class Calibration(NamedTuple):
    weights: Matrix
    """(situations, signals): the blend."""
    slopes: Matrix
    """(situations, 3): log-odds for each unit of a share's logarithm and root, and of the total."""
    intercepts: Matrix
    """(situations, `LONGEST_LIST` + 1), by the number of known tags."""
    name_line: Vector
    """The slope and intercept of the log-odds of a tag that is scored by its name alone."""
    thresholds: Vector
    """For each precision from 0 to 1 in `PRECISION_STEPS`, the least confidence that reaches it."""

    def log_odds(self, softmax: Shares, situations: Indices, sizes: Indices) -> Matrix:
        slopes = self.slopes[situations]
        intercepts = self.intercepts[situations, np.minimum(sizes, LONGEST_LIST)]
        odds: Matrix = softmax.logarithms * slopes[:, :1]
        odds += softmax.roots * slopes[:, 1:2]
        odds += softmax.log_totals * slopes[:, 2:] + intercepts[:, None]
        return odds


def least_confidences(confidences: Vector, right: Vector, counts: Vector) -> Vector:
    """Tabulate `Calibration.thresholds` from judged suggestions, each standing for `counts`."""
    levels, level_of = np.unique(-confidences, return_inverse=True)
    made = np.bincount(level_of, counts).cumsum()
    precisions = np.bincount(level_of, counts * right).cumsum() / made
    best_from_here = np.maximum.accumulate(precisions[::-1])
    targets = np.arange(PRECISION_STEPS + 1) / PRECISION_STEPS
    ascending = np.append(-levels[::-1], UNREACHABLE).astype(np.float32)
    return ascending[np.searchsorted(best_from_here, targets)]
