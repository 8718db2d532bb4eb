from dataclasses import replace

import numpy as np
import pytest

from pathwood_learning.arrays import unit
from pathwood_learning.pool import Asking
from pathwood_services.harmonic.auto import rank
from tests.services.ranker_contract import (
    CLASSES,
    MIXED,
    PAGE,
    RankerContract,
    assert_well_formed,
    overwritten,
    planted,
)


class TestContract(RankerContract):
    @pytest.fixture
    def ranker(self):
        return rank


def scores(pool):
    return rank(pool, Asking(0, 0)).scores


def with_tag_grade(pool, tag, grade):
    tag_grades = pool.tag_grades.copy()
    tag_grades[tag] = grade
    return replace(pool, tag_grades=tag_grades)


@pytest.mark.parametrize("grades", [[1], [1] * 6, MIXED, [1, -1, -1, -1] * 300])
def test_one_half_divides_the_wanted_class_from_the_rest(grades):
    pool, classes = planted(grades, noise=0.08)
    assert ((scores(pool) > 0.5) == (classes[pool.candidates] == 0)).mean() > 0.97


def test_wrong_marks_are_outvoted():
    pool, classes = planted([1, -1, -1] * 20)
    grades = pool.grades.copy()
    grades[5::10] *= -1
    best = np.argsort(-scores(replace(pool, grades=grades)))[:40]
    assert (classes[pool.candidates][best] == 0).mean() >= 0.95


def test_a_relevant_class_with_two_modes_keeps_both():
    pool, classes = planted([1, 1, *[-1] * 8])
    grades = np.where(classes[pool.marks] <= 1, 1, -1).astype(np.float32)
    best = np.argsort(-scores(replace(pool, grades=grades)))[:80]
    assert (classes[pool.candidates][best] <= 1).mean() >= 0.95


def test_a_mark_counts_by_its_grade():
    pool, classes = planted([1, -1])
    likes_of_the_mark = classes[pool.candidates] == 1
    means = [
        scores(replace(pool, grades=np.array([1, grade], np.float32)))[likes_of_the_mark].mean()
        for grade in (-1, -0.5, -0.01, 0.01, 0.5, 1)
    ]
    assert (np.diff(means) > 0).all()
    assert means[3] - means[2] < 0.01


def test_only_the_weighted_view_counts():
    pool, _ = planted(MIXED)
    noise = unit(np.random.default_rng(1).normal(size=(len(pool.affinity), 8)))
    weights = {"meaning": 1.0, "look": 0.0}
    ranking = rank(
        replace(pool, features={**pool.features, "look": noise}, view_weights=weights), PAGE
    )
    assert ranking.scores == pytest.approx(scores(pool), abs=1e-5)
    assert ranking.feature_weights == weights


def test_a_page_does_not_ask_about_the_same_thing_over_and_over():
    pool, _ = planted(MIXED)
    doubtful = unit(np.eye(16)[0] + 1.3 * np.eye(16)[9])
    pool = overwritten(pool, slice(len(MIXED), len(MIXED) + 20), doubtful)
    assert 1 <= (rank(pool, PAGE).questions < 20).sum() <= 3


@pytest.mark.parametrize(("candidates", "room"), [(3, 10), (200, 10), (700, 500)])
def test_questions_fill_the_page(candidates, room):
    pool, _ = planted(MIXED, candidates)
    ranking = rank(pool, Asking(room, 0))
    assert_well_formed(ranking, pool)
    assert len(ranking.questions) == min(candidates, room)


def test_questions_go_to_a_cluster_that_no_mark_has_reached():
    pool, classes = planted([1, 1, -1, -1, -1, -1] * 4, noise=0.05)
    unreached = np.flatnonzero(classes[pool.candidates] == 4)[:15]
    noise = np.random.default_rng(1).normal(scale=0.05, size=(15, 16))
    pool = overwritten(pool, len(pool.grades) + unreached, unit(np.eye(16)[[0, 9]].sum(0) + noise))
    ranking = rank(pool, PAGE)
    assert ranking.questions[0] in unreached
    assert ranking.scores.argmax() not in unreached


def test_the_wanted_keywords_are_asked_and_never_again():
    pool, _ = planted(MIXED)
    assert set(rank(pool, PAGE).tag_questions) == {0, CLASSES}
    asked = rank(with_tag_grade(with_tag_grade(pool, 0, 1), 3, -1), Asking(10, 99)).tag_questions
    assert asked[0] == CLASSES
    assert not {0, 3} & set(asked)


@pytest.mark.parametrize("grade", [1, -1])
def test_a_keyword_moves_its_carriers_by_its_grade(grade):
    pool, _ = planted(MIXED)
    carriers = pool.tags[pool.candidates].toarray()[:, 1] > 0
    half, full = (scores(with_tag_grade(pool, 1, grade * part)) - scores(pool) for part in (0.5, 1))
    assert (grade * full[carriers] > grade * half[carriers]).all()
    assert (grade * half[carriers] > 0).all()
    assert not full[~carriers].any()


def test_words_lead_the_first_page_and_yield_to_marks():
    def first_class(grades, **wording):
        pool, classes = planted(grades)
        worded = replace(pool, wording=(classes == 1).astype(np.float32), **wording)
        return set(classes[pool.candidates][np.argsort(-scores(worded))[:40]])

    assert first_class([1]) == {1}
    assert first_class([1, -1] * 10) == {0}
    assert first_class([1, -1] * 10, wording_round=2) == {1}
    assert first_class([1], wording_share=0.2) == {0}


def test_a_failed_factorisation_gives_no_ranking():
    pool = overwritten(planted(MIXED)[0], slice(2), 2 * np.eye(16)[0])
    with pytest.raises(ArithmeticError, match="positive definite"):
        scores(pool)
