import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from pathwood.errors import InvalidArgument, LimitExceeded


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", ">u2"])
@pytest.mark.usefixtures("slab_size")
def test_arrays_are_matched_by_position(read_labels, noise, dtype):
    labels = noise(9, 18, 7)
    assert_array_equal(
        read_labels(labels.astype(dtype), "XYZ", (9, 18, 7))[0], labels.T, strict=True
    )


@pytest.mark.parametrize("dtype", [bool, "i1", "f2"])
def test_narrow_types(read_labels, dtype):
    assert_array_equal(read_labels(np.eye(5, dtype=dtype), "YX", (5, 5))[0, 0], np.eye(5))


def test_axes_of_length_one_do_not_matter(read_labels, noise):
    labels = noise(8, 9)
    assert_array_equal(read_labels(labels, "ZYX", (1, 8, 9))[0, 0], labels)
    assert_array_equal(read_labels(labels[None, ..., None], "YX", (8, 9))[0, 0], labels)
    assert_array_equal(read_labels(labels, "ZX", (8, 9))[0, :, 0], labels)


def test_named_axes_are_matched_by_name(read_labels, noise, tmp_path):
    labels = noise(6, 6, 6)
    nibabel.save(nibabel.Nifti1Image(labels.T, np.eye(4)), tmp_path / "a.nii")
    tifffile.imwrite(tmp_path / "a.ome.tif", labels, metadata={"axes": "ZYX"})
    for name in ("a.nii", "a.ome.tif"):
        for axes in ("ZYX", "XYZ"):
            assert_array_equal(read_labels(tmp_path / name, axes, (6, 6, 6))[0], labels)


@pytest.mark.parametrize(
    "options", [{"metadata": None}, {"imagej": True}, {"photometric": "rgb", "planarconfig": 2}]
)
def test_a_stack_fits_whatever_its_pages_are_called(read_labels, noise, tmp_path, options):
    labels = noise(3, 8, 9)
    tifffile.imwrite(tmp_path / "a.tif", labels, **{"photometric": "minisblack", **options})
    assert_array_equal(read_labels(tmp_path / "a.tif", "ZYX", (3, 8, 9))[0], labels)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["P", "L", "LA", "RGB", "RGBA"])
def test_pictures_give_indices_or_grey(read_labels, noise, tmp_path, mode, suffix):
    labels = noise(8, 9)
    picture = Image.fromarray(labels).convert(mode)
    if mode == "P":
        picture.putpalette(noise(768).tobytes())
    picture.save(tmp_path / f"a{suffix}")
    assert_array_equal(read_labels(tmp_path / f"a{suffix}", "YX", (8, 9))[0, 0], labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.full((8, 9), 0.5), "fraction 0.5"),
        (np.full((8, 9), np.nan), "NaN"),
        (np.full((8, 9), np.inf), "over 255"),
        (np.full((8, 9), -1), "negative"),
        (np.full((8, 9), 256), "256, which is over 255"),
        (np.full((8, 9, 3), (255, 0, 0)), "in colour"),
        (np.zeros((9, 8)), r"\(9, 8\).*\(8, 9\)"),
        (np.zeros((2, 8, 9)), r"\(2, 8, 9\).*\(8, 9\)"),
        (np.zeros(72), r"\(72,\).*\(8, 9\)"),
    ],
)
def test_bad_labels_leave_nothing_behind(read_labels, tmp_path, labels, message):
    with pytest.raises(InvalidArgument, match=message):
        read_labels(labels, "YX", (8, 9))
    assert list(tmp_path.glob("labels*")) == []


def test_planes_of_colour_must_be_equal(read_labels, noise, tmp_path):
    labels, path = noise(8, 9), tmp_path / "a.tif"
    options = {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"}
    tifffile.imwrite(path, np.stack([labels, labels, labels, noise(8, 9)]), **options)
    assert_array_equal(read_labels(path, "YX", (8, 9))[0, 0], labels)
    tifffile.imwrite(path, np.stack([labels, labels, labels + 1]), **options)
    with pytest.raises(InvalidArgument, match="in colour"):
        read_labels(path, "YX", (8, 9))


def test_jpeg_is_refused(read_labels, noise, tmp_path):
    Image.fromarray(noise(8, 9)).save(tmp_path / "a.jpg")
    with pytest.raises(InvalidArgument, match=r"a\.jpg.*use PNG"):
        read_labels(tmp_path / "a.jpg", "YX", (8, 9))


def test_the_limit_applies(read_labels, noise):
    with pytest.raises(LimitExceeded, match="8 × 9"):
        read_labels(noise(8, 9), "YX", (8, 9), max_pixels=71)
