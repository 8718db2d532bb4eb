from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pathwood_services.segmentation.photo.scene import Scene, feature_names

SHAPE = (160, 240)
ROWS, COLUMNS = np.indices(SHAPE)
LEFT = np.hypot(ROWS - 80, COLUMNS - 60) < 35
RIGHT = np.hypot(ROWS - 80, COLUMNS - 180) < 35
HOLE = np.hypot(ROWS - 80, COLUMNS - 60) < 12
SPECK = np.hypot(ROWS - 140, COLUMNS - 120) < 6
OBJECTS = (LEFT & ~HOLE) | RIGHT | SPECK
ON_LEFT, ON_RIGHT, ON_BACKDROP = np.s_[55, 50:70], np.s_[80, 170:190], np.s_[15, 40:200]


@pytest.fixture(scope="module")
def scene():
    """A ring, a disc and a speck, all of one colour."""
    plane = np.where(OBJECTS[..., None], [0.8, 0.3, 0.2], [0.3, 0.5, 0.4])
    plane += np.random.default_rng(0).normal(0, 0.04, plane.shape)
    return Scene(plane.astype(np.float32), colour=True)


def noisy_votes(labels, classes=2):
    """Votes that are wrong at a tenth of the pixels or so."""
    random = np.random.default_rng(1)
    labels = np.where(random.random(SHAPE) < 0.2, random.integers(0, classes, SHAPE), labels)
    return (labels == np.arange(classes)[:, None, None]).astype(np.float32)


def paint(*strokes):
    painted = np.zeros(SHAPE, np.uint8)
    for where, label in strokes:
        painted[where] = label + 1
    return painted


def assert_finds(probabilities, label, truth):
    found = probabilities.argmax(axis=0) == label
    assert (found & truth).sum() / (found | truth).sum() > 0.95


def test_without_strokes_it_cleans_the_votes_and_keeps_every_object(scene):
    probabilities = scene.refine(noisy_votes(OBJECTS), paint())
    assert_finds(probabilities, 1, OBJECTS)
    assert (probabilities[1, SPECK] > 0.5).mean() > 0.8


@pytest.mark.parametrize("thing", [0, 1])
def test_strokes_pick_one_of_two_like_objects_and_leave_its_hole(scene, thing):
    strokes = paint((ON_LEFT, thing), (ON_BACKDROP, 1 - thing))
    votes = noisy_votes(np.where(OBJECTS, thing, 1 - thing))
    assert_finds(scene.refine(votes, strokes), thing, LEFT & ~HOLE)


def test_strokes_part_classes_that_the_forest_cannot(scene):
    votes = np.array([~OBJECTS, OBJECTS / 2, OBJECTS / 2], np.float32)
    probabilities = scene.refine(votes, paint((ON_BACKDROP, 0), (ON_LEFT, 1), (ON_RIGHT, 2)))
    assert_finds(probabilities, 1, LEFT & ~HOLE)
    assert_finds(probabilities, 2, RIGHT)


@pytest.mark.parametrize(
    ("stroke", "expected"),
    [((ON_BACKDROP, 0), OBJECTS), ((ON_LEFT, 1), OBJECTS), ((ON_RIGHT, 0), OBJECTS & ~RIGHT)],
    ids=["backdrop", "object", "removal"],
)
def test_a_lone_stroke_changes_only_what_it_is_on(scene, stroke, expected):
    assert_finds(scene.refine(noisy_votes(OBJECTS), paint(stroke)), 1, expected)


def test_a_class_with_no_strokes_here_is_still_found(scene):
    votes = noisy_votes((LEFT & ~HOLE) + 2 * RIGHT, classes=3)
    assert_finds(scene.refine(votes, paint((ON_BACKDROP, 0), (ON_LEFT, 1))), 2, RIGHT)


def test_the_last_of_255_classes_can_be_painted(scene):
    votes = np.zeros((255, *SHAPE), np.float32)
    votes[0], votes[254] = ~OBJECTS, OBJECTS
    assert_finds(scene.refine(votes, paint((ON_BACKDROP, 0), (ON_RIGHT, 254))), 254, RIGHT)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (5, 1), (2, 2), (1, 9000), (9000, 2), (95, 95)])
@pytest.mark.parametrize(("channels", "colour"), [(3, True), (1, False), (2, False), (7, False)])
@pytest.mark.parametrize("contrast", [0, 2])
def test_any_image_gives_probabilities_that_obey_the_strokes(shape, channels, colour, contrast):
    random = np.random.default_rng(0)
    scene = Scene(contrast * random.random((*shape, channels), np.float32), colour)
    assert scene.features.shape == (len(feature_names(channels, colour)), *shape)
    assert scene.nbytes > scene.features.nbytes

    votes = random.dirichlet(np.ones(3), shape).astype(np.float32).transpose(2, 0, 1)
    strokes = (random.integers(1, 4, shape) * (random.random(shape) < 0.3)).astype(np.uint8)
    probabilities = scene.refine(votes, strokes)
    assert (probabilities.shape, probabilities.dtype) == (votes.shape, np.float32)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=0), 1, atol=1e-5)
    stroked = strokes > 0
    np.testing.assert_array_equal(probabilities.argmax(axis=0)[stroked] + 1, strokes[stroked])


def test_threads_get_the_same_answer_and_the_votes_are_untouched(scene):
    votes, strokes = noisy_votes(OBJECTS), paint((ON_LEFT, 1), (ON_BACKDROP, 0))
    expected = scene.refine(votes, strokes)
    with ThreadPoolExecutor(3) as pool:
        for probabilities in pool.map(scene.refine, [votes] * 6, [strokes] * 6):
            np.testing.assert_array_equal(probabilities, expected)
    np.testing.assert_array_equal(votes, noisy_votes(OBJECTS))
