import pytest

import pathwood
from pathwood_services.evaluation.truth import Truth


def test_labels_match_without_suffixes_and_strays_are_counted(planted):
    truth = Truth.read(planted.collection, {"000": "a", "001.jpg": "a", "002": "b", "gone": "b"})
    assert truth.members == {"a": {"000.jpg", "001.jpg"}, "b": {"002.jpg"}}
    assert (truth.unlabelled, truth.unmatched) == (122, 1)
    assert truth.carriers["class 4"] == {"120.jpg", "123.jpg"}


def test_queries_are_seeded_distinct_and_from_large_classes(planted):
    every = planted.truth.queries(1000)
    assert sorted(query.item for query in every) == list(planted.labels)[:120]
    assert all(query.wanted == planted.truth.members[planted.labels[query.item]] for query in every)
    assert planted.truth.queries(10) == every[:10] != planted.truth.queries(10, seed=1)


@pytest.mark.parametrize(
    ("labels", "problem"),
    [
        ({"gone": "a"}, "no label names an item"),
        ({"000": "a", "000.jpg": "b"}, '"000.jpg" has more than one class'),
        ({"000": "a"}, "no class has the 20 items"),
    ],
)
def test_labels_that_give_no_query_are_refused(planted, labels, problem):
    with pytest.raises(pathwood.InvalidArgument, match=problem):
        Truth.read(planted.collection, labels).queries(1)
