import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest

import pathwood
from tests.samples import fill_with_clusters, ids_of, write_photos
from tests.servers import ServerProcess, wait_until

pytestmark = pytest.mark.faults


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def until_unavailable(act, acknowledged, stop):
    with suppress(pathwood.Unavailable):
        while not stop.is_set():
            act(len(acknowledged))
            acknowledged.append(len(acknowledged))


def test_every_acknowledged_write_and_mark_survives_kill_9(tmp_path):
    with (
        ServerProcess(tmp_path, "--no-worker") as server,
        pathwood.Client(server.address) as client,
    ):
        shop = client.create_collection("shop", dimensions=4)
        session = fill_with_clusters(client, "animals", each=500).start_session(item="cat-0")
        batches, rounds = [], []

        def write(batch):
            shop.upsert([f"{batch}/{n}" for n in range(200)], np.full((200, 4), batch + 1))

        def mark(number):
            session.mark(relevant=f"cat-{number + 1}")

        for _ in range(3):
            goal, stop = min(len(batches), len(rounds)) + 5, threading.Event()
            with ThreadPoolExecutor() as pool:
                senders = [
                    pool.submit(until_unavailable, write, batches, stop),
                    pool.submit(until_unavailable, mark, rounds, stop),
                ]
                try:
                    wait_until(lambda goal=goal: min(len(batches), len(rounds)) >= goal)
                    server.kill()
                finally:
                    stop.set()
            for sender in senders:
                sender.result()
            server.start()
            wait_until(lambda: is_up(client))
            stored = shop.get([f"{batch}/{n}" for batch in batches for n in range(200)])
            assert all(item.vector[0] == int(item.id.partition("/")[0]) + 1 for item in stored)
            assert shop.count() in (len(stored), len(stored) + 200)
            assert {mark.target for mark in session.marks} >= {f"cat-{n + 1}" for n in rounds}
            assert session.refresh().round == len(session.marks)


def is_up(client):
    with suppress(pathwood.Unavailable):
        return client.collections()


def test_an_ingest_survives_kill_9_of_the_worker_and_then_of_the_server(tmp_path):
    ids = write_photos(tmp_path / "photos", each=100)
    with (
        ServerProcess(tmp_path, lease_seconds=2, worker_threads=1) as server,
        pathwood.Client(server.address) as client,
    ):
        photos = client.create_collection("photos", encoder="classic")
        worker = server.worker()
        worker.suspend()
        job = photos.ingest(tmp_path / "photos")
        worker.resume()
        wait_until(lambda: job.refresh().done)
        worker.kill()
        wait_until(lambda: has_ended(worker))
        done = job.refresh().done
        wait_until(lambda: job.refresh().done > done)
        assert not job.ended
        second = server.worker()
        server.kill()
        wait_until(lambda: has_ended(second))
        server.start()
        assert job.wait(120).counts == {"added": len(ids)}
        assert sorted(ids_of(job.outcomes())) == ids_of(photos.items()) == ids
        assert all(photos.image(each) for each in ids)
        last = server.worker()
        assert server.stop() == 0
        assert has_ended(last)
