import numpy as np
import pytest
from sklearn import metrics

from pathwood import FailedPrecondition, InvalidArgument
from pathwood_services.segmentation.assessment import Scores
from tests.services.segmentation.fields import CELL, cells, dice, fluorescence


def test_scores_match_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.choice(np.uint8([0, 1, 7, 255]), 4000, p=[0.3, 0.5, 0.15, 0.05])
    found = np.where(random.random(4000) < 0.7, truth, random.choice(np.uint8([1, 7, 9]), 4000))
    scores = Scores.of(zip(np.split(truth, 4), np.split(found, 4), strict=True))
    judged, each = (truth[truth > 0], found[truth > 0]), {"labels": [1, 7, 255], "average": None}
    recall = metrics.recall_score(*judged, **each)
    np.testing.assert_allclose(scores.sensitivity, recall)
    np.testing.assert_allclose(scores.dice, metrics.f1_score(*judged, **each))
    np.testing.assert_allclose(scores.iou, metrics.jaccard_score(*judged, **each))
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(*judged))
    assert scores.g_mean == pytest.approx(recall.prod() ** (1 / 3))


def test_known_labels_score_the_mask_that_predict_gives(taught):
    inside = cells(seed=1)
    image = fluorescence(inside, seed=1)
    report = taught.evaluate([(image, np.uint8(CELL * inside))], background=1)
    assert report.classes[CELL].dice == pytest.approx(dice(taught.predict(image).mask, inside))
    assert report.classes[CELL].pixels == inside.sum()
    assert sum(report.importance.values()) == pytest.approx(1)
    with pytest.raises(InvalidArgument, match="all 0"):
        taught.evaluate([(image, np.zeros(image.shape, np.uint8))])
    with pytest.raises(InvalidArgument, match="shape"):
        taught.evaluate([(image, np.ones((5, 5), np.uint8))])


def test_a_class_that_the_segmenter_lacks_is_named(taught):
    with pytest.raises(InvalidArgument, match=r"class 255, but the segmenter knows only \[1, 2\]"):
        taught.evaluate([(fluorescence(cells()), np.uint8(255 * cells()))], background=1)


@pytest.mark.parametrize("auto_context", [False, True])
def test_held_out_strokes_score_well_where_the_classes_differ(taught, auto_context):
    taught.configure(auto_context=auto_context, trees=8)
    assert taught.evaluate().g_mean > 0.95


def test_held_out_strokes_expose_what_out_of_bag_error_flatters(segmenter):
    canvas = segmenter.add_image(np.random.default_rng(0).random((256, 256)))
    labels = np.zeros(canvas.shape, np.uint8)
    for number, (y, x) in enumerate(np.ndindex(4, 4)):
        labels[64 * y + 20 : 64 * y + 32, 64 * x + 20 : 64 * x + 32] = 1 + (number + y) % 2
    canvas.scribble(labels, predict=False)
    report = segmenter.evaluate()
    assert report.out_of_bag_error < 0.05
    assert report.accuracy < 0.75


def test_one_stroke_of_a_class_cannot_be_held_out(taught, canvas):
    canvas.draw([(5, 5), (20, 5)], 3, predict=False)
    with pytest.raises(FailedPrecondition, match="class 3 has only one stroke"):
        taught.evaluate()
