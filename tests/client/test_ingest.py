import io
import shutil

import pytest
from PIL import Image

from pathwood import FailedPrecondition, InvalidArgument
from tests.samples import file_bytes, ids_of, picture, sideways_jpeg, write_photos


@pytest.fixture
def photos(client, name):
    return client.create_collection(name, encoder="classic")


@pytest.fixture
def folder(tmp_path):
    write_photos(tmp_path / "photos", each=1)
    return tmp_path / "photos"


def statuses(outcomes):
    return {outcome.id: outcome.status for outcome in outcomes}


def ingest_as_planned(photos, folder, **options):
    before = list(photos.items())
    planned = statuses(photos.plan_ingest(folder, **options))
    assert list(photos.items()) == before
    job = photos.ingest(folder, **options).wait(120)
    assert statuses(job.outcomes()) == planned
    assert job.done == job.total == sum(job.counts.values())
    return {name: status for name, status in planned.items() if status != "unchanged"}


def test_a_second_ingest_sends_only_what_changed(photos, folder):
    shutil.copy(folder / "red/0.png", folder / "copy.png")
    assert list(ingest_as_planned(photos, folder).values()) == ["added"] * 4
    assert ingest_as_planned(photos, folder) == {}
    picture("blue", seed=9).save(folder / "copy.png")
    assert ingest_as_planned(photos, folder) == {"copy.png": "updated"}
    assert photos.count() == 4
    assert photos.search(item="copy.png")[0].id == "blue/0.png"


def test_bad_files_are_named_and_the_rest_go_on(photos, folder):
    (folder / "empty.jpg").touch()
    (folder / "text.jpg").write_text("hello")
    (folder / "cut.png").write_bytes(file_bytes(picture("red"))[:500])
    (folder / "film.mp4").write_bytes(b"film")
    (folder / "dangling.png").symlink_to(folder / "nowhere")
    (folder / "loop").symlink_to(folder)
    (folder / ".hidden.png").touch()
    (folder / "notes.txt").touch()
    job = photos.ingest(folder).wait(120)
    assert job.counts == {"added": 3, "failed": 5, "skipped": 1}
    assert all(failure.id in failure.message for failure in job.failures)
    assert photos.count() == 3


def test_a_moved_file_keeps_its_tags_and_a_missing_one_goes_only_when_pruned(photos, folder):
    photos.ingest(folder).wait(120)
    photos.upsert(["red/0.png"], tags=[["mine"]])
    photos.upsert(["not from the folder"], images=[picture("red")])
    (folder / "red/0.png").rename(folder / "moved.png")
    (folder / "blue/0.png").unlink()
    assert ingest_as_planned(photos, folder) == {"moved.png": "moved"}
    assert photos.get("moved.png")[0].tags == ["mine"]
    assert ingest_as_planned(photos, folder, prune=True) == {"blue/0.png": "pruned"}
    assert ids_of(photos.items()) == ["green/0.png", "moved.png", "not from the folder"]


def test_a_folder_that_has_moved_becomes_the_source_of_its_items(photos, folder, tmp_path):
    photos.ingest(folder).wait(120)
    moved = folder.rename(tmp_path / "elsewhere")
    assert list(ingest_as_planned(photos, moved).values()) == ["updated"] * 3
    assert {item.source for item in photos.items()} == {str(moved.resolve())}


def test_a_slow_sender_keeps_in_touch(photos, folder, monkeypatch):
    photos.ingest(folder).wait(120)
    monkeypatch.setattr("pathwood.ingest._BATCH_SECONDS", 0)
    batches = []
    assert photos.ingest(folder, progress=batches.append).wait(120).counts == {"unchanged": 3}
    assert len(batches) == 3


def test_a_second_folder_does_not_overwrite_the_first(photos, folder, tmp_path):
    photos.ingest(folder).wait(120)
    (tmp_path / "other/red").mkdir(parents=True)
    picture("green", seed=7).save(tmp_path / "other/red/0.png")
    assert "prefix" in photos.ingest(tmp_path / "other").wait(120).failures[0].message
    added = ingest_as_planned(photos, tmp_path / "other", prefix="b/", prune=True)
    assert added == {"b/red/0.png": "added"}


def test_tables_give_tags_and_metadata(photos, folder, tmp_path):
    tags, metadata = tmp_path / "tags.csv", tmp_path / "metadata.csv"
    tags.write_text("id,tag\nred/0.png,warm\nred/0,bright\nlost.png,x\n")
    metadata.write_text("id,price\nblue\\0.png,4.5\n")
    assert ingest_as_planned(photos, folder, tags=tags, metadata=metadata)["lost.png"] == "skipped"
    assert photos.get("red/0.png")[0].tags == ["warm", "bright"]
    assert ids_of(photos.items({"price": {"$lt": 5}})) == ["blue/0.png"]
    tags.write_text("id,tag\nred/0.png,hot\n")
    assert ingest_as_planned(photos, folder, tags=tags) == {"red/0.png": "updated"}
    assert photos.get("red/0.png")[0].tags == ["hot"]


def test_a_wrong_folder_or_table_is_refused_before_any_job_starts(client, photos, folder, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InvalidArgument, match="holds no images"):
        photos.ingest(tmp_path / "empty", prune=True)
    with pytest.raises(InvalidArgument, match="cannot be read"):
        photos.ingest(tmp_path / "missing")
    table = tmp_path / "tags.csv"
    table.write_text("id,tag\nelsewhere.png,x\n")
    with pytest.raises(InvalidArgument, match="no id in table"):
        photos.ingest(folder, tags=table)
    picture("red").save(folder / "red/0.jpg")
    table.write_text("id,tag\nred/0,x\n")
    with pytest.raises(InvalidArgument, match=r'both "red/0.jpg" and "red/0.png"'):
        photos.ingest(folder, tags=table)
    assert list(client.jobs(photos.name)) == []


def test_a_sideways_photo_is_stored_upright(photos, tmp_path):
    upright = picture("red", size=(96, 48))
    upright.paste(picture("blue", size=(48, 48)))
    (tmp_path / "side.jpg").write_bytes(sideways_jpeg(upright))
    photos.ingest(tmp_path).wait(120)
    [item] = photos.get("side.jpg")
    preview = Image.open(io.BytesIO(photos.image("side.jpg")))
    assert (item.width, item.height) == preview.size == (96, 48)
    red, _, blue = preview.getpixel((10, 24))
    assert blue > red
    with pytest.raises(FailedPrecondition, match='keep="original"'):
        photos.image("side.jpg", original=True)


def test_a_folder_that_is_out_of_reach_still_owns_its_ids(client, name, tmp_path):
    for card, colour in (("first", "red"), ("second", "blue")):
        (tmp_path / card).mkdir()
        picture(colour).save(tmp_path / card / "0.png")
    collection = client.create_collection(name, encoder="classic")
    collection.ingest(tmp_path / "first").wait()
    (tmp_path / "first").rename(tmp_path / "unmounted")
    (failure,) = collection.ingest(tmp_path / "second").wait().failures
    assert "belongs to a different image" in failure.message
