import csv
import json

import nibabel
import numpy as np
import openpyxl
import pytest
import tifffile
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet
from pycocotools.coco import COCO

from pathwood import InvalidArgument
from pathwood_runtime.imaging.geometry import rearrange
from tests.squares import LARGE, SHAPE, SMALL, draw, load, save, taught, truth

LEADING = {"YX": (), "ZYX": (5,), "TYX": (2,), "TZYX": (2, 5)}
STEPS = {"Z": 2, "Y": 0.5, "X": 0.25}
CHANNELS = {"probabilities": 2, "overlay": 3, "cutout": 4}
IMAGES = ("labels", "probabilities", "uncertainty", "overlay", "cutout", "instances")
FORMATS = (".tif", ".ome.tif", ".nii", ".nii.gz", ".npy")


@pytest.fixture(scope="module")
def squares(client):
    return taught(client, "output squares")[0]


def subject_of(squares, axes):
    spacing = [STEPS[axis] for axis in axes if axis in STEPS]
    return squares.open(draw(truth(*LEADING[axes])), axes=axes, spacing=spacing, unit="um")


def read_back(path, axes):
    """The values along `axes` and C, and the spacing in µm where the format has a field for it."""
    if path.suffix in (".npy", ".png"):
        values = np.load(path) if path.suffix == ".npy" else load(path)
        return values if values.ndim > len(axes) else values[..., None], None
    if path.suffix == ".tif":
        with tifffile.TiffFile(path) as file:
            stored, values = file.series[0].axes.replace("S", "C"), file.asarray()
            pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert pixels["PhysicalSizeXUnit"] == "µm"
        spacing = {axis: pixels.get(f"PhysicalSize{axis}") for axis in STEPS}
    else:
        volume = nibabel.load(path)
        stored, values = "XYZTC"[: volume.ndim], np.asarray(volume.dataobj)
        if values.dtype.names:  # NIfTI's own types for RGB and RGBA.
            stored, values = stored + "C", structured_to_unstructured(values)
        assert volume.header.get_xyzt_units()[0] == "micron"
        spacing = dict(zip("XYZ", volume.header.get_zooms(), strict=False))
    return rearrange(values, stored, axes + "C"), spacing


def read_table(path):
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pylist()
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path).active.values
        return [dict(zip(header, row, strict=True)) for row in rows]
    lines = path.read_text("utf-8-sig").splitlines()
    return list(csv.DictReader(lines) if path.suffix == ".csv" else map(json.loads, lines))


def check_values(output, values, labels):
    inside = labels == 2
    assert values.shape == (*labels.shape, CHANNELS.get(output, 1))
    if output == "labels":
        assert_array_equal(values[..., 0], labels)
    elif output == "probabilities":
        assert_allclose(values.sum(axis=-1), 1, atol=1e-6)
        assert_array_equal(values.argmax(axis=-1), inside)
    elif output == "uncertainty":
        assert 0 <= values.min() <= values.max() < 1
    elif output == "overlay":
        assert_array_equal(np.ptp(values, axis=-1) > 0, inside)
    elif output == "cutout":
        assert_array_equal(values[..., 3], 255 * inside)
        assert_array_equal(values[..., 0], draw(labels) * inside)
    else:
        numbers = np.zeros_like(labels)
        numbers[LARGE], numbers[SMALL] = 1, 2
        assert_array_equal(values[..., 0], numbers)


@pytest.mark.parametrize("axes", LEADING)
@pytest.mark.parametrize("output", IMAGES)
def test_images_keep_their_axes_and_spacing_in_every_format(squares, tmp_path, output, axes):
    subject = subject_of(squares, axes)
    fits_png = axes == "YX" and output in ("labels", "overlay", "cutout")
    for suffix in FORMATS + (".png",) * fits_png:
        subject.export(path := tmp_path / f"result{suffix}", output)
        values, spacing = read_back(path, axes)
        check_values(output, values, truth(*LEADING[axes]))
        assert all(spacing[axis] == STEPS[axis] for axis in STEPS if spacing and axis in axes)
    if not fits_png:
        with pytest.raises(InvalidArgument, match=r"use .*\.tif"):
            subject.export(tmp_path / "result.png", output)
        assert not list(tmp_path.glob("*.png"))


@pytest.mark.parametrize("output", IMAGES)
def test_a_nifti_result_lies_on_its_source(squares, tmp_path, output):
    affine = np.array([[0, -0.5, 0, 10], [0.5, 0, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]])
    source = nibabel.Nifti1Image(draw(truth(5)).T, affine)
    source.header.set_xyzt_units("micron")
    source.to_filename(tmp_path / "scan.nii.gz")
    squares.open(tmp_path / "scan.nii.gz").export(path := tmp_path / "result.nii.gz", output)
    assert_allclose(nibabel.load(path).affine, affine)
    check_values(output, read_back(path, "ZYX")[0], truth(5))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
@pytest.mark.parametrize("axes", LEADING)
def test_the_table_is_in_physical_units(squares, tmp_path, axes, suffix):
    subject_of(squares, axes).export(path := tmp_path / f"objects{suffix}", "objects")
    rows, depth = read_table(path), 5 if "Z" in axes else 1
    assert len(rows) == (4 if "T" in axes else 2)
    large = rows[-2]
    assert large.pop("unit") == "µm"
    expected = {"object": 1, "class": 2, "pixels": 192 * depth, "mean_intensity": 200}
    expected |= {"centroid_y": 11.5 * 0.5, "centroid_x": 15.5 * 0.25}
    expected |= {"volume": 240, "centroid_z": 4} if "Z" in axes else {"area": 24}
    expected |= {"t": 1} if "T" in axes else {}
    assert {name: float(cell) for name, cell in large.items()} == pytest.approx(expected, rel=3e-3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
@pytest.mark.parametrize("axes", LEADING)
def test_coco_has_an_image_for_each_plane(squares, tmp_path, axes):
    subject_of(squares, axes).export(tmp_path / "coco.json", "coco")
    dataset = COCO(tmp_path / "coco.json")
    places = [tuple(each[axis] for axis in axes[:-2].lower()) for each in dataset.imgs.values()]
    assert places == list(np.ndindex(LEADING[axes]))
    for objects in dataset.imgToAnns.values():
        assert [each["bbox"] for each in objects] == [[8, 6, 16, 12], [38, 26, 6, 6]]
        assert_array_equal(sum(map(dataset.annToMask, objects)), truth() == 2)


def test_min_size_is_physical_and_classes_choose_the_objects(squares):
    subject = subject_of(squares, "YX")
    assert [each["area"] for each in subject.objects(min_size=4)] == [24, 4.5]
    assert [each["area"] for each in subject.objects(min_size=5)] == [24]
    assert (subject.segment(min_size=5).mask[SMALL] == 1).all()
    assert [each["class"] for each in subject.objects(classes=1)] == [1]
    assert [each["class"] for each in subject.objects(classes=np.array([2, 1]))] == [1, 2, 2]


def test_split_parts_touching_objects(squares):
    y, x = np.indices(SHAPE)
    touching = 1 + (np.hypot(y - 20, np.abs(x - 28) - 8) < 10)
    subject = squares.open(draw(touching))
    assert [len(subject.objects(split=split)) for split in (0, 10, 30)] == [1, 2, 1]
    assert subject.objects()[0]["unit"] == "pixel"


def test_an_image_without_objects_gives_empty_results(squares, tmp_path):
    subject = squares.open(draw(np.ones(SHAPE)))
    for suffix in (".csv", ".xlsx", ".jsonl", ".parquet"):
        subject.export(tmp_path / f"objects{suffix}", "objects", split=5, min_size=3)
        assert read_table(tmp_path / f"objects{suffix}") == []
    assert "centroid_x" in (tmp_path / "objects.csv").read_text()
    subject.export(tmp_path / "coco.json", "coco")
    assert COCO(tmp_path / "coco.json").anns == {}
    for output in ("instances", "cutout"):
        subject.export(tmp_path / "empty.tif", output)
        assert not tifffile.imread(tmp_path / "empty.tif").any()


def test_a_photo_keeps_its_colours_and_each_channel_is_measured(client, name, tmp_path):
    photo = np.dstack([draw(truth()), draw(truth()) // 2, np.full(SHAPE, 9, np.uint8)])
    _, canvas = taught(client, name, save(tmp_path / "photo.png", photo))
    canvas.export(tmp_path / "CUT.PNG", "cutout")
    assert_array_equal(load(tmp_path / "CUT.PNG")[..., :3], photo * (truth() == 2)[..., None])
    means = [canvas.objects()[0][f"mean_intensity_{channel}"] for channel in (1, 2, 3)]
    assert means == pytest.approx([200, 100, 9], abs=1)


@pytest.mark.parametrize(
    ("file", "output", "options", "cause"),
    [
        ("a", "labels", {}, "names no format"),
        ("a.jpg", "labels", {}, r'labels as "\.jpg"'),
        ("a.tif", "objects", {}, r"use \.csv"),
        ("a.tif", "outline", {}, "overlay"),
        ("a.tif", "labels", {"classes": 7}, "no class 7"),
        ("a.tif", "labels", {"min_size": -1}, "min_size is -1"),
        ("a.tif", "labels", {"split": float("nan")}, "split is nan"),
    ],
)
def test_a_refused_export_leaves_the_old_file(squares, tmp_path, file, output, options, cause):
    (tmp_path / file).write_text("old")
    with pytest.raises(InvalidArgument, match=cause):
        squares.canvas("first").export(tmp_path / file, output, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
