import pytest

import pathwood
from tests.samples import ids_of

BUDAPEST = "Places|Hungary|Budapest"


@pytest.fixture
def archive(client, name):
    collection = client.create_collection(name, dimensions=2)
    lists = {
        "a": [BUDAPEST, "Places|Hungary|Szeged", "NYC"],
        "b": ["Places|Hungary", "New York", "NYC"],
        "c": ["Places|Peru", "Places 2", "big apple"],
    }
    collection.upsert(lists, [[1, 0], [1, 1], [0, 1]], tags=list(lists.values()))
    return collection


def counts(collection):
    return {tag.name: tag.count for tag in collection.tags.vocabulary()}


def carriers(collection, tag):
    return ids_of(collection.items({"tags": tag}))


def test_levels_count_and_match_all_under_them(archive):
    assert list(counts(archive).items()) == [
        ("big apple", 1),
        ("New York", 1),
        ("NYC", 2),
        ("Places", 3),
        ("Places|Hungary", 2),
        (BUDAPEST, 1),
        ("Places|Hungary|Szeged", 1),
        ("Places|Peru", 1),
        ("Places 2", 1),
    ]
    assert carriers(archive, "places | hungary") == ["a", "b"]
    assert ids_of(archive.search(text="Budapest")) == ["a"]


def test_renaming_a_level_moves_all_under_it(archive):
    assert carriers(archive, "Europe") == []
    assert archive.tags.rename("places|hungary", "Europe|HU") == 2
    assert archive.get("a")[0].tags == ["Europe|HU|Budapest", "Europe|HU|Szeged", "NYC"]
    assert (carriers(archive, "Europe"), carriers(archive, "Places")) == (["a", "b"], ["c"])


def test_renaming_changes_the_spelling_and_refuses_a_name_in_use(archive):
    archive.tags.rename("big apple", "Big Apple")
    assert "Big Apple" in archive.rank(item="a", tags_to_judge=20).tags_to_judge
    with pytest.raises(pathwood.AlreadyExists, match="merge"):
        archive.tags.rename("NYC", "new york")
    with pytest.raises(pathwood.NotFound, match='"Paris"'):
        archive.tags.rename("Paris", "Lutetia")
    with pytest.raises(pathwood.InvalidArgument, match="lies under"):
        archive.tags.rename("Places", "Places|Earth")


def test_merging_keeps_one_tag_and_a_persons_word(archive):
    archive.tags.review(reject=[("a", "New York")])
    assert archive.tags.merge(["NYC", "big apple"], "New York") == 3
    assert carriers(archive, "New York") == ["a", "b", "c"]
    assert archive.get("b")[0].tags == ["Places|Hungary", "New York"]
    assert not {"NYC", "big apple"} & set(counts(archive))


@pytest.mark.parametrize("target", ["New York", "Gotham"])
def test_an_alias_stands_for_its_tag_in_writes_and_filters(archive, target):
    archive.tags.alias(["NYC", "N.Y."], target)
    archive.upsert(["c"], tags=[["nyc", "n.y.", target]])
    assert archive.get("c")[0].tags == [target]
    assert archive.upsert(["c"], tags=[["NYC"]]).unchanged == 1
    assert carriers(archive, "N.Y.") == carriers(archive, target) == ["a", "b", "c"]
    assert {tag.name: tag.aliases for tag in archive.tags.vocabulary()}[target] == ["N.Y.", "NYC"]
    with pytest.raises(pathwood.InvalidArgument, match="itself"):
        archive.tags.alias(target, "NYC")
    archive.tags.unalias("NYC")
    archive.upsert(["c"], tags=[["NYC"]])
    assert carriers(archive, "NYC") == ["c"]


def test_aliases_follow_their_tag_into_a_merge(archive):
    archive.tags.alias("NYC", "New York")
    archive.tags.merge("New York", "big apple")
    assert carriers(archive, "NYC") == ["a", "b", "c"]


def test_blocking_removes_machine_tags_and_keeps_given_ones(archive):
    archive.spread_labels({"a": "Places|Peru|Lima", "b": "other"}).wait()
    archive.tags.block("Places|Peru")
    assert carriers(archive, "Places|Peru") == ["c"]
    again = archive.spread_labels({"a": "Places|Peru|Lima", "b": "other"}).wait()
    assert [each.id for each in again.outcomes("skipped")] == ["a"]
    assert [tag.name for tag in archive.tags.vocabulary() if tag.blocked] == ["Places|Peru"]
    with pytest.raises(pathwood.NotFound, match="not itself blocked"):
        archive.tags.unblock("NYC")


def test_added_tags_are_listed_without_carriers(archive):
    archive.tags.add("zeppelin")
    assert counts(archive)["zeppelin"] == 0


def test_an_alias_of_a_level_stands_in_the_tags_under_it(archive):
    archive.tags.alias("NYC", "New York")
    archive.upsert(["c"], tags=[["nyc|Bronx"]])
    assert archive.get("c")[0].tags == ["New York|Bronx"]
    assert carriers(archive, "NYC|Bronx") == ["c"]
    with pytest.raises(pathwood.InvalidArgument, match="both relevant and irrelevant"):
        archive.rank(item="a", relevant_tags=["NYC"], irrelevant_tags=["New York"])


def test_rejecting_a_level_rejects_what_is_under_it(archive):
    archive.tags.review(reject=[("a", "Places|Hungary")])
    assert archive.get("a")[0].tags == ["NYC"]


def test_a_level_can_stand_for_a_class(archive):
    job = archive.spread_labels(tags=["Places|Hungary", "Places|Peru"], dry_run=True).wait()
    assert {each.id: each.tag for each in job.outcomes()}["a"] == "Places|Hungary"


def test_deleting_a_level_takes_all_under_it_and_its_aliases(archive):
    archive.tags.alias("HU", "Places|Hungary")
    assert carriers(archive, "Places") == ["a", "b", "c"]
    assert archive.tags.delete(["places|hungary", BUDAPEST]) == 2
    assert archive.get("a")[0].tags == ["NYC"]
    assert carriers(archive, "Places") == ["c"]
    archive.upsert(["c"], tags=[["HU"]])
    assert counts(archive) == {"HU": 1, "New York": 1, "NYC": 2}
    with pytest.raises(pathwood.NotFound, match="no tag"):
        archive.tags.delete("Places")
