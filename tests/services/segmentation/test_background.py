import csv

import numpy as np
import pytest
import tifffile

from tests.services.segmentation.fields import cells, fluorescence

IMAGE = fluorescence(cells())
TRUTH = np.uint8(cells() * (1 + (np.arange(192) > 96)))


@pytest.fixture
def from_truth(segmenter, canvas):
    canvas.scribble(TRUTH, background=3, predict=False)
    return segmenter


def object_classes(image):
    return {row["class"] for row in image.objects()}


def test_the_background_is_no_object_in_a_copy_or_a_batch(client, from_truth, canvas, tmp_path):
    assert object_classes(canvas) == {1, 2}
    from_truth.save(tmp_path / "model")
    copy = client.import_segmenter(f"{from_truth.name}-copy", tmp_path / "model")
    assert object_classes(copy.open(IMAGE)) == {1, 2}

    copy.add_image(IMAGE).draw([(0, 0)], 3, predict=False)
    (tmp_path / "plate").mkdir()
    tifffile.imwrite(tmp_path / "plate/a.tif", IMAGE)
    [table] = copy.predict_folder(tmp_path / "plate", outputs=["objects.csv"]).wait().save(tmp_path)
    assert {row["class"] for row in csv.DictReader(table.read_text().splitlines())} == {"1", "2"}


def test_the_background_goes_and_returns_with_its_stroke(from_truth, canvas):
    canvas.scribble(TRUTH + 1, replace=True, predict=False)
    assert object_classes(canvas) == {2, 3}
    canvas.undo()
    assert object_classes(canvas) == {1, 2}


def test_evaluation_takes_zeros_for_the_background(from_truth):
    def judged(truth, **arguments):
        report = from_truth.evaluate([(IMAGE, truth)], **arguments)
        return {label: scores.pixels for label, scores in report.classes.items()}

    assert judged(TRUTH)[3] == (TRUTH == 0).sum()
    assert judged(TRUTH, background=0).keys() == {1, 2}
    sparse = TRUTH.copy()
    sparse[0] = 3
    assert judged(sparse)[3] == sparse.shape[1]
