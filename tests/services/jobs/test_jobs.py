import dataclasses

import pytest

from pathwood import Cancelled, DeadlineExceeded, FailedPrecondition, JobFailed, NotFound
from pathwood.v1 import index_pb2
from pathwood_runtime.catalog.schema import chunks, collections, features, items, jobs, tags
from pathwood_services.index import tasks
from pathwood_services.jobs import sweeper
from tests.samples import ids_of, picture, write_photos


@pytest.fixture
def photos(inline):
    return inline.client.create_collection("photos", encoder="classic")


@pytest.fixture
def folder(tmp_path):
    write_photos(tmp_path / "photos", each=1)
    return tmp_path / "photos"


def replace_ingest(server, run):
    server.kinds["ingest"] = dataclasses.replace(tasks.INGEST, run=run)


def set_everywhere(server, table, **values):
    with server.runtime.catalog.write() as connection:
        connection.execute(table.update().values(**values))


def blobs_of(server):
    files = (server.runtime.settings.data_dir / "blobs").rglob("*")
    return [path for path in files if path.is_file()]


def test_a_job_waits_for_a_worker_and_reports_progress(inline, photos, folder):
    job = photos.ingest(folder)
    with pytest.raises(DeadlineExceeded, match="still queued"):
        job.wait(0.05)
    inline.run_jobs()
    seen = []
    job.wait(progress=lambda now: seen.append((now.state, now.done, now.total)))
    assert seen == [("succeeded", 3, 3)]
    assert ids_of(inline.client.jobs("photos")) == [job.id]
    assert job.cancel().state == "succeeded"
    assert len(blobs_of(inline)) == 3, "uploads are removed, and previews stay"


def test_older_chunks_never_undo_newer_writes_or_deletes(inline, photos, folder):
    photos.upsert(["green/0.png"], images=[picture("green", seed=9)])
    job = photos.ingest(folder)
    photos.upsert(["red/0.png"], images=[picture("blue")])
    photos.delete("green/0.png")
    [newer] = photos.get("red/0.png")
    inline.run_jobs()
    assert job.wait().counts == {"added": 1, "skipped": 2}
    assert ids_of(photos.items()) == ["blue/0.png", "red/0.png"]
    assert photos.get("red/0.png") == [newer]


@pytest.mark.parametrize("newest_first", [False, True])
def test_the_later_of_two_ingests_wins_in_either_order(inline, photos, folder, newest_first):
    photos.ingest(folder)
    picture("red", size=(50, 40)).save(folder / "red/0.png")
    photos.ingest(folder)
    inline.run_jobs(newest_first=newest_first)
    assert (photos.count(), photos.get("red/0.png")[0].width) == (3, 50)


def test_a_cancelled_job_writes_nothing_more(inline, photos, folder):
    job = photos.ingest(folder)
    replace_ingest(inline, lambda work: (job.cancel(), tasks.ingest(work)))
    inline.run_jobs()
    with pytest.raises(Cancelled):
        job.wait()
    assert photos.count() == 0


def test_the_reaper_takes_a_chunk_from_a_silent_worker_who_then_cannot_commit(
    inline, photos, folder
):
    def stall(work):
        replace_ingest(inline, tasks.ingest)
        set_everywhere(inline, chunks, deadline=0)
        inline.runtime.jobs.reap()
        assert set(inline.column(chunks.c.lease)) == {None}
        inline.run_jobs()
        assert job.refresh().state == "succeeded"
        tasks.ingest(work)

    job = photos.ingest(folder)
    replace_ingest(inline, stall)
    inline.run_jobs()
    assert job.ended
    assert job.wait().counts == {"added": 3}
    assert sorted(ids_of(job.outcomes())) == ids_of(photos.items())


def test_a_chunk_that_keeps_crashing_fails_its_job_at_the_attempt_limit(inline, photos, folder):
    attempts = []

    def crash_on_red(work):
        if b"red/0.png" in work.chunk:
            attempts.append(work)
            raise RuntimeError("private detail")
        tasks.ingest(work)

    job = photos.ingest(folder)
    replace_ingest(inline, crash_on_red)
    for _ in range(8):
        inline.run_jobs()
    set_everywhere(inline, chunks, deadline=0)
    with pytest.raises(JobFailed, match="started 5 times") as raised:
        job.wait(30)
    assert "private" not in str(raised.value)
    assert (len(attempts), ids_of(photos.items())) == (5, ["blue/0.png", "green/0.png"])


def test_a_worker_that_is_stopping_gives_its_chunks_back_uncounted(inline, photos, folder):
    photos.ingest(folder)
    inline.runtime.stopping.set()
    inline.run_jobs()
    assert set(inline.column(chunks.c.attempts)) == {0}
    assert set(inline.column(chunks.c.lease)) == {None}


def test_a_job_whose_sender_has_gone_fails(inline, photos):
    index = inline.client.connection.index
    job = inline.client.job(index.StartIngest(index_pb2.StartIngestRequest(collection="photos")).id)
    set_everywhere(inline, jobs, touched_at=0)
    with pytest.raises(JobFailed, match="run it again"):
        job.wait(30)
    with pytest.raises(FailedPrecondition, match="has ended"):
        index.AddFiles(index_pb2.AddFilesRequest(job=job.id))


def test_the_sweeper_takes_only_old_blobs_that_nothing_needs(inline, photos, folder, monkeypatch):
    photos.upsert(["kept", "replaced", "deleted"], images=[picture("red")] * 3)
    photos.upsert(["replaced"], images=[picture("blue")])
    photos.delete("deleted")
    job = photos.ingest(folder)
    before = len(blobs_of(inline))
    sweeper.sweep(inline.runtime)
    assert len(blobs_of(inline)) == before
    monkeypatch.setattr(sweeper, "GRACE_SECONDS", -1)
    sweeper.sweep(inline.runtime)
    assert len(blobs_of(inline)) == before - 2
    inline.run_jobs()
    assert job.wait().counts == {"added": 3}
    assert all(photos.image(item) for item in photos.items())
    set_everywhere(inline, jobs, ended_at=0)
    sweeper.sweep(inline.runtime)
    assert list(job.outcomes()) == []


def test_a_deleted_collection_is_hidden_at_once_and_purged_later(
    inline, photos, folder, monkeypatch
):
    photos.upsert(["a"], images=[picture("red")], tags=[["x"]])
    job = photos.ingest(folder)
    inline.client.delete_collection("photos")
    with pytest.raises(NotFound):
        job.refresh()
    assert inline.column(items.c.name) == ["a"]
    inline.run_jobs()
    for column in (collections.c.id, items.c.id, features.c.item_id, tags.c.id, jobs.c.id):
        assert inline.column(column) == []
    monkeypatch.setattr(sweeper, "GRACE_SECONDS", -1)
    sweeper.sweep(inline.runtime)
    assert blobs_of(inline) == []
