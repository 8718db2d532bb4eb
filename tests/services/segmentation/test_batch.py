import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from pathwood import FailedPrecondition, InvalidArgument, NotFound
from pathwood.segmentation.files import Uploader
from pathwood.v1 import segmentation_pb2 as pb
from pathwood_runtime.catalog.schema import chunks, jobs, results
from pathwood_services.jobs import sweeper
from pathwood_services.segmentation.outputs import Results
from tests.samples import file_bytes
from tests.servers import InlineServer
from tests.squares import LARGE, draw, load, save, save_series, taught, truth

IMAGE = draw(truth())
PNG = pb.File(data=file_bytes(Image.fromarray(IMAGE)))


@pytest.fixture
def squares(inline):
    return taught(inline.client, "squares")[0]


@pytest.fixture
def folder(tmp_path):
    for number in range(3):
        save(tmp_path / f"in/{number}.png", draw(truth(), number))
    return tmp_path / "in"


def finish(server, batch):
    server.run_jobs()
    return batch.wait(10)


def saved(batch, folder):
    return {path.relative_to(folder).as_posix(): path for path in batch.save(folder)}


def blobs(server, kind):
    return list(server.runtime.settings.data_dir.glob(f"blobs/*/{kind}/*"))


def send(server, images):
    """A batch as a client in another language would send it."""
    service = server.client.connection.segmentation
    job = service.StartBatch(pb.StartBatchRequest(segmenter="squares"))
    service.AddToBatch(pb.AddToBatchRequest(job=job.id, images=images, last=True))
    return finish(server, server.client.batch(job.id))


def test_every_file_of_a_folder_gets_a_status(inline, squares, tmp_path):
    root = tmp_path / "in"
    for file in ("a.png", "a.tif", "day 2/=é #1.v2.PNG", ".hidden.png"):
        save(root / file, IMAGE)
    save_series(root / "scan", draw(truth(3)))
    save(root / "colour.png", np.dstack([IMAGE] * 3))
    (root / "cut.png").write_bytes(PNG.data[:200])
    (root / "gone.png").symlink_to("nowhere")
    for file in ("empty.tif", "notes.txt", "stack.czi"):
        (root / file).touch()
    batch = finish(inline, squares.predict_folder(root))

    causes = {"colour.png": "3 channel", "cut.png": "damaged", "empty.tif": "empty"}
    causes |= {"gone.png": "cannot be read", "stack.czi": "not a supported"}
    assert (batch.counts, batch.done) == ({"added": 4, "failed": 5}, 9)
    assert all(causes[each.id] in each.message for each in batch.failures)
    files = saved(batch, tmp_path / "out")
    assert_array_equal(nibabel.load(files.pop("scan_labels.nii.gz")).dataobj, truth(3).T)
    assert files.keys() == {"a.png_labels.png", "a.tif_labels.tif", "day 2/=é #1.v2_labels.png"}
    for path in files.values():
        assert_array_equal(load(path), truth())


def test_each_output_has_a_format_that_suits_it(inline, squares, folder, tmp_path):
    outputs = ["labels", "probabilities", "overlay", "instances", "objects.xlsx", "coco"]
    batch = finish(inline, squares.predict_folder(folder / "0.png", outputs=outputs, min_size=50))
    files = saved(batch, tmp_path / "out")
    assert sorted(files) == [
        "0_coco.json",
        "0_instances.tif",
        "0_labels.png",
        "0_objects.xlsx",
        "0_overlay.png",
        "0_probabilities.tif",
    ]
    assert tifffile.imread(files["0_instances.tif"]).sum() == IMAGE[LARGE].size


def test_channel_files_make_one_image(inline, tmp_path):
    segmenter, _ = taught(inline.client, "two", [IMAGE, 255 - IMAGE])
    for file, pixels in {"a_z.tif": IMAGE, "a_b.tif": 255 - IMAGE, "b_z.tif": IMAGE}.items():
        save(tmp_path / "in" / file, pixels)
    batch = finish(inline, segmenter.predict_folder(tmp_path / "in", channels=["_z", "_b"]))
    assert [each.id for each in batch.failures] == ["b.tif"]
    assert_array_equal(load(saved(batch, tmp_path / "out")["a_labels.tif"]), truth())


def test_a_second_run_uploads_nothing_and_saves_everything(
    inline, squares, folder, tmp_path, monkeypatch
):
    finish(inline, squares.predict_folder(folder)).save(folder / "out")
    monkeypatch.delattr(Uploader, "file")
    again = finish(inline, squares.predict_folder(folder, exclude=folder / "out"))
    assert again.counts == {"unchanged": 3}
    assert len(again.save(tmp_path / "again")) == len(blobs(inline, "results")) == 3


def test_a_changed_file_option_or_model_is_redone(inline, squares, folder):
    def run(**options):
        return finish(inline, squares.predict_folder(folder, **options)).counts

    run()
    save(folder / "1.png", IMAGE[::-1])
    assert run() == {"added": 1, "unchanged": 2}
    for options in ({"min_size": 3}, {"spacing": (2, 2)}, {"outputs": "overlay"}):
        assert run(**options) == {"added": 3}
    squares.canvas("first").draw((2, 2), 2)
    assert run() == {"added": 3}
    squares.canvas("first").undo()
    assert run() == {"unchanged": 3}
    squares.configure(trees=3)
    assert run() == {"added": 3}


def test_a_job_keeps_the_model_that_it_started_with(inline, squares, folder, tmp_path):
    batch = squares.predict_folder(folder)
    squares.canvas("first").scribble(3 - truth())
    assert_array_equal(load(finish(inline, batch).save(tmp_path / "out")[0]), truth())


def test_a_cancelled_job_is_resumed(inline, squares, folder, tmp_path):
    def stop_after_one(job):
        inline.run_jobs()
        if job.refresh().done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        squares.predict_folder(folder, progress=stop_after_one)
    [stopped] = inline.client.jobs(segmenter="squares")
    assert stopped.state == "cancelled"
    assert list(saved(inline.client.batch(stopped.id), tmp_path / "out")) == ["0_labels.png"]
    assert finish(inline, squares.predict_folder(folder)).counts == {"added": 2, "unchanged": 1}


def test_a_file_that_vanishes_while_it_is_sent_fails_alone(inline, squares, folder):
    batch = squares.predict_folder(folder, progress=lambda _: (folder / "0.png").unlink(True))
    assert finish(inline, batch).counts == {"added": 2, "failed": 1}


def test_results_are_saved_apart_and_within_their_folder(inline, squares, tmp_path):
    ids = ["../up.png", f"{tmp_path}/root.png", "C:\\a.png", "..", "A.png", "a.png", "é" * 200]
    ids += ["b?", "b*", "b_ (2)"]
    batch = send(inline, [pb.BatchImage(id=each, files=[PNG]) for each in ids])
    written = batch.save(tmp_path / "deep/out")
    assert len({str(path).casefold() for path in written}) == len(ids)
    assert all((tmp_path / "deep/out") in path.resolve().parents for path in written)


def test_a_bad_upload_fails_alone_and_used_uploads_are_removed(inline, squares, caplog):
    pieces = [pb.UploadFileRequest(segmenter="squares", data=PNG.data)]
    good = inline.client.connection.segmentation.UploadFile(iter(pieces)).upload
    uploads = {"malformed": "no id", "unknown": "0" * 32, "good": good}
    batch = send(
        inline, [pb.BatchImage(id=k, files=[pb.File(upload=v)]) for k, v in uploads.items()]
    )
    assert [each.id for each in batch.failures] == ["malformed", "unknown"]
    assert good not in [path.name for path in blobs(inline, "uploads")]
    assert f"job {batch.id} failed" not in caplog.text


def test_uploaded_files_and_files_over_the_limit(tmp_path, folder):
    limits = {"max_request_bytes": 100_000, "max_segment_bytes": 10_000}
    save(folder / "large.tif", np.tile(IMAGE, (3, 3)))
    with InlineServer(tmp_path / "data", **limits) as server:
        batch = taught(server.client, "squares")[0].predict_folder(folder)
        waiting = len(blobs(server, "uploads"))
        assert finish(server, batch).counts == {"added": 3, "failed": 1}
        assert "PATHWOOD_MAX_SEGMENT_BYTES" in batch.failures[0].message
        assert len(blobs(server, "uploads")) == waiting - 3


def test_the_sweeper_keeps_results_while_any_job_lists_them(
    inline, squares, folder, tmp_path, monkeypatch
):
    def expire_and_sweep(batch):
        with inline.runtime.catalog.write() as connection:
            connection.execute(jobs.update().where(jobs.c.name == batch.id).values(ended_at=0))
        sweeper.sweep(inline.runtime)

    monkeypatch.setattr(sweeper, "GRACE_SECONDS", -1)
    first = squares.predict_folder(folder)
    sweeper.sweep(inline.runtime)
    assert finish(inline, first).counts == {"added": 3}
    second = finish(inline, squares.predict_folder(folder))
    expire_and_sweep(first)
    assert (first.save(tmp_path / "out"), len(second.save(tmp_path / "out"))) == ([], 3)
    expire_and_sweep(second)
    assert blobs(inline, "results") == blobs(inline, "uploads") == []
    assert finish(inline, squares.predict_folder(folder)).counts == {"added": 3}


def test_deleting_the_segmenter_mid_job_leaves_nothing(inline, squares, folder, monkeypatch):
    write = Results.write

    def write_after_deleting(*arguments):
        inline.client.delete_segmenter("squares")
        return write(*arguments)

    batch = squares.predict_folder(folder)
    monkeypatch.setattr(Results, "write", write_after_deleting)
    inline.run_jobs()
    with pytest.raises(NotFound):
        batch.wait()
    assert inline.column(chunks.c.id) == inline.column(results.c.id) == []
    monkeypatch.setattr(sweeper, "GRACE_SECONDS", -1)
    sweeper.sweep(inline.runtime)
    assert blobs(inline, "*") == []


def test_bad_options_start_no_job(inline, squares, folder, tmp_path):
    for options in ({"outputs": ["labels", "labels.tif"]}, {"classes": 9}, {"outputs": "coco.csv"}):
        with pytest.raises(InvalidArgument):
            squares.predict_folder(folder, **options)
    (tmp_path / "empty").mkdir()
    with pytest.raises(InvalidArgument, match="holds no images"):
        squares.predict_folder(tmp_path / "empty")
    assert list(inline.client.jobs(segmenter="squares")) == []


def test_a_collections_originals_are_segmented_by_a_filter(inline, squares, tmp_path):
    scans = inline.client.create_collection("scans", encoder="classic", keep="original")
    scans.upsert(["a", "b", "c"], images=[IMAGE] * 3, tags=[["new"], ["new"], []])
    batch = squares.predict_collection(scans, {"tags": {"$in": ["new"]}})
    scans.delete("b")
    assert [each.id for each in finish(inline, batch).failures] == ["b"]
    assert_array_equal(load(saved(batch, tmp_path / "out")["a_labels.png"]), truth())
    assert finish(inline, squares.predict_collection(scans)).counts == {"added": 1, "unchanged": 1}
    assert finish(inline, squares.predict_collection(scans, {"absent": 1})).total == 0


def test_previews_are_segmented_only_when_asked_for(inline, tmp_path):
    photo = np.dstack([IMAGE] * 3)
    segmenter, _ = taught(inline.client, "photos", photo)
    photos = inline.client.create_collection("photos", encoder="classic")
    photos.upsert(["a.png"], images=[photo])
    with pytest.raises(FailedPrecondition, match="original"):
        segmenter.predict_collection(photos)
    batch = finish(inline, segmenter.predict_collection(photos, previews=True))
    assert_array_equal(load(saved(batch, tmp_path / "out")["a_labels.png"]), truth())
