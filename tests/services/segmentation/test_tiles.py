import numpy as np
import pytest

from pathwood import FailedPrecondition, InvalidArgument, LimitExceeded
from tests.services.segmentation.fields import cells, fluorescence, photo, strokes

WIDE = (600, 1100)


def shown(values, low, high):
    return ((values.astype(float) - low) / (high - low)).clip(0, 1) * 255


def test_a_photo_is_shown_as_it_is(segmenter):
    picture, _ = photo()
    canvas = segmenter.add_image(picture)

    assert np.array_equal(canvas.view(), picture)
    assert np.array_equal(canvas.view(box=(100, 7, 500, 30)), picture[7:30, 100:])
    assert np.array_equal(canvas.view(channels=1), picture[..., 1])
    assert np.array_equal(canvas.view(channels=[0, 2]), picture * [1, 0, 1])


def test_contrast_is_given_or_follows_the_percentiles(segmenter):
    image = fluorescence(cells())
    canvas = segmenter.add_image(image)

    assert np.abs(canvas.view(contrast=(200, 500)) - shown(image, 200, 500)).max() <= 0.51
    assert np.abs(canvas.view() - shown(image, *np.percentile(image, (1, 99)))).max() <= 2


def test_channels_make_a_composite_and_gaps_are_black(segmenter):
    image = np.zeros((2, 40, 60), np.float32)
    image[0, :, :30], image[1, 20:], image[:, 5, 5] = 1, 1, np.nan

    tile = segmenter.add_image(image, axes="CYX").view(contrast=(0, 1))

    corners = tile[[0, -1, -1, 0, 5], [0, 0, -1, -1, 5]].tolist()
    assert corners == [[0, 255, 0], [255, 255, 255], [255, 0, 255], [0, 0, 0], [0, 0, 0]]


def test_a_large_plane_is_shrunk_to_fit(segmenter):
    image = fluorescence(cells(shape=WIDE))
    averaged = shown(image.reshape(300, 2, 550, 2).mean(axis=(1, 3)), 0, 1000)
    canvas = segmenter.add_image(image)

    assert np.abs(canvas.view(contrast=(0, 1000)) - averaged).max() <= 0.51
    assert canvas.view(step=7).shape == (86, 158)
    with pytest.raises(LimitExceeded, match="a step of at least 2"):
        canvas.view(step=1)


@pytest.mark.parametrize("step", [1, 3, 8])
def test_the_mask_and_its_uncertainty_agree_with_the_whole_across_blocks(segmenter, step):
    inside = cells(200, WIDE)
    canvas = segmenter.add_image(fluorescence(inside))
    whole = canvas.scribble(strokes(inside, 100), uncertainty=True)
    part, view = np.s_[301::step, 205::step], {"box": (205, 301, 1100, 600), "step": step}

    assert np.array_equal(canvas.view("mask", **view), whole.mask[part])
    assert np.array_equal(
        canvas.view("uncertainty", **view), np.rint(255 * whole.uncertainty[part])
    )


def test_a_thin_stroke_stays_visible_when_shrunk(segmenter):
    canvas = segmenter.add_image(fluorescence(cells(shape=WIDE)))
    canvas.draw([(400, 515), (700, 515)], label=7, radius=0)
    expected = np.zeros((75, 138), np.uint8)
    expected[515 // 8, 400 // 8 : 700 // 8 + 1] = 7

    assert np.array_equal(canvas.view("labels", step=8), expected)
    assert np.array_equal(canvas.view("labels", box=(500, 9, 600, 600)), canvas.labels[9:, 500:600])


@pytest.mark.parametrize(("axis", "index"), [("z", 3), ("y", 11), ("x", 20)])
def test_any_plane_has_the_columns_and_rows_of_a_polyline(segmenter, axis, index):
    volume = np.random.default_rng(0).integers(256, size=(2, 12, 20, 28), dtype=np.uint8)
    canvas = segmenter.add_image(volume.transpose(), axes="XYZT")
    at = {"t": 1, axis: index}
    canvas.draw([(9, 2)], label=1, radius=0, at=at)
    mask = canvas.draw([(4, 8)], label=2, radius=0, at=at).mask.transpose()

    def plane(array):
        return array[1].take(index, "zyx".index(axis))

    assert np.array_equal(canvas.view(at=at, contrast=(0, 255)), plane(volume))
    assert np.array_equal(canvas.view("mask", at=at), plane(mask))
    assert np.argwhere(canvas.view("labels", at=at)).tolist() == [[2, 9], [8, 4]]
    with pytest.raises(InvalidArgument, match="a tile lies in one plane"):
        canvas.view(at={"t": 0})


def test_there_is_no_mask_until_two_classes_are_painted(canvas):
    canvas.draw([(5, 5)], label=1)
    with pytest.raises(FailedPrecondition):
        canvas.view("mask")


def test_a_huge_part_of_the_mask_is_refused(taught):
    canvas = taught.add_image(np.zeros((4100, 4100), np.uint8))
    with pytest.raises(LimitExceeded, match="export the mask"):
        canvas.view("mask")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"layer": "votes"}, "choose image, labels"),
        ({"box": (192, 0, 300, 10)}, "a column under 192 and a row under 160"),
        ({"box": (5, 5, 5, 9)}, "left, top, right, bottom"),
        ({"channels": 1}, "from 0 to 0"),
        ({"channels": [0, 0]}, "each channel once"),
        ({"contrast": (9, 3)}, "low under"),
        ({"contrast": (9,)}, "low, high"),
        ({"at": {"z": 1}}, "from 0 to 0"),
    ],
)
def test_a_wrong_view_names_its_fix(canvas, arguments, cause):
    with pytest.raises(InvalidArgument, match=cause):
        canvas.view(**arguments)
