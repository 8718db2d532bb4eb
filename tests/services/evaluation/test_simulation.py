import numpy as np
import pytest

import pathwood
from pathwood_services.evaluation.metrics import Metric
from pathwood_services.evaluation.simulation import Offer, Protocol, served, simulate
from pathwood_services.evaluation.truth import Query, Truth
from pathwood_services.evaluation.user import SimulatedUser

NO_TAGS = Truth({}, {})
QUERY = Query(frozenset("abcd"), "a")


def in_order(order):
    """A method that learns nothing, and asks about its first results."""

    def search(_query, protocol, depth):
        left = list(order)
        while True:
            marks = yield Offer(left[:depth], left[: protocol.page_size])
            left = [item for item in left if item not in marks["relevant"] + marks["irrelevant"]]

    return search


def test_scores_equal_those_worked_out_by_hand():
    metrics = [Metric.parse(name) for name in ("r-precision", "precision@2", "unmarked@2")]
    scores = simulate(in_order("xybzwvcd"), NO_TAGS, [QUERY], Protocol(4, page_size=2), metrics)
    # The rankings are a|xyb, a|bzw, ab|wv, ab|cd and abcd|.
    assert scores[:, 0].tolist() == [
        [0.5, 0.5, 0.5, 1, 1],
        [0.5, 1, 1, 1, 1],
        [0, 0.5, 0, 1, 0],
    ]


def test_wrong_marks_stay_where_the_user_put_them():
    always_wrong = Protocol(1, page_size=3, wrong=1)
    # b is thrown out and x and y are accepted, which leaves axy|c.
    assert simulate(in_order("bxycd"), NO_TAGS, [QUERY], always_wrong)[0, 0].tolist() == [0.5, 0.5]


def test_a_search_by_words_has_no_example_to_its_credit():
    words = Query(frozenset("ab"), text="red")
    assert simulate(in_order("xayb"), NO_TAGS, [words], Protocol(0)).item() == 0.5


def test_a_tag_is_relevant_when_most_of_its_carriers_are():
    truth = Truth({}, {"most": {"a", "b", "x"}, "half": {"a", "x"}, "none": {"y"}})
    assert SimulatedUser(truth, QUERY).judge([pathwood.Hit("b", 1), "x"], truth.carriers) == {
        "relevant": ["b"],
        "irrelevant": ["x"],
        "relevant_tags": ["most"],
        "irrelevant_tags": ["half", "none"],
    }


def test_mistakes_come_at_the_given_rate_and_do_not_depend_on_the_order_asked():
    items = [str(number) for number in range(3000)]
    mistakes = SimulatedUser(NO_TAGS, QUERY, wrong=0.1).judge(items)["relevant"]
    assert len(mistakes) == pytest.approx(300, abs=50)
    assert SimulatedUser(NO_TAGS, QUERY, wrong=0.1).judge(items[::-1])["relevant"] == mistakes[::-1]
    assert SimulatedUser(NO_TAGS, QUERY, wrong=0.1, seed=1).judge(items)["relevant"] != mistakes


@pytest.mark.parametrize("method", ["auto", "opf", "harmonic"])
def test_scores_equal_the_precision_of_a_plain_sessions_ranking(planted, method):
    (query,) = planted.truth.queries(1)
    user = SimulatedUser(planted.truth, query, wrong=0.2)
    session = planted.collection.start_session(item=query.item, method=method)
    expected = [user.precision(session.ranking(len(query.wanted)))]
    for _ in range(3):
        session.mark(**user.judge(session.page.to_judge, session.page.tags_to_judge))
        expected.append(user.precision(session.ranking(len(query.wanted))))
    session.delete()

    ours = served(planted.collection, method)
    scores = simulate(ours, planted.truth, [query], Protocol(3, wrong=0.2))
    assert scores.ravel().tolist() == expected


def test_no_session_is_left_even_when_the_evaluation_fails(planted):
    forgetful = Truth(planted.truth.members, carriers={})
    with pytest.raises(KeyError):
        simulate(served(planted.collection, "auto"), forgetful, forgetful.queries(1), Protocol())
    assert not list(planted.collection.sessions())


def test_a_search_outlasts_the_collection(planted):
    everything = Protocol(3, page_size=100)
    ours = served(planted.collection, "auto")
    scores = simulate(ours, planted.truth, planted.truth.queries(1), everything)
    np.testing.assert_array_equal(scores[0, 0, 2:], 1)
