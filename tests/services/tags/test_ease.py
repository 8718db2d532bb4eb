import numpy as np
import pytest
from sklearn.linear_model import Ridge

from pathwood_services.tags import ease
from pathwood_services.tags.experts import TagLists
from tests.services.tags.planted import ignore, lessons_of, matrix

RANDOM = np.random.default_rng(0)
CARRIED = (RANDOM.random((300, 12)) < np.linspace(0.6, 0.05, 12)).astype(float)


def weights_of(lessons, ridge):
    links = ease.Cooccurrence(lessons, ignore).solve(ridge)
    weights = links.scores(TagLists.of(matrix(np.eye(12))))
    assert np.array_equal(links.contributions(np.arange(12), np.arange(12)), weights.T)
    return weights


@pytest.mark.parametrize("judged", [False, True])
def test_each_tag_is_a_ridge_regression_on_the_others(judged, monkeypatch):
    monkeypatch.setattr(ease, "_PAIRS_A_STEP", 500)
    random = np.random.default_rng(1)
    given = CARRIED * (1 - judged * 0.9 * random.random(CARRIED.shape))
    rejected = judged * (CARRIED == 0) * (random.random(CARRIED.shape) < 0.1)
    weights = weights_of(lessons_of(matrix(given), matrix(rejected)), 7)
    for tag in range(12):
        others = CARRIED * (np.arange(12) != tag)
        oracle = Ridge(7, fit_intercept=False).fit(others, (given - rejected)[:, tag])
        assert weights[:, tag] == pytest.approx(oracle.coef_, abs=1e-5)


def test_tags_beyond_the_solved_ones_are_linked_by_their_counts(monkeypatch):
    monkeypatch.setattr(ease, "SOLVED_TAGS", 6)
    monkeypatch.setattr(ease, "_PAIRS_A_STEP", 500)
    lessons = lessons_of(matrix(CARRIED))
    counts = CARRIED.T @ CARRIED
    expected = counts / (counts.diagonal() + 7)[:, None] * (1 - np.eye(12))
    rare = ~np.isin(np.arange(12), lessons.commonest(6))
    involved = rare[:, None] | rare
    assert weights_of(lessons, 7)[involved] == pytest.approx(expected[involved])


def test_tags_that_always_come_together_need_no_ridge():
    twins = np.repeat(CARRIED[:, :6], 2, axis=1)
    assert weights_of(lessons_of(matrix(twins)), 0)[0, 1] == pytest.approx(1, abs=0.01)
