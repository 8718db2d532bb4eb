"""Schemathesis against the OpenAPI document: no 5xx, and no reply that breaks its schema.

Made-up names never get past a 404. So each case is sent as it is, and then again with each of
its fields in turn laid over a request that succeeds.
"""

import os
import shutil

import hypothesis
import pytest
import schemathesis
from schemathesis import checks

from pathwood_services.gateway.openapi import document
from tests.servers import InlineServer
from tests.services.gateway import world

pytestmark = [pytest.mark.http, pytest.mark.timeout(1200)]

CONFIG = {
    "seed": int(os.environ.get("FUZZ_SEED", 0)),
    "generation": {"max-examples": int(os.environ.get("FUZZ_EXAMPLES", 15)), "database": "none"},
}
SCHEMA = schemathesis.openapi.from_dict(document(), config=schemathesis.Config.from_dict(CONFIG))
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
NAMES = {(route.verb, route.path): name for name, route in world.ROUTES.items()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    with InlineServer(folder / "data") as server:
        return folder / "data", world.build(server, folder / "model")


@pytest.fixture
def url(built, tmp_path):
    """Of a copy of the world, so that no route's cases spoil another's."""
    with InlineServer(shutil.copytree(built[0], tmp_path / "data")) as server:
        yield server.url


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
    def variant(**parts):
        media_type = (
            {"media_type": case.media_type or "application/json"} if "body" in parts else {}
        )
        return case.operation.Case(path_parameters=place, **parts, **media_type)

    request = world.as_request(route, sound)
    place = dict(zip(route.path.split("/"), request["url"].split("/"), strict=True))
    place = {name.strip("{}"): value for name, value in place.items() if name.startswith("{")}
    if route.takes_message:
        bodies = overlaid(request["json"], case.body) if isinstance(case.body, dict) else ()
        return [variant(body=body) for body in bodies]
    if route.upload_limit:
        return [variant(query=request["params"], body=case.body)]
    return [variant(query=query) for query in overlaid(request["params"], dict(case.query or {}))]


def downloads_an_encoder(name, body):
    own = isinstance(body, dict) and (body.get("encoder") or body.get("dimensions") is not None)
    return name == "index.CreateCollection" and not own


@SCHEMA.parametrize()
@hypothesis.settings(deadline=None, suppress_health_check=list(hypothesis.HealthCheck))
def test_nothing_that_a_caller_sends_breaks_the_server_or_the_schema(case, built, url):
    name = NAMES.get((case.operation.method.upper(), case.path))
    for each in [case, *(variants(case, world.ROUTES[name], built[1][name]) if name else ())]:
        if not downloads_an_encoder(name, each.body):
            each.call_and_validate(base_url=url, checks=CHECKS)
