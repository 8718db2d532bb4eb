import numpy as np
import pytest

from pathwood import InvalidArgument, LimitExceeded, NotFound, Updated
from pathwood.v1 import managing_pb2
from pathwood_services.index.items import sweeps
from tests.samples import ids_of


def fill(client, name):
    shop = client.create_collection(name, dimensions=2)
    metadata = [{"n": n, "sale": n < 6} for n in range(9)]
    shop.upsert(range(9), np.ones((9, 2)), tags=[["red", "shoe"]] * 9, metadata=metadata)
    return shop


@pytest.fixture
def shop(client, name):
    return fill(client, name)


@pytest.fixture
def between_batches(inline, monkeypatch):
    """Cuts work into batches of two, and runs an action just before the second takes the lock."""
    monkeypatch.setattr(sweeps, "_BATCH", 2)
    prepare, actions = sweeps.Selector._prepare, []

    def interrupted(self, seen, names, done):
        names = prepare(self, seen, names, done)
        if done.matched and actions:
            actions.pop()()
        return names

    monkeypatch.setattr(sweeps.Selector, "_prepare", interrupted)
    return actions.append


def test_an_update_merges_and_a_second_one_changes_nothing(shop):
    edit = {
        "set_metadata": {"price": 2.0, "size": {"é": [0.1, None]}},
        "remove_metadata": ["sale", "never there"],
        "add_tags": ["new", "SHOE"],
        "remove_tags": "Red",
    }
    assert shop.update([1, 2, 1], **edit) == Updated(2, 0)
    [item] = shop.get(1)
    assert item.metadata == {"n": 1, "price": 2, "size": {"é": [0.1, None]}}
    assert (item.tags, list(item.vector)) == (["shoe", "new"], [1, 1])
    assert ids_of(shop.items({"tags": "new", "price": 2})) == ["1", "2"]
    assert shop.update(filter={"n": {"$lt": 3}}, **edit) == Updated(1, 2)
    assert shop.upsert([1], tags=[item.tags], metadata=[item.metadata]).unchanged == 1


def test_tags_go_by_their_aliases_and_overrule_verdicts(shop):
    shop.tags.alias("crimson", "red")
    shop.tags.review(accept=[("0", "boot")], reject=[("0", "sandal")])
    shop.update(0, add_tags="sandal", remove_tags=["crimson", "boot"])
    assert shop.get(0)[0].tags == ["shoe", "sandal"]
    with pytest.raises(InvalidArgument, match="both added and removed"):
        shop.update(0, add_tags="crimson", remove_tags="red")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"ids": [0, "nope"], "add_tags": "x"}, NotFound, '"nope"'),
        ({"ids": [0]}, InvalidArgument, "changes nothing"),
        ({"add_tags": "x"}, InvalidArgument, "which items"),
        ({"ids": [0], "filter": {"n": 1}, "add_tags": "x"}, InvalidArgument, "either"),
        ({"ids": 0, "set_metadata": {"n": 1}, "remove_metadata": "n"}, InvalidArgument, "both"),
        ({"ids": 0, "set_metadata": {"x": "y" * 65_520}}, LimitExceeded, 'item "0".*METADATA'),
        ({"ids": 0, "add_tags": list(map(str, range(999)))}, LimitExceeded, 'item "0".*TAGS'),
        ({"filter": {}, "add_tags": "x"}, InvalidArgument, "no condition"),
    ],
)
def test_a_bad_update_changes_nothing(shop, arguments, error, message):
    before = list(shop.items())
    with pytest.raises(error, match=message):
        shop.update(**arguments)
    assert list(shop.items()) == before


@pytest.mark.parametrize(
    "conditions",
    [
        {},
        {"$and": [{}]},
        {"$or": [{"n": 1}, {}]},
        {"$id": {"$nin": []}},
        {"tags": {"$all": []}},
        {"$not": {"$id": {"$in": []}}},
    ],
)
def test_only_everything_lets_a_filter_without_conditions_delete(shop, conditions):
    with pytest.raises(InvalidArgument, match="no condition"):
        shop.delete(filter=conditions)
    assert shop.delete(filter=conditions, everything=True) == 9


def test_a_delete_by_filter_takes_only_its_matches(shop):
    assert shop.delete([]) == shop.delete(filter={"n": 99}) == 0
    assert shop.delete(filter={"sale": True}) == 6
    assert ids_of(shop.search(vector=[1, 1])) == ["6", "7", "8"]


def test_a_repeat_gets_the_first_reply_and_spares_new_matches(client, shop):
    request = managing_pb2.DeleteMatchingItemsRequest(
        collection=shop.name, selection={"filter": {"sale": True}}, request_id=shop.name
    )
    assert client.connection.index.DeleteMatchingItems(request).count == 6
    shop.update(8, set_metadata={"sale": True})
    assert client.connection.index.DeleteMatchingItems(request).count == 6
    assert shop.count() == 3


def test_an_item_that_stops_matching_before_its_batch_commits_is_spared(inline, between_batches):
    shop = fill(inline.client, "shop")

    def meddle():
        shop.update([2, 5], set_metadata={"sale": False})
        shop.update(3, add_tags="still matching")
        shop.delete(4)

    between_batches(meddle)
    assert shop.delete(filter={"sale": True}) == 3
    assert ids_of(shop.items()) == ["2", "5", "6", "7", "8"]


def test_a_change_in_what_a_tag_means_counts_too(inline, between_batches):
    shop = fill(inline.client, "shop")
    shop.tags.alias("crimson", "red")
    between_batches(lambda: shop.tags.unalias("crimson"))
    assert shop.update(filter={"tags": "crimson"}, add_tags="seen") == Updated(2, 0)


def test_an_update_that_was_cut_short_is_finished_by_its_repeat(inline, between_batches):
    shop = fill(inline.client, "shop")

    def fail():
        raise NotFound("cut short")

    between_batches(fail)
    request = managing_pb2.UpdateItemsRequest(
        collection="shop", selection={"everything": True}, add_tags=["seen"], request_id="once"
    )
    with pytest.raises(NotFound, match="cut short"):
        inline.client.connection.index.UpdateItems(request)
    reply = inline.client.connection.index.UpdateItems(request)
    assert (reply.updated, reply.unchanged, shop.count({"tags": "seen"})) == (7, 2, 9)


def test_a_scroll_resumes_from_its_cursor_whatever_was_written(client, shop):
    first = shop.scroll({"sale": True}, limit=4, vectors=True)
    assert (ids_of(first.items), list(first.items[0].vector)) == (["0", "1", "2", "3"], [1, 1])
    shop.delete([0, 3])
    last = client.collection(shop.name).scroll({"sale": True}, cursor=first.cursor)
    assert (ids_of(last.items), last.cursor) == (["4", "5"], None)
    with pytest.raises(InvalidArgument, match="start again"):
        shop.scroll(cursor="nonsense")
