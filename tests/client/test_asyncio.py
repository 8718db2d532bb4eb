import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pathwood
from pathwood import AsyncClient, aio
from pathwood.v1 import index_pb2
from tests.samples import clusters, file_bytes, fill_with_clusters, ids_of, picture, write_photos
from tests.squares import draw, save, truth

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("one_loop")]


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def one_loop():
    """grpc.aio reports to the next loop a cancelled call that ends after its own has closed."""
    yield
    await asyncio.sleep(0.1)


@pytest.fixture
async def twin(server):
    async with AsyncClient(server.address) as connected:
        yield connected


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


class Stalling(grpc.GenericRpcHandler):
    """A server that knows one collection, and holds every other call until its caller goes."""

    def __init__(self):
        self.begun, self.ended, self.refusal = [], [], None

    def service(self, details):
        def stall(_requests, context):
            if details.method.endswith("/GetCollection"):
                limits = index_pb2.ItemLimits(max_image_bytes=1 << 30)
                yield index_pb2.Collection(name="slow", limits=limits).SerializeToString()
                return
            gone = threading.Event()
            context.add_callback(gone.set)
            self.begun.append(details.method.rpartition("/")[2])
            if self.refusal:
                context.abort(self.refusal, "not now")
            gone.wait()
            self.ended.append(self.begun[-1])

        return grpc.stream_stream_rpc_method_handler(stall)


@pytest.fixture
def stalling():
    handler = Stalling()
    server = grpc.server(ThreadPoolExecutor(4), [handler])
    handler.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield handler
    server.stop(0).wait()


STALLED = {
    "CountItems": lambda slow: slow.count(),
    "GetItems": lambda slow: slow.get("a"),
    "ListItems": lambda slow: anext(slow.items()),
    "UpsertItems": lambda slow: slow.upsert(["a"], tags=[[]]),
    "Upload": lambda slow: slow.search(image=bytes(8 << 20)),
}


async def test_searches_and_rounds_give_what_the_sync_client_gets(twin, client, name):
    ids, vectors = clusters()
    animals = await twin.create_collection(name, dimensions=vectors.shape[1])
    assert (await animals.upsert(ids, vectors)).added == len(ids)
    same = client.collection(name)
    assert await animals.search(item="cat-1") == same.search(item="cat-1")
    assert await animals.search_batch(vectors[:3]) == same.search_batch(vectors[:3])
    assert [item.id async for item in animals.items()] == sorted(ids)
    assert (await animals.dimensions(), await animals.keep()) == (same.dimensions, same.keep)
    assert await animals.encoder() is None
    assert name in [(await each.resolve()).name for each in await twin.collections()]

    session = await animals.start_session(item="cat-1")
    page = await session.mark(relevant=["cat-2"], irrelevant=["dog-1"])
    assert page == await session.page() == client.session(session.id).page
    assert await session.marks() == client.session(session.id).marks
    (listed,) = [each async for each in animals.sessions()]
    assert await listed.page() == page
    await listed.undo()
    assert await session.refresh() is session
    assert session.round == listed.round
    assert repr(session).startswith(f"<AsyncSession {session.id}")


async def test_an_ingest_reports_on_the_loop_and_can_be_exported(twin, client, name, tmp_path):
    ids = write_photos(tmp_path / "photos")
    (tmp_path / "photos/bad.png").write_bytes(b"not a picture")
    photos, seen = await twin.create_collection(name, encoder="classic"), []

    async def report(job):
        seen.append((type(await job.refresh()), threading.current_thread()))

    job = await photos.ingest(tmp_path / "photos", progress=report)
    assert await job.wait(progress=lambda own: seen.append((type(own), threading.current_thread())))
    assert set(seen) == {(aio.AsyncJob, threading.current_thread())}
    assert (job.state, ids_of(await job.failures())) == ("succeeded", ["bad.png"])
    assert job.id in [each.id async for each in twin.jobs(name)]
    uploaded = (tmp_path / "photos" / ids[0]).read_bytes() + bytes(4 << 20)
    assert ids_of(await photos.search(image=uploaded, limit=1)) == ids[:1]
    assert await photos.export(tmp_path / "all.parquet") == len(ids)
    assert (await twin.import_collection(f"{name}-2", tmp_path / "all.parquet")).added == len(ids)
    assert [each async for each in twin.encoders] == list(client.encoders)


async def test_masks_stream_and_batches_are_saved(twin, name, tmp_path):
    labels = truth()
    squares = await twin.create_segmenter(name, scales=[0.1], features_per_split=8, trees=8)
    canvas = await squares.add_image(draw(labels))
    result = await canvas.scribble(labels, wait=False)
    painted = np.zeros_like(labels)
    async for window, part in result.updates():
        painted[window] = part
    assert_array_equal(painted, labels)
    assert_array_equal(await canvas.labels(), labels)

    result = await canvas.segment(wait=False, probabilities=True, uncertainty=True)
    mask, shares, doubt, _ = await asyncio.gather(
        result.mask(), result.probabilities(), result.uncertainty(), result.suggestions()
    )
    assert_array_equal(mask, shares.argmax(-1) + 1)
    assert doubt.shape == mask.shape

    save(tmp_path / "in/a.png", draw(labels, seed=1))
    batch = await squares.predict_folder(tmp_path / "in", outputs=["labels.png"])
    assert await (await batch.wait()).save(tmp_path / "out") == [tmp_path / "out/a_labels.png"]
    photos = await twin.create_collection(name, encoder="classic", keep="original")
    await photos.upsert(["a"], images=[tmp_path / "in/a.png"])
    assert (await (await squares.predict_collection(photos)).wait()).done == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda own: own.get("missing"),
        lambda own: own.search(item="missing"),
        lambda own: own.search(item="cat-1", limit=10**6),
        lambda own: own.search(image="missing.png"),
        lambda own: own.search(colour="red"),
        lambda own: own.upsert(["a"], [[1.0]]),
    ],
)
async def test_errors_are_those_of_the_sync_client(twin, animals, call):
    with pytest.raises((pathwood.PathwoodError, TypeError)) as expected:
        call(animals)
    with pytest.raises(expected.type) as raised:
        await call(await twin.collection(animals.name))
    assert (raised.type, str(raised.value)) == (expected.type, str(expected.value))


@pytest.mark.parametrize("method", ["CountItems", "GetItems"])
async def test_a_call_is_tried_five_times_on_a_server_that_is_unavailable(stalling, method):
    stalling.refusal = grpc.StatusCode.UNAVAILABLE
    async with AsyncClient(stalling.address) as twin:
        with pytest.raises(pathwood.Unavailable, match="cannot reach Pathwood"):
            await STALLED[method](await twin.collection("slow"))
    assert stalling.begun == [method] * 5


@pytest.mark.parametrize("method", STALLED)
async def test_cancelling_a_task_cancels_its_rpc(stalling, method):
    async with AsyncClient(stalling.address) as twin:
        task = asyncio.ensure_future(STALLED[method](await twin.collection("slow")))
        await until(lambda: stalling.begun == [method])
        task.cancel()
        await until(lambda: stalling.ended == [method])
        with pytest.raises(asyncio.CancelledError):
            await task


@pytest.mark.parametrize("method", STALLED)
async def test_closing_ends_a_call_without_cancelling_its_task(stalling, method):
    async with AsyncClient(stalling.address) as twin:
        task = asyncio.ensure_future(STALLED[method](await twin.collection("slow")))
        await until(lambda: stalling.begun)
    with pytest.raises(pathwood.Cancelled):
        await task
    with pytest.raises(ValueError, match="closed"):
        await twin.collection("slow")


async def test_each_kind_of_timeout_raises_its_own_error(stalling):
    async with AsyncClient(stalling.address, timeout=1) as twin:
        slow = await twin.collection("slow")
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.05):
                await slow.count()
        with pytest.raises(pathwood.DeadlineExceeded):
            await slow.count()


async def test_a_cancelled_ingest_cancels_its_job(twin, name, tmp_path):
    write_photos(tmp_path)
    photos, jobs = await twin.create_collection(name, encoder="classic"), []

    def give_up(job):
        jobs.append(job)
        sending.cancel()

    sending = asyncio.create_task(photos.ingest(tmp_path, progress=give_up))
    with pytest.raises(asyncio.CancelledError):
        await sending
    assert [(await job.refresh()).state for job in jobs] == ["cancelled"]


@pytest.mark.parametrize(
    "call",
    [lambda own, path: own.search(image=path), lambda own, path: own.upsert("a", images=[path])],
)
async def test_the_loop_runs_while_a_file_is_read(twin, name, tmp_path, call):
    """Only the loop writes to this pipe, so a read on the loop would never end."""
    photos = await twin.create_collection(name, encoder="classic")
    os.mkfifo(pipe := tmp_path / "slow.png")
    reading = asyncio.create_task(call(photos, pipe))
    await asyncio.sleep(0.1)
    assert not reading.done()
    await asyncio.to_thread(pipe.write_bytes, file_bytes(picture("red")))
    await reading


async def test_hundreds_of_waits_starve_no_other_call(inline):
    fill_with_clusters(inline.client, "animals")
    async with AsyncClient(inline.address) as twin, asyncio.timeout(60):
        animals = await twin.collection("animals")
        long, short = [await animals.spread_labels(tags=["ant", "bee"]) for _ in range(2)]
        waits = [asyncio.create_task((await twin.job(long.id)).wait()) for _ in range(200)]
        last = asyncio.create_task(short.wait())
        assert await asyncio.gather(*(animals.count() for _ in range(300))) == [120] * 300
        inline.client.job(short.id).cancel()
        with pytest.raises(pathwood.Cancelled):
            await last
        assert not any(wait.done() for wait in waits)
        await asyncio.to_thread(inline.run_jobs)
        assert {job.state for job in await asyncio.gather(*waits)} == {"succeeded"}
