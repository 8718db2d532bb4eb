from dataclasses import replace

import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from pathwood.errors import InvalidArgument
from pathwood_runtime.imaging.geometry import Geometry
from pathwood_runtime.imaging.writing import default_suffix, write_image

SIDES = {"T": 2, "Z": 5, "Y": 37, "X": 41}
STEPS = {"Z": 2, "Y": 0.3, "X": 0.1}
AFFINE = ((0, -0.3, 0, 10), (0.1, 0, 0, -20), (0, 0, 2, 30), (0, 0, 0, 1))


@pytest.fixture
def export(read, noise, tmp_path):
    def export(name, axes, dtype="u1", unit="µm", sides=(), **changes):
        lengths = SIDES | dict(sides)
        array = noise(*(lengths[axis] for axis in axes), dtype=dtype)
        spacing = [STEPS[axis] for axis in axes if axis in STEPS]
        raster = read(array, axes=axes, spacing=spacing, unit=unit)
        geometry = replace(raster.geometry, **changes)
        write_image(tmp_path / name, raster.pixels, geometry)
        return tmp_path / name, array, raster.pixels[...], geometry

    return export


@pytest.mark.parametrize(
    ("name", "axes", "sides", "dtype", "axes_again"),
    [
        ("a.tif", "YX", {}, "u4", "YX"),
        ("a.tif", "ZYX", {"Z": 1}, "u1", "ZYX"),
        ("a.tif", "CZYX", {"Z": 1, "C": 2}, "u1", "CZYX"),
        ("a.tif", "YX", {"X": 3}, "u1", "YX"),
        ("a.tif", "ZYX", {"X": 1}, "u1", "ZYX"),
        ("a.tiff", "TYXC", {"C": 3}, "u1", "TYXC"),
        ("a.tif", "YXC", {"C": 5}, "f4", "CYX"),
        ("a.tif", "CYX", {"C": 3}, "u1", "CYX"),
        ("a.ome.tif", "ZTCYX", {"C": 4}, "u2", "ZTCYX"),
        ("a.TIF", "XYZ", {}, "u1", "ZYX"),
        ("a.nii", "XYZ", {}, "u4", "XYZ"),
        ("a.nii", "YX", {}, "u1", "XY"),
        ("a.nii", "YX", {"Y": 2, "X": 40_000}, "u1", "XY"),
        ("a.nii.gz", "ZYX", {"Z": 1}, "u2", "XYZ"),
        ("a.nii.gz", "TZYX", {}, "u1", "XYZT"),
        ("a.nii.gz", "XYZC", {"C": 2}, "f4", "XYZC"),
        ("a.nii.gz", "ZYXC", {"C": 3}, "u1", "XYZC"),
        ("a.png", "YX", {}, "u2", "YX"),
        ("a.png", "YX", {}, "u4", "YX"),
        ("a.png", "XYZ", {"Z": 1}, "u1", "XYZ"),
        ("a.png", "YXC", {"C": 2}, "u1", "YXC"),
        ("a.png", "YXC", {"C": 3}, "u2", "YXC"),
        ("a.png", "YXC", {"C": 4}, "u1", "YXC"),
    ],
)
@pytest.mark.usefixtures("slab_size")
def test_a_written_file_reads_back(export, read, read_labels, name, axes, sides, dtype, axes_again):
    seconds = 1.5 if "T" in axes else None
    path, _, pixels, geometry = export(name, axes, dtype, sides=sides, seconds=seconds)
    again = read(path)
    assert_array_equal(again.pixels[...], pixels)
    assert again.geometry == replace(geometry, axes=axes_again, format=again.geometry.format)
    if "C" not in axes:
        assert_array_equal(read_labels(path, axes, geometry.mask_shape), pixels[..., 0])


@pytest.mark.parametrize("name", ["a.tif", "a.nii", "a.png"])
@pytest.mark.parametrize("spacing", [None, (1, 0.3, 0.1)])
def test_nothing_is_invented_for_an_image_without_units(export, read, name, spacing):
    geometry = read(export(name, "YX", unit="", spacing=spacing)[0]).geometry
    assert (geometry.spacing, geometry.unit, geometry.affine) == (spacing, "", None)


def test_nibabel_sees_the_array_and_the_affine(export):
    path, array, *_ = export("a.nii.gz", "XYZ", unit="cm", affine=AFFINE)
    image = nibabel.load(path)
    assert_array_equal(image.dataobj, array)
    assert_allclose(image.affine[:3], np.array(AFFINE)[:3] * 10)
    assert_allclose(image.header.get_zooms(), (1, 3, 20))
    assert image.header.get_xyzt_units()[0] == "mm"


@pytest.mark.parametrize(("name", "load"), [("a.tif", tifffile.imread), ("a.png", Image.open)])
def test_a_cut_out_keeps_its_alpha(export, read, name, load):
    path, array, *_ = export(name, "YXC", sides={"C": 4}, colour=True)
    assert_array_equal(load(path), array)
    assert_array_equal(read(path).pixels[0, 0], array[..., :3])


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.usefixtures("slab_size")
def test_an_array_has_the_order_of_the_source_with_channels_last(export, channels):
    path, array, *_ = export("a.npy", "XCYZ", sides={"C": channels})
    assert_array_equal(np.load(path), np.moveaxis(array, 1, -1).squeeze(), strict=True)


@pytest.mark.parametrize(
    ("name", "axes", "dtype", "message"),
    [
        ("a.png", "ZYX", "u1", r"5 planes.*use \.tif"),
        ("a.png", "YXC", "u1", r"up to 4 channels.*use \.tif"),
        ("a.png", "YX", "f4", r"float32.*use \.tif"),
        ("a.jpg", "YX", "u1", r"use one of .*\.png"),
    ],
)
def test_a_format_that_does_not_fit(export, tmp_path, name, axes, dtype, message):
    with pytest.raises(InvalidArgument, match=message):
        export(name, axes, dtype, sides={"C": 5})
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize(
    ("source", "suffix"), [("dicom", ".nii.gz"), ("jpeg", ".png"), ("array", ".tif")]
)
def test_the_default_suffix(source, suffix):
    assert default_suffix(Geometry("YX", (1, 1, 8, 9, 1), source)) == suffix
