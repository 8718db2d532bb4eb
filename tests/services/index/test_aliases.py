import numpy as np
import pytest

from pathwood import AlreadyExists, Example, FailedPrecondition, InvalidArgument, NotFound
from pathwood.v1.segmentation_pb2 import AddToBatchRequest, StartBatchRequest
from tests.samples import ids_of, picture


@pytest.fixture
def alias(client, animals):
    client.create_alias(f"{animals.name}-live", animals.name)
    return f"{animals.name}-live"


@pytest.fixture
def other(client, name):
    other = client.create_collection(f"{name}-other", dimensions=2)
    other.upsert(["x"], [[1, 0]])
    return other


def test_a_handle_follows_its_alias_to_other_dimensions(client, animals, alias, other):
    live, vector = client.collection(alias), animals.get("cat-0")[0].vector
    assert (live.name, live.resolve().name) == (alias, animals.name)
    assert live.search(vector=vector)[0].id == "cat-0"
    assert client.repoint_alias(alias, other.name) == other.name
    assert ids_of(live.search(vector=[1, 0])) == ["x"]
    live.upsert(["y"], [[0, 1]], tags=[["new"]])
    assert (live.dimensions, other.count(), live.tags.vocabulary()[0].name) == (2, 2, "new")
    with pytest.raises(InvalidArgument, match="has 2"):
        live.search(vector=vector)


def test_sessions_and_jobs_stay_where_they_began(client, animals, alias, other):
    live, vector = client.collection(alias), animals.get("cat-2")[0].vector
    session = live.start_session(item="cat-0")
    client.repoint_alias(alias, other.name)
    live.search(vector=[1, 0])
    page = session.mark(relevant=["cat-1", vector], irrelevant=["dog-0"])
    assert page.results[0].id.startswith("cat")
    job = session.apply("feline").wait()
    assert session.collection == job.collection == animals.name
    assert animals.count({"tags": "feline"}) == job.counts["tagged"] > 0


def test_names_and_aliases_cannot_collide(client, animals, alias, other):
    for collide in (
        lambda: client.create_collection(alias, dimensions=2),
        lambda: client.create_alias(alias, other.name),
        lambda: client.create_alias(other.name, animals.name),
    ):
        with pytest.raises(AlreadyExists):
            collide()
    with pytest.raises(NotFound, match="nowhere"):
        client.repoint_alias(alias, "nowhere")
    with pytest.raises(NotFound, match=f'alias "{other.name}"'):
        client.repoint_alias(other.name, animals.name)
    assert client.create_alias(f"{alias}2", alias) == animals.name
    assert client.aliases(animals.name) == {alias: animals.name, f"{alias}2": animals.name}


def test_no_delete_reaches_through_an_alias_or_leaves_one_dangling(client, animals, alias):
    with pytest.raises(FailedPrecondition, match="is an alias of"):
        client.delete_collection(alias)
    with pytest.raises(FailedPrecondition, match=f'alias "{alias}" points to'):
        client.delete_collection(animals.name)
    with pytest.raises(NotFound, match="alias"):
        client.delete_alias(animals.name)
    client.delete_alias(alias)
    assert (animals.count(), client.aliases(animals.name)) == (120, {})
    client.delete_collection(animals.name)


def test_a_batch_of_masks_reads_the_collection_that_it_began_on(inline):
    client, image = inline.client, picture("red")
    for name in ("old", "new"):
        client.create_collection(name, encoder="classic")
    client.collection("old").upsert(["a"], images=[image])
    client.create_alias("live", "old")
    labels = np.zeros((image.height, image.width), np.uint8)
    labels[:4], labels[-4:] = 1, 2
    client.create_segmenter("cells").add_image(np.asarray(image)).scribble(labels)
    service = client.connection.segmentation
    job = service.StartBatch(StartBatchRequest(segmenter="cells", collection="live", previews=True))
    client.repoint_alias("live", "new")
    service.AddToBatch(AddToBatchRequest(job=job.id, images=[{"id": "a"}], last=True))
    inline.run_jobs()
    finished = client.job(job.id)
    assert (finished.state, list(finished.failures), finished.done) == ("succeeded", [], 1)


def test_a_handle_still_follows_its_alias_after_a_refresh(client, alias, other):
    live = client.collection(alias).refresh()
    client.repoint_alias(alias, other.name)
    assert ids_of(live.search(vector=[1, 0])) == ["x"]


def test_a_handle_follows_its_name_when_that_becomes_an_alias(client, animals, other):
    client.delete_collection(animals.name)
    client.create_alias(animals.name, other.name)
    assert animals.upsert(["y"], [[0, 1]]).added == 1
    assert animals.resolve().name == other.name


def test_a_batch_of_searches_stays_where_it_began(client, animals, alias, other):
    def examples():
        client.repoint_alias(alias, other.name)
        yield Example(item="cat-0")

    assert client.collection(alias).search_batch(examples()) == [animals.search(item="cat-0")]
