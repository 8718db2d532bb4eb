"""Schemathesis against the OpenAPI document: no 5xx, and no reply that breaks its schema.

Made-up names never get past a 404. So each case is sent as it is, and then again with each of
its fields in turn laid over a request that succeeds.
"""

import os
import shutil
from types import SimpleNamespace

import hypothesis
import pytest
import requests
import schemathesis
from google.protobuf.descriptor import FieldDescriptor as Field
from schemathesis import checks

from pathwood_services.gateway.downloads import BYTES
from pathwood_services.gateway.replies import JSON
from tests.servers import InlineServer
from tests.services.gateway import world

pytestmark = [pytest.mark.http, pytest.mark.timeout(1200)]

CONFIG = {
    # Each path would otherwise be tried with each verb that it lacks, once for each that it has.
    "phases": {"coverage": {"unexpected-methods": ["TRACE"]}},
    "seed": int(os.environ.get("FUZZ_SEED", 0)),
    "generation": {"max-examples": int(os.environ.get("FUZZ_EXAMPLES", 10)), "database": "none"},
}
SCHEMA = schemathesis.openapi.from_dict(
    world.DOCUMENT, config=schemathesis.Config.from_dict(CONFIG)
)
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
FLOATS = ["NaN", "Infinity", "-Infinity", -1, 0, 3e38, 1e-44]
EXTREMES = {
    Field.TYPE_STRING: ["", "\0", "🐈" * 2000],
    Field.TYPE_BYTES: ["", "AAAA"],
    Field.TYPE_BOOL: [True],
    Field.TYPE_ENUM: [1, 2, 3, 99, -1],
    Field.TYPE_FLOAT: FLOATS,
    Field.TYPE_DOUBLE: [*FLOATS, 1e308, 1e-320],
    Field.TYPE_UINT32: [0, 1, 2**31, 2**32 - 1],
    Field.TYPE_UINT64: [1, str(2**63 - 1), str(2**64 - 1)],
    "google.protobuf.Struct": [{}, {"": None}, {"a": {"$gt": 1e308}}, {"$and": [[]]}, {"\0": "\0"}],
    "google.protobuf.Duration": ["-1s", "0s", "315576000000s"],
}
NAMES = {(route.verb, route.path): name for name, route in world.ROUTES.items()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    with InlineServer(folder / "data") as server:
        return folder / "data", world.build(server, folder / "model")


@pytest.fixture
def target(built, tmp_path):
    """A copy of the world, so that no route's cases spoil another's."""
    with (
        InlineServer(shutil.copytree(built[0], tmp_path / "data")) as server,
        requests.Session() as session,
    ):
        session.trust_env = False
        yield SimpleNamespace(url=server.url, session=session, tried=set())


def overlaid(sound, made_up):
    """`sound` with one part from `made_up`, in each way, down through the messages in both."""
    if isinstance(sound, dict) and isinstance(made_up, dict):
        for name, value in made_up.items():
            yield from (sound | {name: each} for each in overlaid(sound.get(name), value))
    elif sound and made_up and isinstance(sound, list) and isinstance(made_up, list):
        yield from ([each, *sound[1:]] for each in overlaid(sound[0], made_up[0]))
        yield sound + made_up
    else:
        yield made_up


def variants(case, route, sound):
    """The parts of cases that name things which exist."""
    request = world.as_request(route, sound)
    segments = zip(route.path.split("/"), request["url"].split("/"), strict=True)
    place = {"path_parameters": {name[1:-1]: own for name, own in segments if "{" in name}}
    if route.takes_message:
        bodies = overlaid(request["json"], case.body) if isinstance(case.body, dict) else ()
        return [place | {"body": body, "media_type": JSON} for body in bodies]
    if route.upload_limit:
        place |= {"body": case.body, "media_type": BYTES}
    queries = [request["params"], *overlaid(request["params"], dict(case.query or {}))]
    return [place | {"query": query} for query in queries]


def downloads_an_encoder(name, body):
    own = isinstance(body, dict) and (body.get("encoder") or body.get("dimensions") is not None)
    return name == "index.CreateCollection" and not own


@SCHEMA.parametrize()
@hypothesis.settings(deadline=None, suppress_health_check=list(hypothesis.HealthCheck))
def test_nothing_that_a_caller_sends_breaks_the_server_or_the_schema(case, built, target):
    def send(each):
        if not downloads_an_encoder(name, each.body):
            each.call_and_validate(target.url, target.session, checks=CHECKS)

    name = NAMES.get((case.operation.method.upper(), case.path))
    send(case)
    for parts in variants(case, world.ROUTES[name], built[1][name]) if name else ():
        if repr(parts) not in target.tried:
            send(case.operation.Case(**parts))
            target.tried.add(repr(parts))


def extremes(field, sound):
    """`sound`, the value of a field, with one thing within it at the edge of its type."""
    kind = field.message_type
    if kind and kind.GetOptions().map_entry:
        key, own = next(iter((sound or {"a": None}).items()))
        values = extremes(kind.fields_by_name["value"], own)
        return [(sound or {}) | {key: each} for each in values]
    own = (sound or [None])[0] if field.is_repeated else sound
    values = EXTREMES.get(kind.full_name if kind else field.type) or extremes_of(kind, own or {})
    if not field.is_repeated:
        return values
    return [[each, *(sound or [None, each])[1:]] for each in values] + [[]]


def extremes_of(kind, sound):
    found = []
    for field in kind.fields:
        rivals = [each.name for each in getattr(field.containing_oneof, "fields", ())]
        rest = {name: value for name, value in sound.items() if name not in rivals}
        found += [rest | {field.name: each} for each in extremes(field, sound.get(field.name))]
    return found


@pytest.mark.parametrize("name", world.ROUTES)
def test_no_value_that_protobuf_allows_breaks_the_server(name, built, target):
    """The document leaves out what nobody should send, such as "NaN" or an enum's number."""
    with world.connect(target.url) as http:
        for fields in extremes_of(world.ROUTES[name].method.input_type, built[1][name]):
            if not downloads_an_encoder(name, fields):
                response, _ = world.ask(http, name, fields)
                assert not response.is_server_error, fields
                assert '"reason":"INTERNAL"' not in response.text, fields
