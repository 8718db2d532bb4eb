"""The fast path of an upsert stores what the row-by-row one does, and checks as much."""

import json

import numpy as np
import pytest

from pathwood import InvalidArgument, wire
from pathwood.v1 import index_pb2, managing_pb2
from pathwood_runtime.catalog.items import items_written_since
from tests.samples import ids_of


def send_columns(client, name, vectors, *, skip=False, **columns):
    request = index_pb2.UpsertItemsRequest(
        collection=name, columns=managing_pb2.ItemColumns(**columns), skip_bad_items=skip
    )
    wire.fill_matrix(request.vectors, np.array(vectors, np.float32))
    return client.connection.index.UpsertItems(request)


def test_columns_store_the_same_as_single_items(client, name):
    shop = client.create_collection(name, dimensions=2)
    metadata = {"b": [1.0, 2.5, 1e300, None, True], "a": {"é": -0.0}}
    tags = [" Red  shoe", "RED SHOE", "x"]
    shop.upsert(["a"], np.array([[1, 0]]), tags=[iter(tags)], metadata=[metadata])
    item = {"id": "a", "vector": {"values": [1, 0]}, "tags": {"names": tags}, "metadata": metadata}
    request = index_pb2.UpsertItemsRequest(collection=name, items=[item])
    assert client.connection.index.UpsertItems(request).unchanged == 1
    texts = {"tags_json": json.dumps([tags]), "metadata_json": json.dumps([metadata])}
    assert send_columns(client, name, [[1, 0]], ids=["a"], **texts).unchanged == 1


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"vectors": [[1, 0], [0, 0]]}, "all zeros"),
        ({"vectors": [[1, 0], [np.inf, 0]]}, "NaN or infinity"),
        ({"ids": ["good", "bad\n"]}, "control character"),
        ({"tags_json": '[null, "red"]'}, "must be a list"),
        ({"tags_json": '[[], [["red"]]]'}, "must be text"),
        ({"metadata_json": "[{}, 4]"}, "must be a dict"),
        ({"metadata_json": '[{}, {"x": NaN}]'}, "use None"),
        ({"metadata_json": '[{}, {"x": 9007199254740993}]'}, "store it as text"),
        ({"metadata_json": '[{}, {"x": "\\ud800"}]'}, "not valid Unicode"),
    ],
)
def test_the_server_checks_columns_for_other_clients(client, name, bad, message):
    shop = client.create_collection(name, dimensions=2)
    columns = {"vectors": np.eye(2), "ids": ["good", "bad"]} | bad
    with pytest.raises(InvalidArgument, match=f'item "bad.*{message}'):
        send_columns(client, name, **columns)
    assert shop.count() == 0
    assert len(send_columns(client, name, skip=True, **columns).failures) == 1
    assert ids_of(shop.items()) == ["good"]


@pytest.mark.parametrize("text", ["[", "[[]]", "{}"])
def test_a_column_that_does_not_fit_the_ids_is_refused(client, name, text):
    client.create_collection(name, dimensions=2)
    with pytest.raises(InvalidArgument, match="tags_json"):
        send_columns(client, name, np.eye(2), ids=["a", "b"], tags_json=text)


def test_unusual_but_valid_rows_are_stored(client, name):
    shop = client.create_collection(name, dimensions=2)
    ids, vectors = ["x" * 1024, "no\u00a0break"], np.array([[1e-30, 0], [3e30, 1]], np.float32)
    assert shop.upsert(ids, vectors).added == 2
    assert np.array_equal([item.vector for item in shop.get(ids)], vectors)


def test_a_repeated_id_is_found_across_blocks(client, name):
    shop = client.create_collection(name, encoder=None)
    with pytest.raises(InvalidArgument, match='"7" appears more than once'):
        shop.upsert([*range(6000), 7])
    assert shop.count() == 0


def test_large_metadata_is_split_to_fit_messages(client, name):
    shop = client.create_collection(name, dimensions=2)
    metadata = [{"number": number, "text": "é" * 30_000} for number in range(300)]
    assert shop.upsert(range(300), np.ones((300, 2)), metadata=metadata).added == 300
    assert [item.metadata for item in shop.get([0, 151, 299])] == [
        metadata[at] for at in (0, 151, 299)
    ]


def test_replicas_read_writes_in_the_order_of_versions(inline):
    shop = inline.client.create_collection("shop", dimensions=2)
    shop.upsert(["c", "a", "b"], np.ones((3, 2)), tags=[["z", "y"], [], ["y"]])
    shop.upsert(["c"], metadata=[{"late": True}])
    with inline.runtime.catalog.read() as connection:
        [found] = items_written_since(connection, inline.runtime.collection("shop"), 0)
    assert [(item.name, [each.tag for each in item.tags]) for item in found] == [
        ("a", []),
        ("b", ["y"]),
        ("c", ["z", "y"]),
    ]
