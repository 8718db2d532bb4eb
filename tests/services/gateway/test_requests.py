"""How a request's path, query string and body become a message."""

import json
from urllib.parse import quote

import pytest

from pathwood.v1 import index_pb2, types_pb2
from tests import squares
from tests.samples import clusters, group_of
from tests.services.gateway.world import PHOTO, SQUARES

AWKWARD = ["a/b.jpg", "../up", "100% + 1", "%2F", "a&b=c?d#e", "őz 猫 🐈", "/", "a:b;c"]
AS_JSON = {"Content-Type": "application/json"}


def complaint(response, status=400):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def test_a_shop_gets_similar_items_with_their_details_in_one_call(http, animals):
    examples = [{"item": "cat-1"}, {"vector": {"values": clusters()[1][61].tolist()}}]
    query = {"examples": examples, "filter": {"number": {"$in": [2, 4]}}}
    body = {"query": query, "limit": 2, "with_details": True}
    hits = http.post(f"/v1/collections/{animals.name}/search", json=body).json()["hits"]
    details = {hit["id"]: (hit["details"]["tags"], hit["details"]["metadata"]) for hit in hits}
    assert details == {"cat-2": (["cat"], {"number": 2}), "cat-4": (["cat"], {"number": 4})}
    assert type(details["cat-2"][1]["number"]) is int


def test_a_reply_has_its_empty_fields_and_plain_numbers(http, animals):
    items = f"/v1/collections/{animals.name}/items"
    assert http.get(f"{items}/count").json() == {"count": 120}
    nothing = {"filter": json.dumps({"number": -1})}
    assert http.get(f"{items}/count", params=nothing).json() == {"count": 0}
    assert http.get(items, params=nothing).json() == {"items": {"items": []}, "next_page_token": ""}


@pytest.mark.parametrize("item_id", [*AWKWARD, ".", ".."])
def test_any_item_id_finds_its_image(http, photos, item_id):
    photos.upsert([item_id], images=[PHOTO])
    asked = {"id": item_id, "original": True}
    assert http.get(f"/v1/collections/{photos.name}/image", params=asked).content == PHOTO


def test_any_name_fits_in_one_segment_of_a_path(http, client, name):
    segmenter, _ = squares.taught(client, name)
    for canvas in [*AWKWARD, "first/labels"]:
        segmenter.add_image(SQUARES, canvas)
        found = http.get(f"/v1/segmenters/{name}/canvases/{quote(canvas, safe='')}")
        assert found.json()["name"] == canvas


def test_the_path_overrides_the_body(http, animals):
    body = {"query": {"collection": "another", "examples": [{"item": "dog-1"}]}}
    hits = http.post(f"/v1/collections/{animals.name}/search", json=body).json()["hits"]
    assert {group_of(hit["id"]) for hit in hits} == {"dog"}


def test_a_file_saved_with_a_byte_order_mark_is_read(http, animals):
    body = json.dumps({"ids": ["dog-1"]}).encode("utf-8-sig")
    path = f"/v1/collections/{animals.name}/items/delete"
    assert http.post(path, content=body, headers=AS_JSON).json() == {"count": 1}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"query": {"exampels": []}}', 'request.query has no field "exampels"; its fields are'),
        (b'{"limit": "many"}', "request.limit must be a whole number from 0"),
        (b'{"query": {"examples": {"item": "a"}}}', "request.query.examples must be a list"),
        (b'{"min_score": false}', "request.min_score must be a number"),
        (b'{"limit": 1, "limit": 2}', '"limit" is given twice'),
        (b'{"limit": 1', "not valid JSON"),
        (b"[]", "request must be an object"),
        (b'{"group_by": "\xff"}', "not UTF-8"),
        (rb'{"group_by": "\ud800"}', "request.group_by must be valid Unicode"),
        (b'{"query": {"filter": {"sku": 9007199254740993}}}', "too large to keep exactly"),
        (b'{"query": {"examples": [{"item": "a", "text": "b"}]}}', "has both item and text"),
        (b'{"query": {"examples": [{"vector": [1, 2]}]}}', "[0].vector must be an object, whose"),
        (b'{"query": {"examples": [{"vector": {"values": [1, []]}}]}}', "values[1] must be a"),
        (b'{"query": {"examples": [{"features": {"families": {"a": 1}}}]}}', 'families["a"]'),
        (b'{"query": {"filter": "price < 5"}}', "request.query.filter must be an object"),
        (b'{"query": {"examples": [{"image": {"data": "data:image/png;base64,AA"}}]}}', "base64"),
        (b'{"query": {"filter": ' + b'{"a": ' * 200 + b"1" + b"}" * 202, "deep"),
        (b"[" * 100_000, "not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_the_cause(http, body, cause):
    assert cause in complaint(http.post("/v1/collections/a/search", content=body, headers=AS_JSON))


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("items?pagesize=1", 'no query parameter "pagesize"; choose from filter, with_vectors'),
        ("items?page_size=1&page_size=2", "given twice"),
        ("items?with_vectors=yes", "with_vectors must be true or false"),
        ("items?filter=price", '"filter" is not valid JSON'),
        ("items?page_token=%ff", "not UTF-8"),
    ],
)
def test_a_bad_query_string_is_refused_with_the_cause(http, ending, cause):
    assert cause in complaint(http.get(f"/v1/collections/a/{ending}"))


def test_fields_in_the_wrong_place_are_not_ignored(http):
    assert "takes none" in complaint(http.post("/v1/collections/a/search?limit=1"))
    with_body = http.request("GET", "/v1/collections/a/items", json={"page_size": 1})
    assert "takes no body" in complaint(with_body)


def test_a_body_of_another_type_is_refused(http, photos):
    search, uploads = (f"/v1/collections/{photos.name}/{each}" for each in ("search", "uploads"))
    assert "curl --json" in complaint(http.post(search, data={"limit": 1}), 415)
    assert "--data-binary" in complaint(http.post(uploads, files={"file": PHOTO}), 415)
    packed = http.post(uploads, content=PHOTO, headers={"Content-Encoding": "gzip"})
    assert "gzip" in complaint(packed, 415)


def test_an_unknown_path_or_verb_has_the_usual_shape(http):
    for path in ("/v1/nothing", "/v1/collections/", "/assets/%00", "/" + "a" * 5000):
        assert "/openapi.json" in complaint(http.get(path), 404)
    refused = http.put("/v1/collections")
    assert "POST, GET" in complaint(refused, 405)
    assert refused.headers["allow"] == "POST, GET, HEAD"


def test_protobuf_goes_in_and_comes_out(http, animals):
    query = types_pb2.Query(examples=[types_pb2.Example(item="bee-1")])
    binary = dict.fromkeys(["Content-Type", "Accept"], "application/x-protobuf")
    path = f"/v1/collections/{animals.name}/search"
    body = index_pb2.SearchRequest(query=query).SerializeToString()
    hits = types_pb2.Hits.FromString(http.post(path, content=body, headers=binary).content).hits
    assert [hit.id for hit in hits] == [hit.id for hit in animals.search(item="bee-1")]
    assert "SearchRequest" in complaint(http.post(path, content=b"\xff", headers=binary))
