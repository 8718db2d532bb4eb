import gzip

import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from pathwood.errors import InvalidArgument, LimitExceeded
from pathwood_runtime.imaging.geometry import ORDER, rearrange

SAVERS = {
    "a.npy": np.save,
    "a.tif": tifffile.imwrite,
    "zlib.tif": lambda path, plane: tifffile.imwrite(path, plane, compression="zlib"),
    "a.png": lambda path, plane: Image.fromarray(plane).save(path),
    "a.jpg": lambda path, plane: Image.fromarray(plane).save(path),
    "a.nii": lambda path, plane: nibabel.save(nibabel.Nifti1Image(plane.T, np.eye(4)), path),
    "a.nii.gz": lambda path, plane: nibabel.save(nibabel.Nifti1Image(plane.T, np.eye(4)), path),
}


@pytest.mark.parametrize(
    ("shape", "dtype", "given", "axes", "channels", "colour"),
    [
        ((8, 9), "u1", "", "YX", 1, False),
        ((8, 9, 1), "f4", "", "YXC", 1, False),
        ((8, 9, 3), "u2", "", "YXC", 3, True),
        ((8, 9, 4), "u1", "", "YXC", 3, True),
        ((8, 9, 4), "u2", "", "YXC", 4, False),
        ((8, 9, 4), "u1", "yxc", "YXC", 4, False),
        ((2, 8, 9, 3), "u1", "ZYXC", "ZYXC", 3, True),
        ((3, 8, 9), "u1", "CYX", "CYX", 3, False),
        ((1, 8, 9), "i2", "ZYX", "ZYX", 1, False),
        ((18, 19, 3), "f8", "XYZ", "XYZ", 1, False),
        ((2, 3, 4, 8, 9), ">u2", "TZCYX", "TZCYX", 4, False),
    ],
)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.usefixtures("slab_size")
def test_arrays(read, noise, shape, dtype, given, axes, channels, colour, order):
    array = np.asarray(noise(*shape, dtype=dtype), order=order)
    raster = read(array, axes=given)
    stored = np.load(raster.pixels.path)
    assert_array_equal(stored, rearrange(array, axes, ORDER)[..., :channels])
    assert stored.dtype == array.dtype.newbyteorder("=")
    assert stored.flags.c_contiguous
    geometry = raster.geometry
    assert (geometry.axes, geometry.shape, geometry.colour) == (axes, stored.shape, colour)


def test_booleans_become_bytes(read):
    assert_array_equal(
        read(np.eye(3, dtype=bool)).pixels[0, 0, ..., 0], np.eye(3, dtype="u1"), strict=True
    )


@pytest.mark.parametrize("unit", ["um", "micron", "µm", "μm", "Micrometres"])
def test_spacing_follows_the_order_of_the_axes(read, noise, unit):
    geometry = read(noise(5, 2, 6, 7), axes="XCYZ", spacing=(1, 2, 3), unit=unit).geometry
    assert (geometry.spacing, geometry.unit) == ((3, 2, 1), "µm")


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (np.zeros((5, 8, 9)), {}, r'ambiguous axes.*\(5, 8, 9\).*axes="ZYX"'),
        (np.zeros((5, 8, 9, 3)), {}, "ambiguous axes"),
        (np.zeros(5), {}, "2 to 5 axes"),
        (np.zeros(()), {}, "holds no pixels"),
        (np.zeros((0, 5)), {}, "holds no pixels"),
        (np.zeros((5, 5), complex), {}, "complex128"),
        (np.full((5, 5), "a"), {}, "integers or floats"),
        (np.full((5, 5), None), {}, "Python objects"),
        (np.zeros((5, 5)), {"axes": "ZYX"}, r"name 3 axes.*\(5, 5\)"),
        (np.zeros((5, 5)), {"axes": "YY"}, "no letter twice"),
        (np.zeros((5, 5, 5)), {"axes": "QYX"}, "must have Y and X"),
        (np.zeros((5, 5)), {"spacing": (1, 1, 1)}, "2 finite positive numbers"),
        (np.zeros((5, 5)), {"spacing": (1, 0)}, "finite positive"),
        (np.zeros((5, 5)), {"spacing": (1, np.nan)}, "finite positive"),
        (np.zeros((5, 5)), {"spacing": (1, 1), "unit": "furlong"}, "use one of nm, µm"),
        (np.zeros((5, 5)), {"unit": "mm"}, "give spacing="),
    ],
)
def test_bad_arrays_and_options(read, array, options, message):
    with pytest.raises(InvalidArgument, match=message):
        read(array, **options)


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("kept", [0, 0.01, 0.1, 0.6, 0.95])
def test_a_cut_file_is_named_and_the_server_is_not(read, noise, tmp_path, name, kept):
    path = tmp_path / name
    SAVERS[name](path, noise(60, 70))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InvalidArgument, match=f'^file "{name}": .*(empty|damaged)') as caught:
        read(path)
    assert "upload" not in str(caught.value)
    assert not (tmp_path / "pixels.npy").exists()


@pytest.mark.parametrize("content", [b"some notes", gzip.compress(b"some notes")])
def test_other_files_are_refused(read, tmp_path, content):
    (tmp_path / "notes").write_bytes(content)
    with pytest.raises(InvalidArgument, match=r"supported format|not NIfTI"):
        read(tmp_path / "notes")


@pytest.mark.parametrize("name", SAVERS)
def test_the_limit_is_checked_before_decoding(read, noise, tmp_path, name):
    path = tmp_path / name
    SAVERS[name](path, noise(200, 300))
    assert read(path, max_pixels=60_000).geometry.shape == (1, 1, 200, 300, 1)
    path.write_bytes(path.read_bytes()[:-100].ljust(path.stat().st_size, b"\xff"))
    with pytest.raises(LimitExceeded, match="PATHWOOD_MAX_SEGMENT_PIXELS"):
        read(path, max_pixels=59_999)


def test_channels_are_limited(read, noise):
    with pytest.raises(LimitExceeded, match="65 channels"):
        read(noise(65, 4, 4), axes="CYX")
    with pytest.raises(LimitExceeded, match="66 channels"):
        read(noise(33, 4, 4), noise(33, 4, 4), axes="CYX")


@pytest.mark.parametrize("axes", ["", "YX", "CYX"])
def test_several_files_are_channels(read, noise, tmp_path, axes):
    planes = [noise(8, 9), noise(8, 9, dtype="u2") * 200, noise(8, 9)]
    Image.fromarray(planes[0]).save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "b.tif", planes[1])
    raster = read(tmp_path / "a.png", tmp_path / "b.tif", planes[2], axes=axes)
    assert_array_equal(raster.pixels[0, 0], np.dstack(planes), strict=True)
    assert (raster.geometry.axes, raster.geometry.colour) == ("YXC", False)


def test_channel_files_must_agree(read, noise):
    with pytest.raises(InvalidArgument, match=r"file 2 has shape \(8, 7\).*\(8, 9\)"):
        read(noise(8, 9), noise(8, 7))
