"""`auto`, the default ranker: a Gaussian process on the views, and questions that teach it most.

A round costs one Cholesky factorisation of the marks' kernel and one product of the candidates
with the marks. `docs/auto.md` gives the reasons for each step.
"""

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import expit

from pathwood_learning.arrays import Indices, Matrix, Vector, unit
from pathwood_learning.kernel import kernel, mark_noise
from pathwood_learning.pool import LEADING_CANDIDATES, Asking, Pool, Ranking
from pathwood_services.harmonic import questions

BACKGROUND = 0
"""The views are centred on the collection, so a sample of it has nothing to add."""

# So many candidates' kernel with the marks stays in the processor's cache.
_BLOCK = LEADING_CANDIDATES // 4
_NEAR_MISS = 0.22
_FAR_MISS = -0.05
# A logistic curve, fitted to simulated searches, turns the regression into a chance.
_SLOPE = 10.0
_DIVIDE = 0.54
_LIKED_TAG_LIFT = 0.25
_DISLIKED_TAG_DROP = 0.02
_WORDING_SHARE = 0.75
_MARKS_TO_HALVE_WORDING = 5


def rank(pool: Pool, asking: Asking) -> Ranking:
    """Give each candidate its chance of being relevant, and choose what to ask next."""
    rows = pool.mixed_views()
    marks, candidates = rows[pool.marks], rows[pool.candidates]
    covariance = kernel(marks @ marks.T)
    np.fill_diagonal(covariance, 1 + mark_noise(pool.grades))
    # The noise keeps this positive definite, and SciPy's checked forms cost more than the work.
    factor, weights, failed = lapack.sposv(
        covariance.T, _targets(marks, pool.grades), lower=True, overwrite_a=True
    )
    if failed:
        raise ArithmeticError("the marks' kernel is not positive definite; views must be unit rows")
    fit = np.empty(len(candidates), np.float32)
    for start in range(0, len(candidates), _BLOCK):
        block = slice(start, start + _BLOCK)
        fit[block] = kernel(candidates[block] @ marks.T) @ weights
    fit = _with_words(fit, pool)
    scores = _chances(_with_keywords(fit, pool))
    if asking.items == 0 or pool.candidate_count == 0:
        return Ranking(scores, np.empty(0, np.intp), feature_weights=pool.view_weights)

    def posterior(chosen: Indices) -> Matrix:
        own = candidates[chosen]
        known = blas.strsm(1, factor, kernel(own @ marks.T).T, lower=True, overwrite_b=True)
        prior = kernel(blas.ssyrk(1, own.T, trans=True).T)
        remaining: Matrix = blas.ssyrk(-1, known, 1, prior.T, trans=True, overwrite_c=True).T
        return remaining

    # A keyword speaks for most of its carriers but settles none, so their doubt is left as it was.
    return Ranking(
        scores,
        questions.choose_items(_chances(fit[:LEADING_CANDIDATES]), posterior, asking.items),
        questions.choose_tags(scores[:LEADING_CANDIDATES], pool, asking.tags),
        pool.view_weights,
    )


def _chances(fit: Vector) -> Vector:
    chances: Vector = expit(_SLOPE * (fit - _DIVIDE)).astype(np.float32)
    return chances


def _targets(marks: Matrix, grades: Vector) -> Vector:
    """Aim at 1 for relevant marks, and at about 0, the level of unrelated items, for the rest.

    An irrelevant item that resembles the relevant ones is a near miss, and aims a little higher:
    the misses around it are still better guesses than an unrelated item.
    """
    likeness = marks @ unit(np.maximum(grades, 0) @ marks)
    return np.where(grades > 0, 1, _FAR_MISS + _NEAR_MISS * np.clip(likeness, 0, 1))


def _with_keywords(fit: Vector, pool: Pool) -> Vector:
    """A yes lifts a keyword's carriers. A no only says that most are not wanted, and does less."""
    if not pool.tag_grades.any():
        return fit
    tags = pool.tags[pool.candidates]
    liked = 1 - np.exp(-_LIKED_TAG_LIFT * (tags @ np.maximum(pool.tag_grades, 0)))
    disliked = _DISLIKED_TAG_DROP * np.minimum(tags @ np.maximum(-pool.tag_grades, 0), 1)
    moved: Vector = fit + liked * np.maximum(1 - fit, 0) - disliked
    return moved


def _with_words(fit: Vector, pool: Pool) -> Vector:
    """Blend in the query's words: much on the page that they join, and less as marks come."""
    if pool.wording is None:
        return fit
    judged = float(np.abs(pool.grades[pool.rounds > pool.wording_round]).sum())
    share = _WORDING_SHARE * pool.wording_share / (1 + judged / _MARKS_TO_HALVE_WORDING)
    return fit + share * (pool.wording[pool.candidates] - fit)
