"""Every call has a route, and answers there as it does over gRPC."""

import importlib
import pkgutil

import pytest
from google.protobuf import json_format, message_factory

import pathwood.v1
from pathwood import PathwoodError
from pathwood_runtime.settings import Settings
from tests.servers import InlineServer
from tests.services.gateway import world
from tests.services.gateway.world import DOCUMENT

OPERATIONS = [each for path in DOCUMENT["paths"].values() for each in path.values()]
KEY = "correct horse battery"


def declared_calls():
    """Found from the generated modules, so a whole service that the gateway lacks shows too."""
    for module in pkgutil.iter_modules(pathwood.v1.__path__):
        if module.name.endswith("_pb2"):
            file = importlib.import_module(f"pathwood.v1.{module.name}").DESCRIPTOR
            for contract in file.services_by_name.values():
                yield from (method.full_name for method in contract.methods)


def test_every_call_has_a_route_of_its_own():
    routes = world.ROUTES.values()
    assert sorted(route.method.full_name for route in routes) == sorted(declared_calls())
    assert len({(route.verb, route.path) for route in routes}) == len(routes)
    assert len({each["operationId"] for each in OPERATIONS}) == len(OPERATIONS) == len(routes) + 2


def test_every_upload_names_its_limit():
    for route in world.ROUTES.values():
        assert (route.upload_limit in Settings.model_fields) == route.method.client_streaming


def test_the_document_carries_the_contracts_comments():
    search = DOCUMENT["paths"]["/v1/collections/{collection}/search"]["post"]
    assert "mean of the examples. Words that are matched against tags" in search["description"]
    assert all(each["description"] for each in OPERATIONS)
    for name, schema in DOCUMENT["components"]["schemas"].items():
        if name not in ("Error", "Failure"):
            assert all(field["description"] for field in schema.get("properties", {}).values())


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    with InlineServer(folder / "data") as server, world.connect(server.url) as http:
        yield server, http, world.build(server, folder / "model")


def over_grpc(client, route, fields):
    request = json_format.ParseDict(fields, route.new_request())
    call = getattr(getattr(client.connection, route.service), route.method.name)
    reply = call(iter([request]) if route.method.client_streaming else request)
    return list(reply) if route.method.server_streaming else [reply]


@pytest.mark.parametrize("name", world.ROUTES)
def test_a_route_answers_by_its_schema_and_as_grpc_does(served, name):
    server, http, requests = served
    route, fields = world.ROUTES[name], requests[name]
    if "request_id" in route.method.input_type.fields_by_name:
        # The call over gRPC is then a repeat, which gets the same reply.
        fields = fields | {"request_id": name}
    streamed = route.method.server_streaming
    response, replies = world.ask(http, name, fields)
    assert replies, response.text
    kind = message_factory.GetMessageClass(route.method.output_type)
    parsed = [
        json_format.ParseDict(each["result"] if streamed else each, kind()) for each in replies
    ]
    expected = over_grpc(server.client, route, fields)
    if route.upload_limit:
        assert parsed[0].size == expected[0].size == len(world.PHOTO)
    else:
        assert parsed == expected


def test_every_route_needs_the_key_as_every_call_does(served, tmp_path):
    with (
        InlineServer(tmp_path, api_key=KEY) as server,
        pathwood.Client(server.address) as stranger,
        world.connect(server.url) as http,
    ):
        for name, route in world.ROUTES.items():
            response = http.request(**world.as_request(route, served[2][name]))
            assert response.status_code == 401, name
            with pytest.raises(pathwood.Unauthenticated) as refused:
                over_grpc(stranger, route, served[2][name])
            assert response.json()["error"]["reason"] == refused.value.reason


@pytest.mark.parametrize(
    ("name", "change", "status"),
    [
        ("index.GetCollection", {"collection": "nowhere"}, 404),
        ("index.GetItems", {"ids": ["nothing"]}, 404),
        ("index.Upload", {"collection": "nowhere"}, 404),
        ("index.CreateCollection", {"collection": "photos"}, 409),
        ("index.CreateCollection", {"collection": "a/b"}, 400),
        ("index.ListItems", {"filter": {"price": {"$near": 1}}}, 400),
        ("index.Search", {"limit": 10**6}, 413),
        ("tags.SuggestTags", {"collection": "photos"}, 409),
        ("sessions.AddMarks", {"revision": 99}, 409),
    ],
)
def test_an_error_has_the_reason_and_message_that_grpc_gives(served, name, change, status):
    server, http, requests = served
    route, fields = world.ROUTES[name], requests[name] | change
    with pytest.raises(PathwoodError) as refused:
        over_grpc(server.client, route, fields)
    response = http.request(**world.as_request(route, fields))
    expected = {"error": {"reason": refused.value.reason, "message": str(refused.value)}}
    assert (response.status_code, response.json()) == (status, expected)
