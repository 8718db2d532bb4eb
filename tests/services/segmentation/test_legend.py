import json

import numpy as np
import pytest
from PIL import Image

from pathwood import InvalidArgument
from tests.services.segmentation.fields import CELL


def test_styles_are_kept_replaced_and_removed(client, segmenter):
    segmenter.name_class(9, "Debris", "#FF0000")
    segmenter.name_class(2, "Nucleus")
    segmenter.name_class(2, " <b>Cell</b>\n wall ")
    segmenter.configure(trees=8)

    assert client.segmenter(segmenter.name).classes == {
        2: ("<b>Cell</b> wall", "#56b4e9"),
        9: ("Debris", "#ff0000"),
    }
    segmenter.name_class(9, "")
    assert list(segmenter.classes) == [2]


def test_results_have_the_names_and_colours(taught, canvas, tmp_path):
    mask = canvas.segment().mask
    taught.name_class(CELL, "Nucleus", "#ff0000")
    canvas.export(tmp_path / "overlay.png", "overlay")
    canvas.export(tmp_path / "coco.json", "coco")

    red, green, blue = np.array(Image.open(tmp_path / "overlay.png"))[mask == CELL].T
    assert np.array_equal(green, blue)
    assert set(red - green) == {128}
    assert {row["class_name"] for row in canvas.objects()} == {"Nucleus"}
    categories = json.loads((tmp_path / "coco.json").read_text())["categories"]
    assert categories == [{"id": CELL, "name": "Nucleus"}]


def test_styles_go_with_the_model(client, taught, tmp_path):
    taught.name_class(CELL, "Nucleus", "#ff0000")
    taught.save(tmp_path / "model")

    copy = client.import_segmenter(f"{taught.name} copy", tmp_path / "model")
    assert copy.classes == taught.classes
    copy.name_class(CELL, "Spot")
    copy.save(tmp_path / "again")
    assert (
        client.import_segmenter(f"{copy.name} 2", tmp_path / "again").classes[CELL].name == "Spot"
    )


@pytest.mark.parametrize(
    ("style", "cause"),
    [
        ((256, "a"), "from 1 to 255"),
        ((1, "a" * 101), "up to 100 characters"),
        ((1, "a\0"), "no control characters"),
        ((1, "a", "red"), "give one like"),
    ],
)
def test_a_wrong_style_names_its_fix(segmenter, style, cause):
    with pytest.raises(InvalidArgument, match=cause):
        segmenter.name_class(*style)
