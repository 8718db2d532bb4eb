"""What every ranker owes its caller, and pools with a planted answer to check it on."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from pathwood_learning.arrays import unit
from pathwood_learning.pool import LEADING_CANDIDATES, Asking, Pool

CLASSES = 5
PAGE = Asking(items=10, tags=2)


def planted(grades, candidates=200, *, background=60, tags=2 * CLASSES, noise=0.12):
    """A pool in which class 0 is wanted, and the class of each of its rows.

    Tag `c` is on half of class `c`, and tag `CLASSES + c` on the other half.
    """
    random = np.random.default_rng(0)
    grades = np.array(grades, np.float32)
    others = 1 + (np.cumsum(grades < 0) - 1) % (CLASSES - 1)
    classes = np.r_[np.where(grades > 0, 0, others), np.arange(candidates + background) % CLASSES]
    rows = unit(np.eye(16)[classes] + random.normal(scale=noise, size=(len(classes), 16)))
    affinity = rows @ unit(grades @ rows[: len(grades)])
    ranked = slice(len(grades), len(grades) + candidates)
    order = np.arange(len(rows))
    order[ranked] = order[ranked][np.argsort(-affinity[ranked])]
    carried = np.eye(2 * CLASSES)[classes + CLASSES * random.integers(2, size=len(rows))]
    pool = Pool(
        features={"meaning": rows[order]},
        grades=grades,
        rounds=(np.arange(len(grades)) + 9) // 10,
        candidate_count=candidates,
        affinity=affinity[order],
        view_weights={"meaning": 1.0},
        tags=sparse.csr_array(carried[order, :tags], dtype=np.float32),
        tag_grades=np.zeros(tags, np.float32),
        tag_counts=carried[:, :tags].sum(axis=0).astype(np.intp),
        collection_size=len(rows),
        vocabulary_size=tags,
    )
    return pool, classes[order]


def overwritten(pool, rows, vector):
    features = pool.features["meaning"].copy()
    features[rows] = vector
    return replace(pool, features={"meaning": features})


def shortened(pool, candidates):
    kept = np.r_[: len(pool.grades) + candidates, pool.background]
    return replace(
        pool,
        features={name: rows[kept] for name, rows in pool.features.items()},
        candidate_count=candidates,
        affinity=pool.affinity[kept],
        tags=pool.tags[kept],
    )


def assert_well_formed(ranking, pool):
    assert ranking.scores.dtype == np.float32
    assert ranking.scores.shape == (pool.candidate_count,)
    assert ((ranking.scores >= 0) & (ranking.scores <= 1)).all()
    for asked, count in (
        (ranking.questions, pool.candidate_count),
        (ranking.tag_questions, len(pool.tag_grades)),
    ):
        assert asked.dtype == np.intp
        assert len(set(asked) & set(range(count))) == len(asked)
    assert sum(ranking.feature_weights.values()) == pytest.approx(1)


MIXED = [1, 1, -1, 1, -1, -1, -1]
AWKWARD = {
    "no candidates": lambda: planted(MIXED, 0)[0],
    "fewer than a page": lambda: planted(MIXED, 3, background=3)[0],
    "no tags": lambda: planted(MIXED, tags=0)[0],
    "no background": lambda: planted(MIXED, background=0)[0],
    "a single item": lambda: planted([1], 0, background=1, tags=0)[0],
    "copies marked both ways": lambda: overwritten(planted(MIXED)[0], slice(7), np.eye(16)[0]),
    "nothing but copies": lambda: overwritten(planted(MIXED)[0], slice(None), np.eye(16)[0]),
    "some rows lack the family": lambda: overwritten(planted(MIXED)[0], slice(0, None, 3), 0),
    "all rows lack the family": lambda: overwritten(planted(MIXED)[0], slice(None), 0),
    "faint marks": lambda: planted([1e-30, -1e-30, 1e-30])[0],
}


@pytest.mark.filterwarnings("error")
class RankerContract:
    """Subclass it with a fixture `ranker`, a function of a pool and an `Asking`."""

    @pytest.mark.parametrize("grades", [[1], [1] * 6, MIXED, [1, 0.3, -0.5, -1], [1] + [-1] * 12])
    def test_the_wanted_class_comes_first(self, ranker, grades):
        pool, classes = planted(grades)
        ranking = ranker(pool, PAGE)
        assert_well_formed(ranking, pool)
        best = np.argsort(-ranking.scores)[:40]
        assert (classes[pool.candidates][best] == 0).mean() >= 0.9
        assert len(np.unique(ranking.scores)) >= 0.9 * pool.candidate_count

    def test_irrelevant_marks_alone_push_their_likes_down(self, ranker):
        pool, classes = planted([-1])
        ranking = ranker(pool, PAGE)
        assert_well_formed(ranking, pool)
        assert ranking.scores.max() <= 0.5
        assert (classes[pool.candidates][np.argsort(ranking.scores)[:40]] == 1).mean() >= 0.9

    @pytest.mark.parametrize("case", AWKWARD)
    def test_awkward_pools_are_ranked(self, ranker, case):
        pool = AWKWARD[case]()
        assert_well_formed(ranker(pool, PAGE), pool)

    def test_a_long_pool_scores_and_asks_as_its_start_does(self, ranker):
        pool, _ = planted(MIXED, 2200)
        long, short = ranker(pool, PAGE), ranker(shortened(pool, LEADING_CANDIDATES), PAGE)
        assert long.scores[:LEADING_CANDIDATES] == pytest.approx(short.scores, abs=1e-4)
        assert long.questions.tolist() == short.questions.tolist()

    def test_a_page_with_no_room_has_no_questions(self, ranker):
        ranking = ranker(planted(MIXED)[0], Asking(items=0, tags=2))
        assert len(ranking.questions) == len(ranking.tag_questions) == 0
