from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage

from pathwood import Conflict, FailedPrecondition, InvalidArgument
from pathwood.v1 import segmentation_pb2 as pb
from tests.services.segmentation.fields import CELL, cells, dice, fluorescence, strokes

INSIDE = cells()
STROKES = strokes(INSIDE)


def dot(segmenter, canvas, **fields):
    line = pb.Polyline(points=[{"x": 5, "y": 5}], label=1)
    fields = {"stroke": pb.Stroke(polyline=line)} | fields
    return pb.AddStrokeRequest(segmenter=segmenter.name, canvas=canvas.name, **fields)


def test_strokes_give_a_mask_that_keeps_them(canvas):
    result = canvas.scribble(STROKES, probabilities=True, uncertainty=True)
    assert (result.stroke, result.classes, result.axes) == (1, [1, 2], "YX")
    assert dice(result.mask, INSIDE) > 0.9
    np.testing.assert_array_equal(canvas.labels, STROKES)
    np.testing.assert_array_equal(result.mask[STROKES > 0], STROKES[STROKES > 0])
    np.testing.assert_array_equal(result.probabilities.argmax(-1) + 1, result.mask)
    margins = np.abs(result.probabilities[..., 0] - result.probabilities[..., 1])
    np.testing.assert_allclose(result.uncertainty, 1 - margins, atol=0.01)
    assert not result.uncertainty[STROKES > 0].any()


def test_suggestions_are_doubtful_unpainted_and_apart(canvas):
    result = canvas.scribble(STROKES, uncertainty=True)
    positions, doubts = zip(*result.suggestions, strict=True)
    assert list(doubts) == sorted(doubts, reverse=True)
    assert len(positions) == 5
    assert all(result.uncertainty[at] > 0 and not STROKES[at] for at in positions)
    gaps = np.abs(np.array(positions)[:, None] - positions).max(-1)
    assert gaps[np.triu_indices(5, 1)].min() > 32


def test_one_class_is_kept_but_gives_no_mask(segmenter, canvas):
    with pytest.raises(FailedPrecondition, match="paint at least two classes"):
        canvas.segment()
    first = canvas.scribble(STROKES * (STROKES == CELL))
    with pytest.raises(FailedPrecondition, match=r"only one class \(2\)"):
        first.check()
    assert dice(canvas.scribble(STROKES == 1).mask, INSIDE) > 0.9


@pytest.mark.parametrize("radius", [0, 1, 2, 7])
def test_a_polyline_paints_with_a_round_brush_as_far_as_the_image_goes(canvas, radius):
    canvas.draw([(-50, 20), (100, 20), (100, 90)], 4, radius, predict=False)
    path = np.zeros(canvas.shape, bool)
    path[20, :101] = path[20:91, 100] = True
    distances, painted = ndimage.distance_transform_edt(~path), canvas.labels == 4
    assert painted[distances <= radius - 0.5 * bool(radius)].all()
    assert not painted[distances > radius + 0.5].any()


def test_polylines_lie_on_any_slice_of_a_volume(segmenter):
    canvas = segmenter.add_image(fluorescence(cells(shape=(40, 30, 50))), axes="ZYX")
    expected = np.zeros(canvas.shape, np.uint8)
    for label, at in enumerate([{"z": 3}, {"y": 4}, {"x": 5}], 1):
        canvas.draw([(10, 8), (10, 25)], label, 0, at=at, predict=False)
    expected[3, 8:26, 10], expected[8:26, 4, 10], expected[8:26, 10, 5] = 1, 2, 3
    np.testing.assert_array_equal(canvas.labels, expected)
    with pytest.raises(InvalidArgument, match="one plane"):
        canvas.draw([(1, 1)], 1)


def test_undo_takes_back_strokes_erasures_and_replacements(canvas):
    first = canvas.scribble(STROKES).mask
    left = np.broadcast_to(np.arange(canvas.shape[1]) < 90, canvas.shape)
    steps = [
        (lambda: canvas.draw([(0, 1), (191, 1)], 3, 0), lambda labels: (labels[1] == 3).all()),
        (lambda: canvas.erase(left), lambda labels: labels.any() and not labels[left].any()),
        (lambda: canvas.draw([(0, 0), (191, 0)], 0, 0), lambda labels: not labels[0].any()),
        (lambda: canvas.scribble(9 * left, replace=True), lambda got: (got == 9 * left).all()),
    ]
    before = []
    for paint, has_worked in steps:
        before.append(canvas.labels)
        paint()
        assert has_worked(canvas.labels)
    for number, labels in reversed(list(enumerate(before, 2))):
        last = canvas.undo()
        assert last.stroke == number
        np.testing.assert_array_equal(canvas.labels, labels)
    np.testing.assert_array_equal(last.mask, first)
    canvas.undo()
    assert (canvas.refresh().strokes, canvas.labels.any()) == (0, False)
    with pytest.raises(FailedPrecondition, match="no stroke to undo"):
        canvas.undo()


def test_strokes_lie_in_the_order_of_their_numbers(canvas):
    for number, top in [(5, 5), (2, 5), (9, 9), (7, 9)]:
        canvas.draw([(3, 3)], number, number=number, predict=False)
        assert canvas.labels[3, 3] == top
    assert canvas.undo(predict=False).stroke == 9
    for taken in (5, 9):
        with pytest.raises(Conflict, match=f"already has a stroke {taken}"):
            canvas.draw([(3, 3)], 1, number=taken)
    assert canvas.labels[3, 3] == 7
    assert canvas.draw([(3, 3)], 1, predict=False).stroke == 10


def test_a_repeated_request_stores_nothing_more(client, taught, canvas, name):
    service = client.connection.segmentation
    add = dot(taught, canvas, request_id=f"{name}-add")
    assert list(service.AddStroke(add)) == list(service.AddStroke(add))
    assert canvas.refresh().strokes == 2
    undo = pb.UndoStrokeRequest(segmenter=name, canvas=canvas.name, request_id=f"{name}-undo")
    assert list(service.UndoStroke(undo)) == list(service.UndoStroke(undo))
    assert canvas.refresh().strokes == 1


def test_the_visible_part_comes_first_or_alone(taught):
    canvas = taught.add_image(np.tile(fluorescence(INSIDE), (4, 3)))
    visible, window = {"y": slice(517, 601), "x": slice(523, 570)}, np.s_[517:601, 523:570]
    result = canvas.segment(visible=visible, wait=False)
    assert next(result.updates())[0] == window
    np.testing.assert_array_equal(result.mask, canvas.segment().mask)
    for options in ({}, {"min_size": 400}):
        expected = np.zeros_like(result.mask)
        expected[window] = canvas.segment(**options).mask[window]
        alone = canvas.segment(visible=visible, only_visible=True, **options)
        np.testing.assert_array_equal(alone.mask, expected)


def test_a_newer_stroke_supersedes_a_mask_on_its_way(inline):
    segmenter = inline.client.create_segmenter("cells")
    canvas = segmenter.add_image(np.tile(fluorescence(INSIDE), (1, 3)))
    canvas.scribble(np.tile(STROKES, (1, 3)), predict=False)
    # Called directly, the stream advances only when it is read.
    stream = inline.servicers["segmentation"].add_stroke(dot(segmenter, canvas, mask={}))
    assert [next(stream).WhichOneof("step") for _ in range(3)] == ["receipt", "header", "patch"]
    canvas.draw([(9, 9)], 1, predict=False)
    assert [update.ending.superseded for update in stream] == [True]


def test_concurrent_strokes_are_all_kept_and_all_answered(taught, canvas):
    def paint(row):
        result = canvas.draw([(0, row), (30, row)], 2 + row, 0)
        assert result.mask[row, 0] == 2 + row
        return result.stroke

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(paint, range(1, 7))) == list(range(2, 8))
    assert canvas.segment().classes == list(range(1, 9))


def test_it_learns_from_every_canvas_and_forgets_a_deleted_one(segmenter, canvas):
    inside = cells(seed=1)
    other = segmenter.add_image(fluorescence(inside, seed=1), "other")
    canvas.scribble(STROKES * (STROKES == CELL), predict=False)
    assert dice(other.scribble(strokes(inside) == 1).mask, inside) > 0.9
    assert [each.name for each in segmenter.canvases()] == ["field", "other"]
    canvas.delete()
    with pytest.raises(FailedPrecondition, match="only one class"):
        other.segment()


@pytest.mark.parametrize(("mode", "step"), [("texture", 1), ("object", 17)])
def test_classes_go_up_to_255(client, name, mode, step):
    labels = np.arange(step, 256, step, dtype=np.uint8)
    classes = labels.reshape(15, -1).repeat(6, 0).repeat(6, 1)
    canvas = client.create_segmenter(name, mode, trees=8).add_image(classes)
    result = canvas.scribble(classes * (np.arange(90)[:, None] % 2), probabilities=True)
    assert result.classes == labels.tolist()
    assert result.probabilities.shape == (*classes.shape, len(labels))
    assert (result.mask == classes).mean() > 0.7


@pytest.mark.parametrize(
    ("paint", "cause"),
    [
        (lambda canvas: canvas.scribble(STROKES.T), "shape"),
        (lambda canvas: canvas.scribble(STROKES.T, background=3), "shape"),
        (lambda canvas: canvas.scribble(STROKES, background=2), "already have a class 2"),
        (lambda canvas: canvas.scribble(STROKES * 0.5), "whole numbers"),
        (lambda canvas: canvas.scribble(STROKES, at={"z": 1}), "(?i)z"),
        (lambda canvas: canvas.scribble(STROKES, number=2**31), "number"),
        (lambda canvas: canvas.scribble(STROKES, min_size=-1), "min_size"),
        (lambda canvas: canvas.scribble(STROKES, visible={"y": slice(900, 999)}), "visible"),
        (lambda canvas: canvas.scribble(STROKES, only_visible=True), "visible"),
        (lambda canvas: canvas.draw([(1, 1)], 256), "255"),
        (lambda canvas: canvas.draw([(500, 1)], 1), "outside the image"),
        (lambda canvas: canvas.draw([(np.nan, 1)], 1), "finite"),
        (lambda canvas: canvas.draw([(1, 1)], 1, 5000), "radius"),
    ],
)
def test_a_bad_stroke_is_named_and_not_stored(canvas, paint, cause):
    with pytest.raises(InvalidArgument, match=cause):
        paint(canvas)
    assert canvas.refresh().strokes == 0


@pytest.mark.parametrize(
    ("stroke", "cause"),
    [
        ({}, "empty"),
        ({"patch": {"region": {"origin": [0, 0], "shape": [2, 2]}, "labels": b"1"}}, "a byte"),
        ({"patch": {"region": {"origin": [159, 0], "shape": [2, 1]}, "labels": b"11"}}, "within"),
        ({"polyline": {"label": 1}}, "points"),
    ],
)
def test_the_server_checks_what_the_client_would_not_send(client, segmenter, canvas, stroke, cause):
    with pytest.raises(InvalidArgument, match=cause):
        list(client.connection.segmentation.AddStroke(dot(segmenter, canvas, stroke=stroke)))
