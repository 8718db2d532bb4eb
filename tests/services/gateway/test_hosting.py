"""Starting and stopping the gateway, with the services and apart from them."""

import json
import socket
import subprocess
from contextlib import contextmanager

import pytest

from pathwood import FailedPrecondition
from pathwood_runtime.settings import Settings
from pathwood_services.cli.assembly import serving
from tests.servers import PATHWOOD, InlineServer, environment
from tests.services.gateway.world import PHOTO, connect

KEY = "correct horse battery"


def settings(**given):
    return Settings(_env_prefix="PATHWOOD_TEST_", **{"port": 0} | given)


@contextmanager
def alone(folder, **given):
    command = [*PATHWOOD, "serve", "gateway", "--http-port", "0"]
    with subprocess.Popen(
        command, cwd=folder, env=environment(**given), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
        assert process.wait(30) == 0


def test_a_gateway_alone_reaches_the_services_over_grpc(tmp_path):
    (folder := tmp_path / "gateway").mkdir()
    with (
        InlineServer(tmp_path / "data", ["index"], api_key=KEY) as index,
        alone(folder, address=index.address, api_key=KEY, max_image_bytes=100_000) as url,
        connect(f"{url}/v1/collections", headers={"Authorization": f"Bearer {KEY}"}) as http,
    ):
        index.client.create_collection("photos", encoder="classic", keep="original")
        upload = http.post("photos/uploads", content=PHOTO).json()
        http.post("photos/items", json={"items": [{"id": "a", "image": {"upload": upload}}]})
        assert http.get("photos/image?id=a&original=true").content == PHOTO
        assert http.get("photos/image?id=b").status_code == 404
        assert http.post("photos/uploads", content=iter([bytes(100_001)])).status_code == 413
        assert "does not host" in http.get("photos/tags").json()["error"]["message"]
    assert list(folder.iterdir()) == []


def test_servers_on_other_grpc_ports_do_not_contend_for_the_usual_http_port():
    with (
        serving(settings(port=7701), [], with_worker=False, with_gateway=True) as first,
        serving(settings(port=7702), [], with_worker=False, with_gateway=True) as second,
    ):
        assert len({first.http, second.http, "http://127.0.0.1:7780"}) == 3


def test_a_busy_port_names_the_option(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        own = settings(data_dir=tmp_path, http_port=taken.getsockname()[1])
        with pytest.raises(FailedPrecondition, match="--http-port"):
            serving(own, ["jobs"], with_worker=False, with_gateway=True).__enter__()


def test_an_open_address_needs_a_key():
    with pytest.raises(FailedPrecondition, match="PATHWOOD_API_KEY"):
        serving(settings(host="0.0.0.0"), [], with_worker=False, with_gateway=True).__enter__()


def test_a_stop_tells_those_who_are_watching(tmp_path):
    own = settings(data_dir=tmp_path)
    running = serving(own, ["index", "jobs"], with_worker=False, with_gateway=True)
    with connect(running.__enter__().http) as http:
        try:
            http.post("/v1/collections", json={"collection": "photos", "encoder": "classic"})
            job = http.post("/v1/collections/photos/ingests").json()["id"]
            watch = http.send(http.build_request("GET", f"/v1/jobs/{job}/watch"), stream=True)
        finally:
            running.__exit__(None, None, None)
        assert json.loads(list(watch.iter_lines())[-1])["error"]["reason"] == "UNAVAILABLE"
