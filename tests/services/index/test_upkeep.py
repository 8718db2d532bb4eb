import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from pathwood import NotFound
from pathwood_services.index.cells.cell_index import CellIndex
from pathwood_services.index.replication import archive, upkeep
from pathwood_services.index.replication.replica import Replica
from pathwood_services.index.replication.views import ExactViews, IndexedViews, ProvisionalViews
from tests.servers import InlineServer, wait_until
from tests.services.index.clusters import CLUSTERS, EXACT_ROWS, Mirror, queries


def after_next_build(monkeypatch, action):
    """Run `action` between the next build of an index and its installation."""
    build = CellIndex.build

    def interrupted(*arguments):
        monkeypatch.setattr(CellIndex, "build", build)
        index = build(*arguments)
        action()
        return index

    monkeypatch.setattr(CellIndex, "build", interrupted)


def take_step(mirror, random):
    some = random.permutation(list(mirror.vectors)).tolist()
    match random.integers(5):
        case 0 | 1:
            numbers = random.choice(2500, random.choice([3, 1500]), replace=False)
            mirror.put(numbers, seed=random.integers(2**31))
        case 2:
            mirror.delete(some[: random.choice([2, len(some) * 2 // 3])])
        case 3:
            mirror.collection.wait_indexed()
        case 4:
            hits = mirror.collection.rank(item=some[0]).results
            assert len({int(hit.id) for hit in hits} & mirror.vectors.keys()) == 10


def test_any_history_gives_what_a_plain_model_gives(tmp_path):
    random, mirror, recalls = np.random.default_rng(0), None, []
    for _ in range(3):
        with InlineServer(tmp_path, ["index", "harmonic"], exact_rows=EXACT_ROWS) as server:
            mirror = mirror or Mirror(server, "history", 1500).indexed()
            mirror.attach(server)
            for _ in range(7):
                take_step(mirror, random)
                vectors, tagged = queries(4, random.integers(99)), {"tags": "kind2"}
                assert mirror.recall(vectors[:1], recall=1) == 1
                recalls.append(mirror.recall(vectors))
                recalls.append(mirror.recall(vectors, lambda n: n % CLUSTERS == 2, filter=tagged))
                listed = mirror.collection.items({"n": {"$lt": 200}})
                assert [item.id for item in listed] == sorted(
                    str(n) for n in mirror.vectors if n < 200
                )
    assert np.mean(recalls) >= 0.98


def test_a_restart_builds_nothing(tmp_path, monkeypatch):
    with InlineServer(tmp_path, exact_rows=EXACT_ROWS) as server:
        mirror = Mirror(server, "kept", 1500).indexed()
        mirror.delete([0, 1])
        mirror.put([1, 2, 9000], seed=5)
        before = mirror.collection.search(item="2"), mirror.collection.rank(item="2").results
    with InlineServer(tmp_path, exact_rows=EXACT_ROWS) as server:
        monkeypatch.delattr(CellIndex, "build")
        mirror.attach(server)
        collection = mirror.indexed().collection
        assert (collection.search(item="2"), collection.rank(item="2").results) == before
        assert collection.facets("n", {"n": {"$lt": 3}}) == [(1, 1), (2, 1)]


def test_a_damaged_or_foreign_snapshot_is_passed_over(indexing, name, no_background):
    mirror, other = (Mirror(indexing, name + each, 1100).indexed() for each in "ab")
    path, record = mirror.replica.archive_path, indexing.runtime.collection(mirror.name)
    whole = path.read_bytes()

    def is_read():
        snapshot = Replica(indexing.runtime, record.id).at_least(record)
        assert snapshot.living.count == 1100
        return snapshot.index is not None

    assert is_read()
    shape = whole.index(b"(1100, 24)")
    directory = whole.index(b"PK\x01\x02", len(whole) - 9000)
    for at, byte in ((shape + 2, b"0"), (shape, b"["), (shape + 999, b"x"), (directory + 10, b"c")):
        path.write_bytes(whole[:at] + byte + whole[at + 1 :])
        assert not is_read()
    path.write_bytes(whole[: len(whole) // 2])
    assert not is_read()
    with zipfile.ZipFile(path, "w") as foreign:
        foreign.writestr("header.json", "[]")
    assert not is_read()
    shutil.copy(other.replica.archive_path, path)
    assert not is_read()


def test_a_failed_save_is_tried_again(indexing, name, no_background, monkeypatch):
    mirror = Mirror(indexing, name, 1100).indexed()
    mirror.put(range(2000, 2100), seed=2)
    with monkeypatch.context() as patch:
        patch.delattr(archive, "save")
        with pytest.raises(AttributeError):
            indexing.servicers["index"]._replicas.settle(indexing.runtime.collection(name))
    assert mirror.indexed().replica.archived_version == indexing.runtime.collection(name).version


def test_upkeep_runs_unasked(indexing, name, monkeypatch):
    monkeypatch.setattr(upkeep, "_QUIET_SECONDS", 0)
    mirror = Mirror(indexing, name, 1100)
    wait_until(mirror.replica.archive_path.exists)
    assert mirror.recall(queries(20)) >= 0.96


def test_a_collection_grows_large_and_shrinks_back(indexing, name, no_background):
    mirror = Mirror(indexing, name, 900)
    mirror.collection.rank(item="1")
    mirror.put(range(900, 1400), seed=2)
    assert isinstance(mirror.indexed().replica.views, IndexedViews)
    mirror.delete(range(500))
    assert mirror.recall(queries(20), recall=0.01) == 1
    mirror.collection.wait_indexed()
    assert isinstance(mirror.replica.views, ExactViews)
    assert not mirror.replica.archive_path.exists()


def test_views_in_use_serve_through_a_load_that_outgrows_them(
    indexing, name, no_background, monkeypatch
):
    mirror = Mirror(indexing, name, 900)
    mirror.collection.rank(item="1")
    monkeypatch.delattr(ProvisionalViews, "fit")
    mirror.put(range(900, 2500), seed=2)
    found = [int(hit.id) for hit in mirror.collection.rank(item="2400").results]
    assert {number % CLUSTERS for number in found} == {2400 % CLUSTERS}
    assert isinstance(mirror.replica.views, ExactViews)


@pytest.mark.parametrize("left", [0, 1, 1200])
def test_writes_during_a_build_are_kept(indexing, name, no_background, monkeypatch, left):
    mirror = Mirror(indexing, name, 1300)

    def write():
        mirror.put(range(1250, 1400), seed=2)
        mirror.delete(range(1400 - left))
        assert mirror.recall(queries(3)) == 1

    after_next_build(monkeypatch, write)
    mirror.collection.wait_indexed()
    assert mirror.recall(queries(20)) >= 0.96


def test_a_collection_deleted_during_a_build_leaves_no_file(
    indexing, name, no_background, monkeypatch
):
    mirror = Mirror(indexing, name, 1100)
    path = mirror.replica.archive_path
    after_next_build(monkeypatch, lambda: indexing.client.delete_collection(name))
    with suppress(NotFound):
        mirror.collection.wait_indexed()
    indexing.servicers["index"]._replicas.forget_deleted()
    assert not path.exists()


def test_a_repeated_write_is_read_while_the_first_is_unanswered(
    indexing, name, no_background, monkeypatch
):
    mirror, follow = Mirror(indexing, name, 10), Replica.follow
    assert mirror.collection.count({"n": 50}) == 0

    def repeat_first(replica, version):
        monkeypatch.setattr(Replica, "follow", follow)
        mirror.put([50])
        assert mirror.collection.count({"n": 50}) == 1
        return follow(replica, version)

    monkeypatch.setattr(Replica, "follow", repeat_first)
    mirror.put([50])


def test_searches_go_on_through_rebuilds_and_compactions(indexing, name):
    mirror, done = Mirror(indexing, name, 1200).indexed(), threading.Event()
    collection, steady = mirror.collection, mirror.vectors[0]

    def read():
        while not done.is_set():
            assert collection.search(vector=steady, filter={"cluster": 0})[0].id == "0"
            assert len(set(collection.rank(item="0").results)) == 10
            assert collection.count({"n": {"$gte": 0}}) == 1200

    def settle():
        while not done.wait(0.02):
            collection.wait_indexed()

    with ThreadPoolExecutor() as pool:
        running = [pool.submit(each) for each in (read, settle)]
        try:
            for seed in range(2, 7):
                mirror.put(range(1, 600), seed=seed)
                assert collection.search(vector=mirror.vectors[7], recall=1)[0].id == "7"
        finally:
            done.set()
        for each in running:
            each.result()
    assert len(mirror.indexed().replica.snapshot) <= 2400
    assert mirror.recall(queries(20)) >= 0.96
