import json

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import ExifTags, Image
from pycocotools import mask as coco

from pathwood import InvalidArgument, wire
from pathwood.masks import read_region
from tests.samples import file_bytes

LABELS = np.array([[0, 1, 1, 2, 2], [0, 1, 2, 2, 7], [1, 1, 0, 2, 2]], np.uint8)
INSIDE = LABELS == 2
GREY = Image.fromarray(INSIDE).convert("L")
RLE = coco.encode(np.asfortranarray(INSIDE, np.uint8))


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)))
def test_the_runs_are_those_of_coco(inside):
    mask = wire.pack_mask(inside)
    encoding = {"size": inside.shape, "counts": mask.runs[:]}
    assert coco.frPyObjects(encoding, *inside.shape) == coco.encode(np.asfortranarray(inside))
    assert np.array_equal(wire.unpack_mask(mask), inside)


@pytest.mark.parametrize(
    "mask",
    [
        INSIDE,
        INSIDE.tolist(),
        INSIDE * 7.0,
        GREY,
        file_bytes(GREY.convert("1")),
        file_bytes(GREY.convert("RGBA")),
        RLE,
        {"size": [3, 5], "counts": [7, 1, 1, 4, 1, 1]},
    ],
    ids=["bool", "lists", "float", "image", "one bit", "colour", "coco", "uncompressed coco"],
)
def test_zero_and_one_other_value_need_no_class(mask):
    assert np.array_equal(read_region(mask, None), INSIDE)


def test_a_class_is_picked_from_label_files(tmp_path):
    palette = Image.fromarray(LABELS)
    palette.putpalette([200, 10, 30] * 8)
    palette.save(tmp_path / "palette.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(LABELS)).save(tmp_path / "sideways.png", exif=exif)
    tifffile.imwrite(tmp_path / "deep.tif", LABELS.astype(np.uint16), compression="zlib")
    for file in ("palette.png", "sideways.png", "deep.tif"):
        assert np.array_equal(read_region(tmp_path / file, 2), INSIDE), file


def test_coco_is_read_from_json(tmp_path):
    (tmp_path / "mask.json").write_text(json.dumps(RLE | {"counts": RLE["counts"].decode()}))
    assert np.array_equal(read_region(str(tmp_path / "mask.json"), None), INSIDE)


@pytest.mark.parametrize(
    ("mask", "mask_class", "cause"),
    [
        (LABELS, None, "classes 1, 2, 7; choose one with mask_class"),
        (np.arange(100).reshape(10, 10), None, "11, 12 and 87 more"),
        (LABELS, 300, "no pixel of class 300; choose from 1, 2, 7"),
        (LABELS, 0, "mask_class is 0"),
        (LABELS == 9, None, "empty"),
        (LABELS[None], 2, r"shape \(1, 3, 5\)"),
        (INSIDE / 2, None, "threshold"),
        (np.where(INSIDE, np.nan, 0), None, "NaN"),
        ([[1], [0, 1]], None, "rows differ"),
        (object(), None, "array of booleans"),
        (Image.new("RGB", (5, 3), "red"), None, "colours"),
        (file_bytes(GREY, "JPEG"), None, "exact values"),
        (file_bytes(GREY)[:45], None, "cannot be decoded"),
        (file_bytes(GREY, "TIFF", save_all=True, append_images=[GREY]), None, "2 pages"),
        ({"annotations": []}, None, "not COCO RLE"),
        ({"size": [3, 5], "counts": [7, 1]}, None, "add up to 8"),
        (RLE | {"size": [30, 50]}, None, "counts"),
        (RLE | {"size": [2, 2]}, None, "counts"),
        ("missing.png", None, 'mask "missing.png": it cannot be read'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_masks_are_refused(mask, mask_class, cause):
    with pytest.raises(InvalidArgument, match=cause):
        read_region(mask, mask_class)
