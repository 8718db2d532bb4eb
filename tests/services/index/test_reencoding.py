import pytest

from pathwood import Conflict, FailedPrecondition, JobFailed
from pathwood_runtime.catalog.schema import chunks, feature_sets, features
from pathwood_services.index.encoding import reencoding
from pathwood_services.index.encoding.pictures import Pictures
from tests.onnx_models import expected_vector, write_image_model
from tests.samples import COLOURS, picture, write_photos
from tests.servers import InlineServer

# "new" has the dimensions of "old", so that nothing is caught by its length alone.
MODELS = {"old": {"seed": 0}, "new": {"seed": 1}, "wide": {"dimensions": 9}}
PICTURES = {f"{colour}-{n}": picture(colour, n) for colour in COLOURS for n in range(4)}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(reencoding, "BATCH", 2)
    with InlineServer(tmp_path / "data", job_window=2) as running:
        for name, options in MODELS.items():
            running.client.encoders.add(name, write_image_model(tmp_path / name, **options))
        yield running


@pytest.fixture
def photos(server):
    photos = server.client.create_collection("photos", encoder="old", keep="original")
    tags = [[colour, f"{colour}dish"] for colour in COLOURS for _ in range(4)]
    photos.upsert(list(PICTURES), images=list(PICTURES.values()), tags=tags)
    return photos


def drain(server):
    while server.column(chunks.c.id):
        server.run_jobs()


def change(server, photos, encoder="new", **options):
    job = photos.change_encoder(encoder, **options)
    drain(server)
    return job.wait()


def begin(server, photos, encoder="new"):
    """Encodes the first batch of each lane."""
    job = photos.change_encoder(encoder)
    server.run_jobs()
    server.run_jobs()
    assert (job.refresh().done, job.total) == (4, len(PICTURES))
    return job


def assert_encoded_by(photos, encoder, pictures=PICTURES):
    assert photos.refresh().encoder == encoder
    assert {item.id for item in photos.items()} == pictures.keys()
    for item in photos.get(list(pictures)):
        expected = expected_vector(pictures[item.id], **MODELS[encoder])
        assert item.vector == pytest.approx(expected, abs=0.02), item.id
        scores = {hit.id: hit.score for hit in photos.search(vector=expected, limit=99)}
        assert scores[item.id] > 0.999


def assert_only_live_features(server, count):
    [live] = server.column(feature_sets.c.id)
    assert server.column(features.c.feature_set_id) == [live] * count


def once_after(monkeypatch, method, action):
    """Run `action` between the next call of a method of Pictures and the commit of its result."""
    original = getattr(Pictures, method)

    def interrupted(*arguments):
        monkeypatch.setattr(Pictures, method, original)
        result = original(*arguments)
        action()
        return result

    monkeypatch.setattr(Pictures, method, interrupted)


def test_searches_use_the_old_vectors_until_the_switch(server, photos):
    job = begin(server, photos, "wide")
    assert_encoded_by(photos, "old")
    assert photos.rank(item="red-0").results[0].id.startswith("red")
    with pytest.raises(FailedPrecondition, match=f"{job.id}.* already changing"):
        photos.change_encoder("new")
    drain(server)
    assert (job.wait().done, photos.dimensions) == (len(PICTURES), 9)
    assert_encoded_by(photos, "wide")
    assert photos.rank(image=picture("blue")).results[0].id.startswith("blue")
    assert_only_live_features(server, len(PICTURES))


def test_writes_and_deletes_during_the_backfill_are_right_afterwards(server, photos, monkeypatch):
    job = begin(server, photos)
    written = {"blue-0": picture("red", 7), "a-first": picture("green", 8)}
    photos.upsert(list(written), images=list(written.values()))
    photos.delete("blue-1")
    late = dict.fromkeys(["green-0", "green-1"], picture("blue", 9))

    def overtake_the_batch():
        photos.upsert(list(late), images=list(late.values()))
        photos.delete(["green-2", "green-3"])

    once_after(monkeypatch, "encode_kept", overtake_the_batch)
    drain(server)
    job.wait()
    deleted = ("blue-1", "green-2", "green-3")
    left = {name: each for name, each in (PICTURES | written | late).items() if name not in deleted}
    assert_encoded_by(photos, "new", left)
    assert_only_live_features(server, len(left))


def test_a_cancelled_change_resumes_where_it_stopped(server, photos):
    begin(server, photos).cancel()
    assert_encoded_by(photos, "old")
    photos.upsert(["blue-0"], images=[picture("red")])
    assert change(server, photos).done == len(PICTURES) - 4 + 1
    assert_encoded_by(photos, "new", PICTURES | {"blue-0": picture("red")})


def test_an_abandoned_change_leaves_nothing_behind(server, photos):
    job = begin(server, photos)
    with pytest.raises(FailedPrecondition, match="changing to it"):
        server.client.encoders.delete("new")
    photos.discard_encoder_change()
    drain(server)
    assert job.refresh().state == "cancelled"
    assert_only_live_features(server, len(PICTURES))
    begin(server, photos).cancel()
    change(server, photos, "wide")
    assert_encoded_by(photos, "wide")
    assert_only_live_features(server, len(PICTURES))


def test_a_lane_that_is_given_up_fails_the_job_without_a_switch(server, photos):
    job = begin(server, photos)
    with server.runtime.catalog.write() as connection:
        lost = chunks.update().where(chunks.c.id == server.column(chunks.c.id)[0])
        connection.execute(lost.values(attempts=99, deadline=0))
    server.runtime.jobs.reap()
    drain(server)
    assert job.refresh().state == "failed"
    assert_encoded_by(photos, "old")


def test_previews_are_used_only_if_asked(server):
    small = server.client.create_collection("small", encoder="old")
    small.upsert(list(PICTURES), images=list(PICTURES.values()))
    with pytest.raises(FailedPrecondition, match="from_previews"):
        small.change_encoder("new")
    change(server, small, from_previews=True)
    assert_encoded_by(small, "new")


def test_items_with_no_image_are_named(server, photos):
    job = begin(server, photos)
    photos.upsert(["bare"], [[1] * 6])
    drain(server)
    with pytest.raises(JobFailed, match=r'no image to encode \(1 in all\): "bare"'):
        job.wait()
    with pytest.raises(FailedPrecondition, match='"bare"'):
        photos.change_encoder("new")
    photos.delete("bare")
    change(server, photos)
    assert_encoded_by(photos, "new")


def test_a_write_made_for_the_old_encoder_is_refused(server, photos, monkeypatch):
    outdated = server.client.collection("photos")
    once_after(monkeypatch, "prepare", lambda: change(server, photos))
    with pytest.raises(Conflict, match="changed during the call"):
        outdated.upsert(["late"], images=[picture("red")])
    with pytest.raises(FailedPrecondition, match='changed to the encoder "new"'):
        outdated.upsert(["late"], [[1] * 6])
    assert_encoded_by(photos, "new")
    assert outdated.upsert(["late"], images=[picture("red")]).added == 1
    assert outdated.refresh().upsert(["later"], [[1] * 6]).added == 1


def test_an_ingest_chunk_that_straddles_the_switch_is_encoded_again(
    server, photos, tmp_path, monkeypatch
):
    ids = write_photos(tmp_path / "more", each=1)
    ingest = photos.ingest(tmp_path / "more")

    def switch():
        job = photos.change_encoder("new")
        while not job.refresh().ended:
            server.run_jobs()

    once_after(monkeypatch, "prepare", switch)
    drain(server)
    assert ingest.wait().counts == {"added": 3}
    added = {name: picture(name.partition("/")[0]) for name in ids}
    assert_encoded_by(photos, "new", PICTURES | added)


def test_sessions_go_on_unless_they_hold_old_vectors(server, photos):
    by_item, by_image = (
        photos.start_session(item="red-0"),
        photos.start_session(image=picture("red")),
    )
    by_mark = photos.start_session(item="red-0")
    by_mark.mark(relevant=[expected_vector(picture("red"))])
    change(server, photos)
    by_item.mark(irrelevant=["blue-0"])
    fresh = photos.start_session(item="red-0")
    fresh.mark(irrelevant=["blue-0"])
    assert by_item.ranking() == fresh.ranking()
    for session in (by_image, by_mark):
        with pytest.raises(FailedPrecondition, match="start a new session"):
            session.mark(relevant=["red-1"])
        with pytest.raises(FailedPrecondition, match="start a new session"):
            session.ranking()


def test_models_of_the_old_vectors_ask_to_be_trained_again(server, photos):
    def train():
        return [photos.train_classifier("colour", tags=list(COLOURS)), photos.train_tags()]

    train()
    drain(server)
    assert photos.suggest_tags(image=picture("red"))[0].tag.startswith("red")
    change(server, photos)
    with pytest.raises(FailedPrecondition, match=r'classifier "colour" .* train it again'):
        photos.classify("colour", item="red-0")
    with pytest.raises(FailedPrecondition, match=r"tag model .* train it again"):
        photos.suggest_tags(image=picture("red"))
    train()
    drain(server)
    assert photos.classify("colour", image=picture("red"))[0].label == "red"
    assert photos.suggest_tags(image=picture("red"))[0].tag.startswith("red")


def test_a_model_of_tags_alone_outlasts_the_switch(server, photos):
    photos.train_tags(model="ease")
    drain(server)
    change(server, photos)
    assert photos.suggest_tags(tags=["red"])[0].tag == "reddish"


def test_training_that_straddles_the_switch_fails(server, photos):
    training = photos.train_tags()
    with server.runtime.catalog.write() as connection:
        connection.execute(chunks.update().values(lease="a slow worker", deadline=None))
    change(server, photos)
    with pytest.raises(JobFailed, match="encoder changed before the job ended"):
        training.wait()


def test_vectors_of_the_old_encoder_are_refused_through_an_alias(server, photos):
    server.client.create_alias("live", "photos")
    outdated = server.client.collection("live")
    change(server, photos)
    with pytest.raises(FailedPrecondition, match='changed to the encoder "new"'):
        outdated.upsert(["late"], [[1] * 6])
    assert outdated.refresh().upsert(["late"], [[1] * 6]).added == 1


def test_an_export_never_mixes_two_encoders(server, photos, tmp_path, monkeypatch):
    index = server.client.connection.index
    fetch = index.ExportCollection

    def switching(request):
        page = fetch(request)
        if page.items and photos.encoder == "old":
            change(server, photos)
        return page

    monkeypatch.setattr("pathwood.connection._PAGE_SIZE", 5)
    monkeypatch.setattr(index, "ExportCollection", switching)
    with pytest.raises(Conflict, match="changed during the export"):
        photos.export(tmp_path / "all.parquet")
    assert not (tmp_path / "all.parquet").exists()
