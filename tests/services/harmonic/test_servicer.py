import pytest

from pathwood import InvalidArgument, NotFound
from tests.samples import GROUPS, group_of, ids_of

LABELS = {f"{group}-1": f"kind of {group}" for group in GROUPS}


def test_one_label_for_each_class_spreads_to_all_and_can_be_taken_back(animals):
    preview = animals.spread_labels(LABELS, dry_run=True).wait(120)
    assert not any(item.machine_tags for item in animals.items())
    job = animals.spread_labels(LABELS).wait(120)
    assert list(job.outcomes()) == list(preview.outcomes())
    for item in animals.items():
        [(tag, confidence)] = item.machine_tags.items()
        assert (tag, 0 < confidence <= 1) == (f"kind of {group_of(item.id)}", True)
    animals.upsert(["cat-3"], tags=[["kind of cat"]])
    assert job.revert_tags() == 119
    assert ids_of(animals.items({"tags": "kind of cat"})) == ["cat-3"]


def test_tags_can_be_the_labels_and_given_ones_stay_given(animals):
    job = animals.spread_labels(tags=GROUPS).wait(120)
    assert job.counts == {"tagged": 60, "unchanged": 60}
    assert all(item.tags == [group_of(item.id)] for item in animals.items())


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"labels": {"cat-0": "cat", "cat-1": "CAT"}}, InvalidArgument, "two or more"),
        ({"labels": {"cat-0": "cat", "nope": "dog"}}, NotFound, 'item "nope"'),
        ({"tags": ["cat", "yak"]}, NotFound, 'tag "yak"'),
        ({"tags": GROUPS, "threshold": 2}, InvalidArgument, "from 0 to 1"),
    ],
)
def test_bad_labels_are_refused_at_once(animals, arguments, error, message):
    with pytest.raises(error, match=message):
        animals.spread_labels(**arguments)


@pytest.mark.parametrize(
    "option",
    [
        ("mode", "keywords_first"),
        ("mode", "images_first"),
        ("keyword_share", 0.5),
        ("keyword_share_from_counts", True),
        ("image_sampling", "random"),
        ("keyword_sampling", "uncertainty"),
        ("pseudo_marks", "graph_score"),
        ("keywords_only", True),
    ],
    ids=str,
)
def test_each_option_ranks_and_its_state_travels(animals, option):
    arguments = {"item": "cat-0", "method": "harmonic", "options": dict([option])}
    session = animals.start_session(**arguments)
    state, marks = session.page.state, {"relevant": ["cat-1"], "irrelevant_tags": ["dog"]}
    page = session.mark(**marks)
    assert list(map(group_of, ids_of(page.results))) == ["cat"] * 10
    assert animals.rank(**arguments, **marks, state=state) == page


def test_a_foreign_state_is_refused(animals):
    options = {"pseudo_marks": "graph_score"}
    with pytest.raises(InvalidArgument, match="state"):
        animals.rank(item="cat-0", method="harmonic", options=options, state=b"odd")
