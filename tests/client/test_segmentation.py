import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from pathwood import FailedPrecondition, InvalidArgument, LimitExceeded, NotFound
from tests.samples import file_bytes, ids_of, picture, write_photos
from tests.servers import InlineServer
from tests.squares import LARGE, SHAPE, draw, save, save_series, taught, truth

IMAGE, TRUTH = draw(truth(), seed=1), truth()


class Tensor:
    """Like PyTorch's, it converts to an array and has a method named `mode`."""

    def __array__(self, dtype=None, copy=None):
        return IMAGE

    def mode(self): ...


IN_MEMORY = {
    **{kind: IMAGE.astype(kind) for kind in ("u1", "u2", ">u2", "i2", "i8", "f2", "f4", ">f8")},
    "bool": TRUTH == 2,
    "fortran": np.asfortranarray(IMAGE),
    "strided": IMAGE.repeat(2, axis=1)[:, ::2],
    "reversed": IMAGE[::-1].copy()[::-1],
    "one channel": np.broadcast_to(IMAGE[..., None], (*SHAPE, 1)),
    "tensor": Tensor(),
    "bytes": file_bytes(Image.fromarray(IMAGE)),
    "bytearray": bytearray(file_bytes(Image.fromarray(IMAGE), "TIFF")),
    **{f"pillow {mode}": Image.fromarray(IMAGE).convert(mode) for mode in ("L", "LA", "I", "F")},
    "pillow 16 bits": Image.fromarray(IMAGE.astype("u2") * 200),
}


@pytest.fixture(scope="module")
def squares(client):
    return taught(client, "client squares")[0]


@pytest.fixture
def blank(client, name):
    return client.create_segmenter(name, trees=8).add_image(IMAGE)


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_every_form_of_an_image_gives_its_mask(squares, kind):
    assert_array_equal(squares.predict(IN_MEMORY[kind]).mask, TRUTH)


@pytest.mark.parametrize("as_given", [str, lambda path: path], ids=["str", "Path"])
def test_files_and_dicom_folders_are_read_by_path(squares, tmp_path, as_given):
    assert_array_equal(squares.predict(as_given(save(tmp_path / "é a.png", IMAGE))).mask, TRUTH)
    volume = truth(3)
    volume[0][LARGE] = 1
    (save_series(tmp_path / "scan", draw(volume)) / "notes.txt").write_text("no slice")
    result = squares.predict(as_given(tmp_path / "scan"))
    assert result.axes == "ZYX"
    assert_array_equal(result.mask, volume)


def test_a_list_is_an_images_channels_in_order(client, name, tmp_path):
    channels = [IMAGE, 255 - IMAGE]
    segmenter, canvas = taught(client, name, [save(tmp_path / "dapi.tif", IMAGE), channels[1]])
    assert canvas.channels == 2
    assert_array_equal(segmenter.predict(np.stack(channels), axes="CYX").mask, TRUTH)
    assert (segmenter.predict(channels[::-1]).mask != TRUTH).mean() > 0.9


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (IMAGE.tolist(), "give pixels as a NumPy array"),
        (IMAGE.astype(complex), "real numbers"),
        (None, "real numbers"),
        (IMAGE[:0], "no pixels"),
        (np.stack([IMAGE] * 5), "axes"),
        ([], "no file"),
        (b"", "empty"),
        ("absent.png", '"absent.png" cannot be read'),
    ],
)
def test_what_is_no_image_is_refused_with_the_cause(squares, image, cause):
    with pytest.raises(InvalidArgument, match=cause):
        squares.predict(image)


def test_files_too_large_for_a_message_are_uploaded(tmp_path):
    limits = {"max_request_bytes": 5 << 20, "max_segment_bytes": 6 << 20}
    labels = np.tile(TRUTH, (17, 17))
    image = draw(labels).astype(float)
    with InlineServer(tmp_path / "data", **limits) as server:
        segmenter, _ = taught(server.client, "large")
        assert_array_equal(segmenter.predict(image).mask, labels)
        assert len(list(tmp_path.glob("data/blobs/*/uploads/*"))) == 1
        with pytest.raises(LimitExceeded, match="PATHWOOD_MAX_SEGMENT_BYTES"):
            segmenter.predict([image.repeat(2, axis=0)])


@pytest.mark.parametrize(
    "convert",
    [
        lambda labels: labels.astype(float),
        lambda labels: labels.tolist(),
        lambda labels: np.asfortranarray(labels)[None],
        lambda labels: Image.fromarray(labels).convert("P"),
        lambda labels: Image.fromarray(labels).convert("RGB"),
        lambda labels: bytearray(file_bytes(Image.fromarray(labels))),
    ],
)
def test_every_form_of_labels_is_painted(blank, convert):
    labels = TRUTH * (np.arange(SHAPE[1]) % 9 == 4).astype(np.uint8)
    blank.scribble(convert(labels), predict=False)
    assert_array_equal(blank.labels, labels)


def test_the_stroke_loop(blank):
    first = blank.draw([(0, 22), (55, 22)], 1)
    assert (first.stroke, first.suggestions) == (1, [])
    with pytest.raises(FailedPrecondition, match="only one class"):
        first.mask  # noqa: B018
    result = blank.draw([(11, 12), (21, 12)], 2, probabilities=True, uncertainty=True, visible=None)
    assert (result.classes, result.mask[12, 16], result.mask[36, 4]) == ([1, 2], 2, 1)
    assert_allclose(result.probabilities.sum(axis=-1), 1, atol=1e-6)
    assert_allclose(result.uncertainty, 2 * result.probabilities.min(axis=-1), atol=0.02)
    with pytest.raises(FailedPrecondition, match="uncertainty=True"):
        blank.segment().uncertainty  # noqa: B018

    blank.erase(TRUTH == 2)
    assert blank.labels.max() == 1
    assert_array_equal(blank.undo().mask, result.mask)
    assert blank.refresh().strokes == 2

    streamed = blank.draw((40, 28), 2, visible={"y": slice(-8, None)}, wait=False)
    window, labels = next(streamed.updates())
    assert window == np.s_[32:40, 0:56]
    assert_array_equal(labels, streamed.mask[window])


@pytest.mark.parametrize(
    ("paint", "cause"),
    [
        (lambda canvas: canvas.scribble(TRUTH.T), r"shape \(56, 40\)"),
        (lambda canvas: canvas.scribble(TRUTH / 2), "holds 0.5"),
        (lambda canvas: canvas.scribble(TRUTH.astype(int) + 255), "holds 256"),
        (lambda canvas: canvas.scribble(TRUTH, at={"z": 1}), "z = 1"),
        (lambda canvas: canvas.draw([(1, 2), (3,)], 1), r"\(x, y\) pairs"),
        (lambda canvas: canvas.draw([], 1), r"\(x, y\) pairs"),
    ],
)
def test_a_bad_stroke_is_not_stored(blank, paint, cause):
    with pytest.raises(InvalidArgument, match=cause):
        paint(blank)
    assert blank.refresh().strokes == 0


def test_a_saved_model_gives_the_same_masks(client, squares, name, tmp_path):
    squares.save(tmp_path / "model.safetensors")
    copy = client.import_segmenter(name, tmp_path / "model.safetensors")
    assert_array_equal(copy.predict(IMAGE).mask, TRUTH)
    client.delete_segmenter(name)
    with pytest.raises(NotFound):
        copy.predict(IMAGE)


def test_a_mask_is_a_query_for_the_index(client, name, tmp_path):
    write_photos(tmp_path, each=1)
    photos = client.create_collection(name, encoder="classic")
    photos.ingest(tmp_path).wait()
    photo = picture("red", size=(128, 96))
    photo.paste(picture("blue", size=(48, 48)), (60, 24))
    canvas = client.create_segmenter(name, "object").add_image(photo)
    canvas.draw([(5, 5), (5, 90), (120, 90)], 1)
    mask = canvas.draw([(70, 40), (98, 60)], 2).mask
    canvas.export(tmp_path / "mask.png")
    assert ids_of(photos.search(image=photo, limit=1)) == ["red/0.png"]
    for region in ({"mask": mask == 2}, {"mask": tmp_path / "mask.png", "mask_class": 2}):
        assert ids_of(photos.search(image=photo, limit=1, **region)) == ["blue/0.png"]
