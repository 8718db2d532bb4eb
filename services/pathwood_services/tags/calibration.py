"""From signals to the chance that a tag is right, and from a precision to a threshold.

The blended scores of the tags that are not known go through a softmax. The log-odds of a tag rise
with the logarithm and the root of its share, and shift with the softmax's total, which tells how
much evidence the image had in all, and with the number of known tags.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Mask, Matrix, Vector
from pathwood_services.tags.experts import TagLists

LONGEST_LIST = 12
"""Lists with more known tags than this are calibrated as if they had this many."""
PRECISION_STEPS = 1000
UNREACHABLE = 2.0
LEAST_SCORE = np.float32(-1e6)
"""The peak of a row in which every tag is known."""
LEAST_EXPONENT = np.float32(-40)
"""Twice this is still a normal number in single precision."""


class Calibration(NamedTuple):
    weights: Matrix
    """(situations, signals): the blend."""
    slopes: Matrix
    """(situations, 3): for the logarithm of the share, its root, and the logarithm of the total."""
    intercepts: Matrix
    """(situations, `LONGEST_LIST` + 1), by the number of known tags."""
    name_line: Vector
    """The slope and intercept of the log-odds of a tag that is scored by its name alone."""
    thresholds: Vector
    """For each precision from 0 to 1 in `PRECISION_STEPS`, the least confidence that reaches it."""

    def log_odds(self, signals: NDArray[np.float32], lists: TagLists, pictured: Mask) -> Matrix:
        """(rows, tags), and −∞ for the known tags."""
        scores, roots, peaks, situations = _blend(signals, self.weights, *lists, pictured)
        # NumPy's exponential is vectorised and numba's is not, hence two kernels.
        np.exp(roots, out=roots)
        odds: Matrix = _calibrate(
            scores, roots, peaks, situations, lists.starts, self.slopes, self.intercepts
        )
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


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _blend(
    signals: NDArray[np.float32], weights: Matrix, starts: Indices, columns: Indices, pictured: Mask
) -> tuple[Matrix, Matrix, Vector, Indices]:
    """Give the scores less their row's peak, the halves of those, the peaks and the situations."""
    _, rows, tags = signals.shape
    scores, halves = np.zeros((rows, tags), np.float32), np.empty((rows, tags), np.float32)
    peaks, situations = np.empty(rows, np.float32), np.empty(rows, np.intp)
    for row in range(rows):
        situations[row] = 2 * pictured[row] + (starts[row + 1] > starts[row])
        for signal, weight in enumerate(weights[situations[row]]):
            if weight:
                for tag in range(tags):
                    scores[row, tag] += weight * signals[signal, row, tag]
        for tag in columns[starts[row] : starts[row + 1]]:
            scores[row, tag] = -np.inf
        peaks[row] = peak = max(scores[row].max(), LEAST_SCORE)
        for tag in range(tags):
            scores[row, tag] -= peak
            halves[row, tag] = max(scores[row, tag] * np.float32(0.5), LEAST_EXPONENT)
    return scores, halves, peaks, situations


@njit(nogil=True, cache=True, fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def _calibrate(
    scores: Matrix,
    roots: Matrix,
    peaks: Vector,
    situations: Indices,
    starts: Indices,
    slopes: Matrix,
    intercepts: Matrix,
) -> Matrix:
    for row, situation in enumerate(situations):
        total = np.float32(0)
        for tag in range(scores.shape[1]):
            total += roots[row, tag] * roots[row, tag]
        of_share, of_root, of_total = slopes[situation]
        shift = intercepts[situation, min(starts[row + 1] - starts[row], LONGEST_LIST)]
        shift += of_total * peaks[row] + (of_total - of_share) * np.log(total)
        of_root /= np.sqrt(total)
        for tag in range(scores.shape[1]):
            scores[row, tag] = of_share * scores[row, tag] + of_root * roots[row, tag] + shift
    return scores
