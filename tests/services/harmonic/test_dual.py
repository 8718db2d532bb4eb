from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from pathwood_learning.arrays import unit
from pathwood_learning.pool import Asking
from pathwood_services.harmonic.dual import Mode, Options, PseudoMarks, Sampling, rank
from tests.services.ranker_contract import CLASSES, MIXED, PAGE, RankerContract, planted

VARIANTS = {
    "defaults": Options(),
    "method 1": Options(pseudo_marks=PseudoMarks.GRAPH_SCORE, mode=Mode.KEYWORDS_FIRST),
    "no pseudo-marks": Options(pseudo_marks=PseudoMarks.NONE, mode=Mode.IMAGES_FIRST),
    "no prior": Options(prior_weight=0, image_sampling=Sampling.RANDOM, keyword_share=0.5),
}
METHOD_1 = Options(pseudo_marks=PseudoMarks.GRAPH_SCORE)


class TestContract(RankerContract):
    @pytest.fixture(params=VARIANTS)
    def ranker(self, request):
        return partial(rank, options=VARIANTS[request.param], state=b"")


def page(pool, asking=PAGE, **options):
    ranking = rank(pool, asking, Options(**options), b"")
    return len(ranking.questions), len(ranking.tag_questions)


def judged(pool, tag_grades):
    grades = pool.tag_grades.copy()
    grades[list(tag_grades)] = list(tag_grades.values())
    return replace(pool, tag_grades=grades)


@pytest.mark.parametrize("grades", [MIXED, [1, -1] * 2500], ids=["7 marks", "5,000 marks"])
def test_one_half_divides_the_wanted_class_from_the_rest(grades):
    pool, classes = planted(grades)
    scores = rank(pool, PAGE, Options(), b"").scores
    assert ((scores > 0.5) == (classes[pool.candidates] == 0)).mean() > 0.97


def test_a_keyword_mark_moves_its_carriers_by_its_grade():
    pool, _ = planted(MIXED, noise=0.4)
    carriers = pool.tags[pool.candidates].toarray()[:, 0] > 0
    means = [
        rank(judged(pool, {0: grade}), PAGE, Options(), b"").scores[carriers].mean()
        for grade in (-1, -0.3, 0.3, 1)
    ]
    assert (np.diff(means) > 0).all()


def test_certainty_asks_about_the_results_and_their_keywords_once():
    pool, _ = planted(MIXED)
    ranking = rank(pool, PAGE, Options(image_sampling=Sampling.CERTAINTY), b"")
    assert ranking.questions.tolist() == np.argsort(-ranking.scores)[:10].tolist()
    assert set(ranking.tag_questions) == {0, CLASSES}
    again = rank(judged(pool, {0: 1}), PAGE, Options(), b"").tag_questions
    assert again[0] == CLASSES
    assert 0 not in again


def test_uncertainty_asks_about_the_dividing_line():
    pool, _ = planted(MIXED, noise=0.4)
    ranking = rank(pool, PAGE, Options(image_sampling=Sampling.UNCERTAINTY), b"")
    gaps = np.abs(ranking.scores - 0.5)
    assert gaps[ranking.questions].tolist() == np.sort(gaps)[:10].tolist()


def test_random_questions_follow_the_seed():
    pool, _ = planted(MIXED)
    options = Options(image_sampling=Sampling.RANDOM, keyword_sampling=Sampling.RANDOM)
    rankings = [rank(pool, Asking(10, 5, seed), options, b"") for seed in (1, 1, 2)]
    first, same, other = ((r.questions.tolist(), r.tag_questions.tolist()) for r in rankings)
    assert first == same
    assert first[0] != other[0]
    assert first[1] != other[1]


def test_modes_split_the_page():
    early, late = planted(MIXED)[0], planted(MIXED * 2)[0]
    assert page(early) == (10, 2)
    assert page(early, keywords_only=True) == (0, 2)
    assert page(early, Asking(4, 2), mode=Mode.KEYWORDS_FIRST) == (0, 6)
    assert page(judged(early, dict.fromkeys(range(7), -1)), mode=Mode.KEYWORDS_FIRST) == (9, 3)
    assert page(early, Asking(3, 0), mode=Mode.IMAGES_FIRST) == (3, 0)
    assert page(early, Asking(6, 0), mode=Mode.IMAGES_FIRST) == (4, 2)
    assert page(late, Asking(6, 0), mode=Mode.IMAGES_FIRST) == (0, 6)


def test_a_keyword_share_splits_the_page():
    pool, _ = planted(MIXED)
    assert page(pool, keyword_share=0.25) == (9, 3)
    assert page(pool, keyword_share=0) == (12, 0)
    assert page(planted(MIXED, tags=0)[0], keyword_share=0.5) == (12, 0)
    assert page(replace(pool, collection_size=20), keyword_share_from_counts=True) == (6, 6)


def test_a_keyword_share_holds_over_rounds_of_one_question():
    pages = [page(planted([1] * n, 20)[0], Asking(1, 0), keyword_share=0.3) for n in range(1, 101)]
    assert set(pages) == {(1, 0), (0, 1)}
    assert 20 <= pages.count((0, 1)) <= 40


def test_method_2_leans_on_the_family_that_sorts_the_marks():
    pool, classes = planted(MIXED * 3)
    noise = unit(np.random.default_rng(1).random(pool.features["meaning"].shape))
    pool = replace(
        pool, features={**pool.features, "colour": pool.features["meaning"], "shape": noise}
    )
    learned = rank(pool, PAGE, Options(), b"")
    plain = rank(pool, PAGE, Options(pseudo_marks=PseudoMarks.NONE), b"")
    assert plain.feature_weights["colour"] == plain.feature_weights["shape"]
    assert learned.feature_weights["colour"] > 3 * learned.feature_weights["shape"]
    wanted = classes[pool.candidates] == 0
    assert learned.scores[wanted].mean() > plain.scores[wanted].mean()


def test_method_1_carries_words_into_the_next_round():
    pool, classes = planted(MIXED)
    first = rank(pool, PAGE, METHOD_1, b"")
    second = rank(pool, PAGE, METHOD_1, first.state)
    wanted = classes[pool.candidates] == 0
    assert (second.scores[wanted] > first.scores[wanted]).all()


def test_state_lapses_when_the_codebook_changes():
    state = rank(planted(MIXED)[0], PAGE, METHOD_1, b"").state
    changed, _ = planted(MIXED, background=50)
    fresh = rank(changed, PAGE, METHOD_1, b"").scores
    assert rank(changed, PAGE, METHOD_1, state).scores.tolist() == fresh.tolist()


def test_foreign_or_damaged_state_is_refused():
    pool, _ = planted(MIXED)
    state = rank(pool, PAGE, METHOD_1, b"").state
    for garbage in (b"\x00", b"x" * 100, state[:8], state[:-1], state + b"\x00"):
        with pytest.raises(ValueError, match="state is"):
            rank(pool, PAGE, METHOD_1, garbage)


@pytest.mark.parametrize(
    "options",
    [
        {"keyword_share": 1.5},
        {"keyword_share": np.nan},
        {"keyword_share": 0.1, "keyword_share_from_counts": True},
        {"prior_weight": -1},
        {"prior_weight": np.inf},
    ],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Options(**options)
