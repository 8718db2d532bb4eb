import datetime

import numpy as np
import pytest
from PIL import Image

import pathwood
from pathwood import InvalidArgument, LimitExceeded, NotFound
from pathwood.v1 import index_pb2, types_pb2
from tests.samples import file_bytes, ids_of, picture


@pytest.fixture
def shop(client, name):
    shop = client.create_collection(name, dimensions=3)
    shop.upsert(["a"], [[1, 2, 3]], tags=[["red", "shoe"]], metadata=[{"price": 30}])
    return shop


def version(client, collection):
    request = index_pb2.GetCollectionRequest(collection=collection.name)
    return client.connection.index.GetCollection(request).version


def test_collections_are_created_listed_and_deleted(client, shop):
    assert client.collection(shop.name).dimensions == 3
    assert shop.name in [each.name for each in client.collections()]
    with pytest.raises(pathwood.AlreadyExists, match=shop.name):
        client.create_collection(shop.name, dimensions=3)
    client.delete_collection(shop.name)
    with pytest.raises(NotFound, match=shop.name):
        shop.count()
    assert client.create_collection(shop.name, dimensions=3).search(vector=[1, 2, 3]) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "../up", "dimensions": 3}, "is not allowed"),
        ({"name": "a", "dimensions": 0}, "1 or more"),
        ({"name": "a", "dimensions": 4097}, "PATHWOOD_MAX_DIMENSIONS"),
        ({"name": "a", "encoder": "clip"}, "classic"),
        ({"name": "a", "encoder": "classic", "dimensions": 3}, "508 dimensions"),
        ({"name": "a", "dimensions": 3, "keep": "all"}, "preview, original"),
    ],
)
def test_a_bad_collection_is_refused(client, arguments, message):
    with pytest.raises(InvalidArgument, match=message):
        client.create_collection(**arguments)


def test_omitted_fields_are_kept_and_empty_ones_cleared(shop):
    shop.upsert(["a"], tags=[["blue"]])
    shop.upsert(["a"], [[3, 2, 1]])
    [item] = shop.get("a")
    assert (item.tags, item.metadata, list(item.vector)) == (["blue"], {"price": 30}, [3, 2, 1])
    shop.upsert(["a"], tags=[[]], metadata=[{}])
    [item] = shop.get("a")
    assert (item.tags, item.metadata) == ([], {})


def test_an_upsert_that_changes_nothing_writes_nothing(client, shop):
    before = version(client, shop)
    done = shop.upsert(["a"], [[1, 2, 3]], tags=[[" RED ", "shoe"]], metadata=[{"price": 30.0}])
    assert done == pathwood.Upserted(unchanged=1)
    assert version(client, shop) == before


def test_tags_are_trimmed_composed_and_merged(shop):
    shop.upsert(["a"], tags=[[" cafe\u0301  noir ", "CAFÉ NOIR", "007"]])
    assert shop.get("a")[0].tags == ["café noir", "007"]
    assert shop.count({"tags": "Café Noir"}) == 1


@pytest.mark.parametrize(
    "metadata",
    [
        {"a": None, "b": [1, 2.5, "3", True, [], {}], "c": {"d": {"e": 2**53}}, "": "é\x00"},
        {"fields": {"x": {"number_value": 1}}},
    ],
)
def test_metadata_comes_back_as_given(shop, metadata):
    shop.upsert(["a"], metadata=[metadata])
    assert shop.get("a")[0].metadata == metadata


def test_numpy_values_and_dates_become_plain(shop):
    metadata = {
        "n": np.int64(4),
        "on": datetime.date(2020, 1, 2),
        "at": np.datetime64("2020-03-04"),
    }
    shop.upsert(np.array([7]), np.ones((1, 3)), metadata=[metadata])
    assert shop.get(7)[0].metadata == {"n": 4, "on": "2020-01-02", "at": "2020-03-04"}


def test_columns_are_read_by_position_whatever_their_index(shop):
    class Shuffled(list):
        """Like a sorted data frame's column, it is subscripted by label."""

        def __getitem__(self, label):
            return super().__getitem__(-1 - label)

    shop.upsert(Shuffled(["x", "y"]), np.eye(2, 3), tags=Shuffled([["of x"], ["of y"]]))
    assert [item.tags for item in shop.get(["x", "y"])] == [["of x"], ["of y"]]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("vectors", [1, np.nan, 0], "NaN or infinity"),
        ("vectors", [1, 1e300, 0], "NaN or infinity"),
        ("vectors", [0, 0, 0], "all zeros"),
        ("vectors", [1, 2], "has 2 dimensions, but collection .* has 3"),
        ("vectors", "abc", "list of numbers"),
        ("vectors", None, "give it a vector"),
        ("tags", "red", "must be a list"),
        ("tags", [" "], "blank"),
        ("tags", [4], "must be text"),
        ("tags", list(map(str, range(1001))), "PATHWOOD_MAX_TAGS"),
        ("metadata", {"x": np.nan}, "use None"),
        ("metadata", {"x": 2**60}, "store it as text"),
        ("metadata", {"x": "y" * 70_000}, "PATHWOOD_MAX_METADATA_BYTES"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_item_stops_the_upsert_or_is_skipped(shop, column, value, message):
    columns = {"vectors": [[1, 0, 0]] * 2, "tags": [[], []], "metadata": [{}, {}]}
    columns[column][1] = value
    with pytest.raises(InvalidArgument, match=f'item "bad".*{message}'):
        shop.upsert(["good", "bad"], **columns)
    assert shop.count() == 1
    done = shop.upsert(["good", "bad"], **columns, on_error="skip")
    assert (done.added, ids_of(done.failures)) == (1, ["bad"])
    assert ids_of(shop.items()) == ["a", "good"]


@pytest.mark.parametrize("values", [[np.nan, 1, 1], [0, 0, 0], [1, 1]])
def test_the_server_checks_vectors_for_other_clients(client, shop, values):
    items = [
        index_pb2.ItemChange(id=name, vector=types_pb2.Vector(values=own))
        for name, own in (("good", [1, 1, 1]), ("bad", values))
    ]
    request = index_pb2.UpsertItemsRequest(collection=shop.name, items=items)
    with pytest.raises(InvalidArgument, match='item "bad": vector'):
        client.connection.index.UpsertItems(request)
    assert shop.count() == 1


@pytest.mark.parametrize("ids", [["", "b"], ["a\n", "b"], ["b", "b"], ["b"], [1.5, "b"]])
def test_bad_ids_are_refused(shop, ids):
    with pytest.raises(InvalidArgument):
        shop.upsert(ids, np.eye(2, 3))
    assert shop.count() == 1


def test_unknown_ids_are_named(shop):
    for call in (shop.get, shop.delete, lambda ids: shop.search(item=ids)):
        with pytest.raises(NotFound, match='item "nope" is not in collection'):
            call(["a", "nope"])
    assert shop.delete(["a", "nope"], missing_ok=True) == 1
    assert shop.delete("a") == 0


def test_calls_of_any_size_are_batched_after_all_rows_are_checked(client, name):
    big = client.create_collection(name, dimensions=800)
    vectors = np.random.default_rng(0).standard_normal((5300, 800), np.float32)
    ids = [str(number) for number in range(len(vectors))]
    with pytest.raises(InvalidArgument, match='"5299"'):
        big.upsert(ids, [*vectors[:-1], np.zeros(800)])
    assert big.count() == 0
    assert big.upsert(ids, vectors).added == len(ids)
    assert np.array_equal([item.vector for item in big.get(ids[::-1])], vectors[::-1])
    assert ids_of(big.items(vectors=True)) == sorted(ids)
    assert big.delete(ids) == len(ids)


def test_a_repeated_request_id_gives_the_first_reply_and_changes_nothing(client, shop):
    request = index_pb2.DeleteItemsRequest(collection=shop.name, ids=["a"], request_id=shop.name)
    assert client.connection.index.DeleteItems(request).count == 1
    shop.upsert(["a"], [[1, 1, 1]])
    assert client.connection.index.DeleteItems(request).count == 1
    assert shop.count() == 1
    request.missing_ok = True
    with pytest.raises(InvalidArgument, match="different request"):
        client.connection.index.DeleteItems(request)


def test_a_collection_of_tags_alone_is_filtered_but_not_searched(client, name):
    words = client.create_collection(name, encoder=None)
    words.upsert(["a", "b"], tags=[["x"], ["y"]])
    assert ids_of(words.items({"tags": "y"})) == ["b"]
    assert words.get("a")[0].vector is None
    for call in (words.search, words.rank, words.start_session):
        with pytest.raises(pathwood.FailedPrecondition, match="tags alone"):
            call(item="a")


def test_images_come_in_any_form_and_past_the_message_limit(client, name, tmp_path):
    photos = client.create_collection(name, encoder="classic", keep="original")
    large = file_bytes(picture("blue").resize((1500, 1200), Image.Resampling.NEAREST), "BMP")
    assert len(large) > 4 << 20
    picture("red").save(tmp_path / "red.png")
    images = [tmp_path / "red.png", np.asarray(picture("green")), large, b"junk"]
    done = photos.upsert(["red", "green", "blue", "junk"], images=images, on_error="skip")
    assert (done.added, ids_of(done.failures)) == (3, ["junk"])
    assert photos.image("blue", original=True) == large
    assert photos.search(image=large)[0] == pathwood.Hit("blue", pytest.approx(1, abs=1e-5))
    assert photos.search(image=picture("green", seed=5))[0].id == "green"


def test_a_collection_of_vectors_refuses_images(shop):
    with pytest.raises(pathwood.FailedPrecondition, match="has no encoder"):
        shop.search(image=picture("red"))


def test_limits_are_refused_by_name(shop):
    with pytest.raises(LimitExceeded, match="PATHWOOD_MAX_RESULTS"):
        shop.search(item="a", limit=10_001)
    with pytest.raises(LimitExceeded, match="PATHWOOD_MAX_RESULTS"):
        shop.rank(item="a", page_size=10**12)
    with pytest.raises(LimitExceeded, match="PATHWOOD_MAX_QUESTIONS"):
        shop.rank(item="a", to_judge=201)
    with pytest.raises(LimitExceeded, match="PATHWOOD_MAX_MARKS"):
        shop.rank(relevant=["a"] * 5001)
    with pytest.raises(LimitExceeded, match="PATHWOOD_MAX_EXAMPLES"):
        shop.search(item=["a"] * 1001)


def test_a_long_delete_checks_every_id_first(client, name):
    collection = client.create_collection(name, encoder=None)
    collection.upsert(range(2600))
    with pytest.raises(pathwood.NotFound, match='"nobody"'):
        collection.delete([*range(2600), "nobody"])
    assert collection.count() == 2600


@pytest.mark.parametrize("conditions", [{}, {"tags": "cat"}])
@pytest.mark.parametrize("skip", [0, 7, 13, 4_000_000_000])
def test_a_list_can_start_part_way(client, animals, conditions, skip):
    request = index_pb2.ListItemsRequest(
        collection=animals.name, filter=conditions, page_size=5, skip=skip
    )
    page = client.connection.index.ListItems(request).items.items
    everything = ids_of(animals.items(conditions))
    assert len(everything) >= 15
    assert ids_of(page) == everything[skip : skip + 5]


def test_missing_items_can_be_left_out(client, shop):
    request = index_pb2.GetItemsRequest(collection=shop.name, ids=["z", "a"], missing_ok=True)
    assert [ids_of(some.items) for some in client.connection.index.GetItems(request)] == [["a"]]
