"""Streams in both directions, limits on bodies, deadlines, and the threads behind them."""

import json
import math
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse
from types import SimpleNamespace

import httpx
import pytest

from pathwood import NotFound
from pathwood.v1 import index_pb2, jobs_pb2
from pathwood_services.gateway import relay
from pathwood_services.index.encoding.pictures import Pictures
from tests.samples import file_bytes, picture
from tests.servers import InlineServer, wait_until
from tests.services.gateway.world import connect

STREAM_THREADS = 8
UPLOADS = "/v1/collections/photos/uploads"


@pytest.fixture
def small(tmp_path, monkeypatch):
    """One thread for each service's brief calls, tight limits, and a job that never ends."""
    monkeypatch.setattr("pathwood_services.jobs.servicer._HEARTBEAT_SECONDS", 0.1)
    limits = {"threads": 1, "max_request_bytes": 1000, "max_image_bytes": 5000}
    with InlineServer(tmp_path, ["index", "jobs"], **limits) as server, connect(server.url) as http:
        server.client.create_collection("photos", encoder="classic")
        server.http, server.job = http, http.post("/v1/collections/photos/ingests").json()["id"]
        yield server


@contextmanager
def begun(server, path, header, start=b""):
    """A POST whose body has only started."""
    url = httpx.URL(server.url)
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: {url.host}\r\n{header}\r\n\r\n"
        connection.sendall(head.encode() + start)
        yield connection


def error_on(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.load(response)["error"]["message"]


def watching(server, **headers):
    return server.http.stream("GET", f"/v1/jobs/{server.job}/watch", headers=headers)


def uploads_kept(server):
    return list((server.runtime.settings.data_dir / "blobs").glob("*/uploads/*"))


def test_progress_arrives_while_the_job_goes_on(small):
    with watching(small) as response:
        states = (json.loads(line)["result"]["state"] for line in response.iter_lines())
        assert next(states) == "JOB_STATE_QUEUED"
        small.http.post(f"/v1/jobs/{small.job}/cancel")
        assert list(states)[-1] == "JOB_STATE_CANCELLED"


def test_an_error_after_the_first_message_is_the_last_line(small):
    with watching(small) as response:
        lines = response.iter_lines()
        assert "result" in json.loads(next(lines))
        small.client.delete_collection("photos")
        assert json.loads(list(lines)[-1])["error"]["reason"] == "NOT_FOUND"


def test_a_binary_stream_frames_its_messages_and_its_error(small):
    with watching(small, Accept="application/x-protobuf", **{"Request-Timeout": "1"}) as response:
        data, frames = response.read(), []
    while data:
        failed, size = struct.unpack(">BI", data[:5])
        frames.append((failed, data[5 : 5 + size]))
        data = data[5 + size :]
    assert {(failed, jobs_pb2.Job.FromString(job).id) for failed, job in frames[:-1]} == {
        (0, small.job)
    }
    assert (frames[-1][0], json.loads(frames[-1][1])["error"]["reason"]) == (1, "DEADLINE_EXCEEDED")


def test_streams_hold_up_no_brief_call_and_free_their_threads_when_left(small):
    for _ in range(2):
        with ExitStack() as stack:
            for _ in range(STREAM_THREADS):
                assert stack.enter_context(watching(small)).status_code == 200
            assert small.http.get(f"/v1/jobs/{small.job}").status_code == 200
            with watching(small, **{"Request-Timeout": "0.2"}) as one_too_many:
                assert one_too_many.status_code == 408


def test_lengthy_calls_hold_up_no_brief_call_by_either_protocol(small):
    waiting, release = threading.Semaphore(0), threading.Event()
    small.servicers["index"]._replicas.settle = lambda _: (waiting.release(), release.wait(30))
    photos = small.client.collection("photos")
    with ThreadPoolExecutor(2) as callers:
        waits = [
            callers.submit(photos.wait_indexed),
            callers.submit(small.http.post, "/v1/collections/photos/wait-indexed"),
        ]
        assert all(waiting.acquire(timeout=30) for _ in waits)
        assert (
            photos.count() == small.http.get("/v1/collections/photos/items/count").json()["count"]
        )
        assert not any(wait.done() for wait in waits)
        release.set()


def test_a_deadline_ends_the_wait_and_the_call_is_then_never_made(small):
    reached, release = threading.Event(), threading.Event()
    small.runtime.collection = lambda _: (reached.set(), release.wait(30))
    brief = {"Request-Timeout": "0.3"}
    assert small.http.get("/v1/collections/photos", headers=brief).status_code == 408
    assert reached.wait(30)
    assert small.http.delete("/v1/collections/photos", headers=brief).status_code == 408
    del small.runtime.collection
    release.set()
    assert small.http.get("/v1/collections/photos").status_code == 200
    assert small.http.get("/v1/jobs", headers={"Request-Timeout": "soon"}).status_code == 400


@pytest.mark.parametrize(
    ("path", "setting"),
    [("/v1/collections", "PATHWOOD_MAX_REQUEST_BYTES"), (UPLOADS, "PATHWOOD_MAX_IMAGE_BYTES")],
)
@pytest.mark.parametrize(
    ("header", "start"),
    [("Content-Length: 5001", b""), ("Transfer-Encoding: chunked", b"1389\r\n" + bytes(5001))],
    ids=["declared", "chunked"],
)
def test_a_body_past_its_limit_is_refused_before_it_ends(small, path, setting, header, start):
    with begun(small, path, header, start) as connection:
        status, message = error_on(connection)
    assert (status, setting in message) == (413, True)
    assert uploads_kept(small) == []


def test_a_header_past_its_limit_is_refused(small):
    # The server may hang up while the header is still being sent.
    with pytest.raises((httpx.NetworkError, httpx.HTTPStatusError)):
        small.http.get("/healthz", headers={"Cookie": "a" * (4 << 20)}).raise_for_status()


def test_an_upload_is_not_held_to_the_limit_on_messages(small):
    assert small.http.post(UPLOADS, content=bytes(5000)).json()["size"] == 5000


def test_an_upload_cut_short_is_not_kept(small, caplog):
    caplog.set_level("INFO")
    with begun(small, UPLOADS, "Content-Length: 100", bytes(50)):
        pass
    wait_until(lambda: "the caller left" in caplog.text)
    assert uploads_kept(small) == []


def test_a_stalled_upload_gives_its_thread_back(small, monkeypatch):
    monkeypatch.setattr(relay, "STALL_SECONDS", 0.1)
    with begun(small, UPLOADS, "Content-Length: 100", bytes(50)) as connection:
        assert error_on(connection) == (409, "the upload stalled; send it again")


@pytest.fixture
def endless(small, monkeypatch):
    """Every image has pieces without end, or until `pieces` is lowered to those sent."""
    file = SimpleNamespace(sent=0, pieces=math.inf, closed=threading.Event())

    def serve(*_arguments):
        try:
            while file.sent < file.pieces:
                file.sent += 1
                yield index_pb2.FilePiece(data=bytes(1 << 20))
            raise NotFound("the rest is gone")
        finally:
            file.closed.set()

    monkeypatch.setattr(Pictures, "serve", serve)
    small.client.collection("photos").upsert(
        ["a"], images=[file_bytes(picture("red", size=(8, 8)))]
    )
    return file


def test_a_reply_that_is_not_read_does_not_pile_up_or_keep_its_thread(small, endless, monkeypatch):
    monkeypatch.setattr(relay, "STALL_SECONDS", 0.5)
    with small.http.stream("GET", "/v1/collections/photos/image?id=a"):
        assert endless.closed.wait(30)
    assert endless.sent < 64


def test_a_download_that_breaks_off_never_looks_whole(small, endless):
    endless.pieces = 3
    with pytest.raises(httpx.RemoteProtocolError):
        small.http.get("/v1/collections/photos/image?id=a")


def test_a_fault_shows_an_incident_and_not_its_text(small, caplog):
    small.runtime.collection = lambda _: {}["a secret"]
    response = small.http.get("/v1/collections/photos")
    assert (response.status_code, response.json()["error"]["reason"]) == (500, "INTERNAL")
    assert ("a secret" in response.text, "a secret" in caplog.text) == (False, True)
