from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pathwood_learning.arrays import unit
from pathwood_services.opf.feedback import (
    Distance,
    Feedback,
    Forest,
    Irrelevance,
    Optimisation,
    Options,
    Plan,
    rank,
)
from tests.services.ranker_contract import MIXED, PAGE, RankerContract, overwritten, planted

DIRECT = Options(irrelevance=Irrelevance.DIRECT)
VARIANTS = {
    "defaults": Options(),
    "semi-supervised": Options(forest=Forest.SEMI_SUPERVISED),
    "plan B": Options(plan=Plan.CHEAPEST_CLASS),
    "local": Options(optimisation=Optimisation.LOCAL),
    "planned cosine": Options(feedback=Feedback.PLANNED, distance=Distance.COSINE),
    "direct": DIRECT,
}


class TestContract(RankerContract):
    @pytest.fixture(params=VARIANTS)
    def ranker(self, request):
        return partial(rank, options=VARIANTS[request.param])


def on_a_circle(marks, grades, candidates):
    """A pool of points at these angles, in degrees."""
    angles = np.radians([*marks, *candidates])
    pool, _ = planted(grades, len(candidates), background=0)
    return replace(pool, features={"meaning": unit(np.c_[np.cos(angles), np.sin(angles)])})


@pytest.mark.parametrize("distance", Distance)
def test_scores_follow_irrelevance_to_the_prototypes_on_each_side_of_one_half(distance):
    pool = on_a_circle([0, 20, 60, 80], [1, 1, -1, -1], [10, 35, 45, 70])
    points = pool.features["meaning"]
    to_relevant, to_irrelevant = cdist(points[[1, 2]], points[4:], distance.value)
    expected = ([1, 1, 0, 0] + to_irrelevant / (to_relevant + to_irrelevant)) / 2
    assert rank(pool, PAGE, replace(DIRECT, distance=distance)).scores == pytest.approx(
        expected, abs=1e-4
    )


def test_path_costs_take_the_longest_step_to_each_prototype():
    pool = on_a_circle([0, 20, 80], [1, 1, -1], [-10])
    step, border = 2 * np.sin(np.radians([20, 60]) / 2)
    expected = (1 + border / (step + border)) / 2
    assert rank(pool, PAGE, Options()).scores == pytest.approx([expected], abs=1e-3)


def test_greedy_asks_about_the_best_and_planned_about_the_least_relevant():
    pool = on_a_circle([0, 80], [1, -1], [10, 20, 30, 50, 60])
    assert rank(pool, PAGE, Options()).questions.tolist() == [0, 1, 2, 3, 4]
    planned = rank(pool, PAGE, Options(feedback=Feedback.PLANNED))
    assert planned.questions.tolist() == [2, 1, 0, 3, 4]


def test_a_planned_search_starts_with_its_first_results():
    pool = on_a_circle([0], [1], [10, 20, 30])
    assert rank(pool, PAGE, Options(feedback=Feedback.PLANNED)).questions.tolist() == [0, 1, 2]


def test_semi_supervised_paths_follow_a_chain_of_candidates():
    pool = on_a_circle([0, 100], [1, -1], range(10, 80, 10))
    assert rank(pool, PAGE, Options()).scores[-1] < 0.5
    assert rank(pool, PAGE, Options(forest=Forest.SEMI_SUPERVISED)).scores[-1] > 0.5


def test_local_optimisation_keeps_the_first_roots_and_lets_later_marks_carry_paths():
    pool = on_a_circle([0, 100, 30, 60], [1, -1, 1, 1], [5, 65])
    pool = replace(pool, rounds=np.array([0, 1, 2, 3]))
    first = rank(on_a_circle([0, 100], [1, -1], [5, 65]), PAGE, DIRECT).scores
    local = rank(pool, PAGE, replace(DIRECT, optimisation=Optimisation.LOCAL)).scores
    assert local == pytest.approx(first + np.array([0, 0.5]), abs=1e-4)
    assert rank(pool, PAGE, Options()).scores.argmax() == 1


def test_a_stronger_grade_draws_the_ranking_towards_its_mark():
    for grades, best in (([1, 0.2, -1], 0), ([0.2, 1, -1], 1)):
        assert (
            rank(on_a_circle([-60, 60, 0], grades, [-65, 65]), PAGE, Options()).questions[0] == best
        )


def test_views_count_by_their_weights():
    pool, _ = planted(MIXED)
    other = overwritten(pool, slice(None), pool.features["meaning"][::-1]).features["meaning"]
    views = {**pool.features, "look": other}
    joined = np.hstack([0.6 * views["meaning"], 0.8 * other])
    apart = replace(pool, features=views, view_weights={"meaning": 0.36, "look": 0.64})
    together = replace(pool, features={"sift": joined}, view_weights={"sift": 1.0})
    expected = rank(together, PAGE, Options()).scores
    assert rank(apart, PAGE, Options()).scores == pytest.approx(expected, abs=1e-5)


def test_five_thousand_marks():
    pool, classes = planted([1, -1] * 2500)
    scores = rank(pool, PAGE, Options()).scores
    assert ((scores > 0.5) == (classes[pool.candidates] == 0)).all()
