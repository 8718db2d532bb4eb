import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress

import numpy as np
import pytest
import redis

import pathwood
from tests.samples import ids_of, write_photos
from tests.servers import ServerProcess, wait_until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(1200)]


def ingest(client, folder):
    photos = client.create_collection("photos", encoder="classic")
    table = folder / "tags.csv"
    table.write_text("id,tag\nred/2,warm\nred/4,warm\nblue/2,cold\ngreen/2,cold\n")
    photos.ingest(folder, tags=table).wait(120)
    return photos


def play(photos):
    """The pages and the final ranking of one session by each method."""
    seen = {}
    for method in ("auto", "opf", "harmonic"):
        session = photos.start_session(item="red/0.png", method=method, page_size=4, seed=3)
        pages = [session.page]
        for _ in range(3):
            asked = ids_of(pages[-1].to_judge)
            grades = {each: 1 if each.startswith("red") else -1 for each in asked}
            pages.append(session.mark(grades=grades, relevant_tags=["warm"]))
        seen[method] = pages, session.ranking()
    return seen


def test_pages_are_the_same_in_one_process_and_in_many(tmp_path):
    write_photos(tmp_path / "photos", each=15)
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    with ServerProcess(tmp_path / "first") as server, pathwood.Client(server.address) as client:
        together = play(ingest(client, tmp_path / "photos"))
    with ServerProcess(tmp_path / "second") as server, pathwood.Client(server.address) as client:
        assert play(ingest(client, tmp_path / "photos")) == together

    with ExitStack() as stack:
        addresses = {}
        for service in ("index", "opf", "harmonic", "jobs", "sessions"):
            known = {f"{name}_address": address for name, address in addresses.items()}
            worker = ["--worker"] if service == "sessions" else []
            process = ServerProcess(tmp_path / "first", service, *worker, **known)
            addresses[service] = stack.enter_context(process).address
        client = stack.enter_context(pathwood.Client(addresses["index"], services=addresses))
        photos = client.collection("photos")
        assert play(photos) == together
        assert next(photos.sessions()).apply("found", 0).wait(120).counts["tagged"]


@pytest.fixture
def broker(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        try:
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            process.terminate()


def test_redis_can_be_the_broker(tmp_path, broker):
    def answers():
        with suppress(redis.ConnectionError):
            return queues.ping()

    ids = write_photos(tmp_path / "photos", each=10)
    with redis.Redis.from_url(broker) as queues:
        wait_until(answers)
        with (
            ServerProcess(tmp_path, broker_url=broker) as server,
            pathwood.Client(server.address) as client,
        ):
            assert ids_of(ingest(client, tmp_path / "photos").items()) == ids
        assert queues.info("commandstats")["cmdstat_lpush"]["calls"]
    assert not (server.data_dir / "broker.sqlite").exists()


def test_a_long_training_does_not_hold_up_an_ingest(tmp_path):
    write_photos(tmp_path / "photos", each=3)
    with (
        ServerProcess(tmp_path, worker_threads=1) as server,
        pathwood.Client(server.address) as client,
    ):
        tagged = client.create_collection("tagged", encoder=None)
        lists = np.random.default_rng(0).integers(4000, size=(20_000, 8))
        tagged.upsert(range(len(lists)), tags=lists.astype(str).tolist())
        training = tagged.train_tags()
        wait_until(lambda: training.refresh().state == "running")
        ingest(client, tmp_path / "photos")
        assert not training.refresh().ended
        assert training.cancel().state == "cancelled"
