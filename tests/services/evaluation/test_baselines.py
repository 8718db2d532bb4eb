import numpy as np
import pytest
from sklearn.svm import SVC

from pathwood_learning.arrays import unit
from pathwood_services.evaluation import baselines
from pathwood_services.evaluation.simulation import Protocol
from pathwood_services.evaluation.truth import Query

VECTORS = unit(np.random.default_rng(0).normal(size=(60, 8)))
YES, NO = VECTORS[:3], VECTORS[3:7]


def offer_after_marks(strategy):
    space = baselines.Space([str(row) for row in range(60)], VECTORS)
    search = space.method(strategy)(Query(frozenset(), "0"), Protocol(page_size=5), 100)
    next(search)
    return search.send({"relevant": list("12"), "irrelevant": list("3456")})


def ordered_by(key):
    return [
        str(row) for row in sorted(range(7, 60), key=lambda row: key(VECTORS[row]), reverse=True)
    ]


def by_best_score(x):
    yes, no = max(YES @ x), max(NO @ x)
    return (True, yes) if yes > no else (False, -no)


@pytest.mark.parametrize(
    ("strategy", "formula"),
    [
        (baselines.no_feedback, lambda x: x @ YES[0]),
        (baselines.average_vector, lambda x: x @ (2 * YES.mean(0) - NO.mean(0))),
        (baselines.rocchio(0.8), lambda x: x @ (YES.mean(0) - 0.8 * NO.mean(0))),
        (baselines.sum_scores, lambda x: sum(YES @ x) - sum(NO @ x)),
        (baselines.best_score, by_best_score),
    ],
)
def test_a_strategy_follows_its_formula_and_asks_about_its_best(strategy, formula):
    offer = offer_after_marks(strategy)
    assert offer.results == ordered_by(formula)
    assert offer.to_judge == offer.results[:5]


def test_svm_active_equals_a_gaussian_svm_and_asks_at_its_boundary():
    machine = SVC(C=100, gamma=0.5).fit(VECTORS[:7], np.arange(7) < 3)
    offer = offer_after_marks(baselines.svm_active(0.5))
    assert offer.results == ordered_by(lambda x: machine.decision_function([x])[0])
    assert offer.to_judge == ordered_by(lambda x: -abs(machine.decision_function([x])[0]))[:5]
