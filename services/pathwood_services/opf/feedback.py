"""Relevance feedback by Optimum-Path Forest (Li, Zhu and Xu).

The marks grow a forest of two classes. Candidates that it calls relevant come first, and on either
side of that line the order is by *irrelevance*, `dU / (dU + dV)`: the mean distances to the
relevant and to the irrelevant prototypes.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_learning.pool import LEADING_CANDIDATES, Asking, Pool, Ranking
from pathwood_services.opf.forest import UNLABELLED, OptimumPathForest, Plan
from pathwood_services.opf.spanning import Distance

__all__ = [
    "Distance",
    "Feedback",
    "Forest",
    "Irrelevance",
    "Optimisation",
    "Options",
    "Plan",
    "rank",
]

_ROWS_AT_ONCE = 2048
_IRRELEVANT, _RELEVANT = 0, 1
# Stands in for the distance to a class with no marks: that of unit vectors at a cosine of 0.5.
_HORIZON = {Distance.EUCLIDEAN: 1.0, Distance.COSINE: 0.5}
# Whole branches share one path cost; this much of the direct measure puts them in order.
_TIE_BREAK = 0.01


class Forest(StrEnum):
    SUPERVISED = "supervised"
    """Paths run through the marks alone."""
    SEMI_SUPERVISED = "semi_supervised"
    """Paths run through the leading candidates too."""


class Optimisation(StrEnum):
    GLOBAL = "global"
    """Every round grows a new forest from all the marks."""
    LOCAL = "local"
    """The first rounds that hold both kinds of mark fix the roots; later marks join their trees."""


class Feedback(StrEnum):
    GREEDY = "greedy"
    """Ask about the best results."""
    PLANNED = "planned"
    """Ask about the most irrelevant of the candidates classified relevant."""


class Irrelevance(StrEnum):
    DIRECT = "direct"
    """From the straight distances to the prototypes."""
    PATH_COST = "path_cost"
    """From the costs of the cheapest paths to them."""


@dataclass(frozen=True)
class Options:
    forest: Forest = Forest.SUPERVISED
    plan: Plan = Plan.CHEAPEST_ROOT
    optimisation: Optimisation = Optimisation.GLOBAL
    feedback: Feedback = Feedback.GREEDY
    distance: Distance = Distance.EUCLIDEAN
    irrelevance: Irrelevance = Irrelevance.PATH_COST


def rank(pool: Pool, asking: Asking, options: Options) -> Ranking:
    """Score the pool's candidates and choose which of them to judge next."""
    points = pool.mixed_views()
    marks, candidates = points[pool.marks], points[pool.candidates]
    if (pool.grades > 0).all() or (pool.grades < 0).all():
        scores = _score_by_one_class(marks, pool.grades, candidates, options.distance)
    else:
        forest, root_weights = _grow(marks, pool.grades, pool.rounds, candidates, options)
        scores = _score_by_forest(forest, root_weights, candidates, options)
    # As in the paper, a search starts by judging its first results.
    planned = options.feedback is Feedback.PLANNED and (pool.rounds.any() or pool.grades.min() < 0)
    questions = (_planned if planned else _greedy)(scores[:LEADING_CANDIDATES])
    return Ranking(scores, questions[: asking.items], feature_weights=dict(pool.view_weights))


def _grow(
    marks: Matrix, grades: Vector, rounds: Indices, candidates: Matrix, options: Options
) -> tuple[OptimumPathForest, Vector]:
    """The forest, and the strength of the mark on each of its roots."""
    relevant = grades > 0
    labels = np.where(relevant, _RELEVANT, _IRRELEVANT)
    founding_round = rounds.max()
    if options.optimisation is Optimisation.LOCAL:
        founding_round = max(rounds[relevant].min(), rounds[~relevant].min())
    founders = rounds <= founding_round
    carriers = candidates[: LEADING_CANDIDATES if options.forest is Forest.SEMI_SUPERVISED else 0]
    forest = OptimumPathForest.grow(
        np.concatenate([marks[founders], carriers]),
        np.pad(labels[founders], (0, len(carriers)), constant_values=UNLABELLED),
        options.distance,
    )
    for later in np.unique(rounds[~founders]):
        forest = forest.joined(marks[rounds == later], labels[rounds == later])
    return forest, np.abs(grades[founders][np.flatnonzero(forest.is_root)])


def _score_by_forest(
    forest: OptimumPathForest, root_weights: Vector, candidates: Matrix, options: Options
) -> Vector:
    shares = forest.root_shares(root_weights)
    roots = forest.samples[forest.is_root]
    relevance = _relevance(_mean_distances(roots, shares, candidates, options.distance))
    if options.irrelevance is Irrelevance.PATH_COST:
        by_path = _relevance(forest.mean_path_costs(candidates, shares))
        relevance = (1 - _TIE_BREAK) * by_path + _TIE_BREAK * relevance
    costs = forest.class_costs(candidates, options.plan)
    margins = costs[:, _IRRELEVANT] - costs[:, _RELEVANT]
    classified_relevant = np.where(margins == 0, relevance > 0.5, margins > 0)
    return np.asarray((classified_relevant + relevance) / 2, np.float32)


def _score_by_one_class(
    marks: Matrix, grades: Vector, candidates: Matrix, distance: Distance
) -> Vector:
    """With no border there are no prototypes, so every mark serves as one."""
    spans = _mean_distances(marks, (grades / grades.sum())[:, None], candidates, distance)[:, 0]
    nearness = _HORIZON[distance] / (_HORIZON[distance] + spans)
    # Being unlike the irrelevant marks is no proof of relevance: those scores stay under 0.5.
    return np.asarray(nearness if grades[0] > 0 else (1 - nearness) / 2, np.float32)


def _mean_distances(
    roots: Matrix, shares: Matrix, candidates: Matrix, distance: Distance
) -> Matrix:
    """(candidates, classes) the mean distance to each class's roots."""
    runs = np.split(candidates, range(_ROWS_AT_ONCE, len(candidates), _ROWS_AT_ONCE))
    return np.concatenate([distance.between(roots, run).T @ shares for run in runs])


def _relevance(spans: Matrix) -> Vector:
    """1 minus the irrelevance."""
    totals = spans.sum(axis=1)
    relevance = np.full(len(spans), 0.5, np.float32)
    np.divide(spans[:, _IRRELEVANT], totals, out=relevance, where=totals > 0)
    return relevance


def _greedy(scores: Vector) -> Indices:
    return np.argsort(-scores, kind="stable")


def _planned(scores: Vector) -> Indices:
    """The relevant side from its far end, and after it the best of the rest."""
    return np.lexsort((np.abs(scores - 0.5), scores <= 0.5))
