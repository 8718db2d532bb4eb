import numpy as np
import pytest

from pathwood_learning.affinity import plain_query, weigh_views
from pathwood_learning.arrays import unit

pytestmark = pytest.mark.filterwarnings("error")


def marks_told_apart_by(telling, count):
    random = np.random.default_rng(0)
    grades = np.where(np.arange(count) % 2, -1, 1).astype(np.float32)
    marks = {name: random.normal(size=(count, 16)) for name in ("meaning", "look")}
    marks[telling][:, 0] += 4 * grades
    return {name: unit(rows) for name, rows in marks.items()}, grades, (np.arange(count) + 9) // 10


@pytest.mark.parametrize("telling", ["meaning", "look"])
@pytest.mark.parametrize("count", [30, 5000])
def test_the_view_that_explains_the_marks_wins(telling, count):
    weights = weigh_views(*marks_told_apart_by(telling, count))
    assert weights[telling] > 0.7
    assert sum(weights.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    "grades", [[1], [-1], [1, 1, 1], [-1, -1], [1, -1, 1, -1], [1e-30, -1e-30]]
)
def test_copies_and_marks_of_one_kind_keep_both_views(grades):
    rows = unit(np.ones((len(grades), 4)))
    weights = weigh_views(
        {"meaning": rows, "look": rows}, np.array(grades, np.float32), np.arange(len(grades))
    )
    assert min(weights.values()) > 0.1


def test_a_single_view_has_all_the_weight():
    marks, grades, rounds = marks_told_apart_by("meaning", 4)
    assert weigh_views({"meaning": marks["meaning"]}, grades, rounds) == {"meaning": 1}


def test_the_query_counts_marks_by_grade_and_views_by_weight():
    axes = np.eye(3, dtype=np.float32)
    grades = np.array([1, 0.25, -1], np.float32)
    query = plain_query({"a": axes, "b": axes, "unweighted": axes}, grades, {"a": 0.75, "b": 0.25})
    assert list(query) == ["a", "b"]
    assert query["a"].dtype == np.float32
    assert query["a"] == pytest.approx(3 * query["b"])
    assert query["a"][0] == pytest.approx(4 * query["a"][1])
    assert query["a"][2] < 0 < query["a"][1]


def test_irrelevant_marks_alone_point_away():
    axes = np.eye(3, dtype=np.float32)
    query = plain_query({"colour": axes[:2]}, -np.ones(2, np.float32), {"colour": 1})["colour"]
    assert query[0] == query[1] < query[2]
