import numpy as np
import pytest
from scipy import ndimage

from pathwood_runtime.imaging.disk_array import DiskArray
from pathwood_runtime.imaging.geometry import Geometry
from pathwood_runtime.imaging.reading import Raster
from pathwood_services.segmentation import lessons, prediction
from pathwood_services.segmentation.assessment import stroke_numbers
from pathwood_services.segmentation.cache import Cache
from pathwood_services.segmentation.lessons import LearningOptions, joined, learn, lessons_of
from pathwood_services.segmentation.model import Model, make_specimen
from pathwood_services.segmentation.painting import Stroke, label_dabs
from pathwood_services.segmentation.prediction import Prediction
from pathwood_services.segmentation.recipe import FeatureOptions, Recipe


@pytest.fixture
def make_raster(tmp_path):
    def make(shape, spacing=None, gaps=False):
        random = np.random.default_rng(0)
        values = ndimage.gaussian_filter(random.random(shape, np.float32), 2)
        if gaps:
            values[random.random(shape) < 0.01] = values[:, 50:80, 55:90] = np.nan
        pixels = DiskArray.create(tmp_path / "pixels", (1, *shape, 1), np.float32)
        pixels[0, ..., 0] = values
        return Raster(pixels, Geometry("ZYX", pixels.shape, spacing=spacing))

    return make


def in_blocks(raster, block_shape):
    recipe = Recipe.settle(FeatureOptions(geometric_priors=True), raster)
    specimen = make_specimen(raster, recipe, Cache(1 << 28), "canvas")
    specimen.block_shape = block_shape
    return specimen


def paint(specimen, labels):
    return specimen.paint([Stroke(1, False, list(label_dabs(labels[None], (0, 0, 0, 0))))])


def scattered(shape, classes, share):
    random = np.random.default_rng(1)
    return random.integers(1, classes + 1, shape, np.uint8) * (random.random(shape) < share)


def train(specimen, labels, **options):
    painting, recipe = paint(specimen, labels), specimen.recipe
    taught, chosen = list(lessons_of(specimen, painting)), LearningOptions(trees=2, **options)
    return Model(recipe, chosen, learn(taught, recipe, chosen), joined(taught, recipe)), painting


@pytest.mark.parametrize(
    ("shape", "block_shape", "spacing", "gaps"),
    [
        ((1, 531, 77), (1, 128, 64), None, False),
        ((1, 139, 277), (1, 64, 128), None, True),
        ((1, 150, 203), (1, 64, 64), (1, 1, 2.5), False),
        ((69, 35, 41), (32, 32, 32), None, False),
        ((11, 70, 99), (8, 64, 64), (5, 1, 1), True),
    ],
    ids=["2-D", "gaps", "anisotropic", "3-D", "anisotropic 3-D with gaps"],
)
def test_a_block_has_the_very_features_of_the_whole(make_raster, shape, block_shape, spacing, gaps):
    raster = make_raster(shape, spacing, gaps)
    whole, cut = in_blocks(raster, (1024, 1024, 1024)), in_blocks(raster, block_shape)
    [forest] = train(whole, scattered(shape, 2, 0.002))[0].forests

    def features(specimen):
        found = None
        for block in specimen.bounds.blocks(specimen.block_shape):
            at = tuple(each.ravel() for each in np.mgrid[block.slices])
            parts = specimen.samples(0, block, at), specimen.context_samples(forest, 0, block, at)
            if found is None:
                found = np.empty((*shape, sum(part.shape[1] for part in parts)), np.uint8)
            found[at] = np.hstack(parts)
        return found

    assert np.array_equal(features(cut), features(whole))


def test_many_classes_come_in_small_pieces_that_agree(make_raster, monkeypatch):
    specimen = in_blocks(make_raster((1, 100, 130)), (1, 128, 128))
    model, painting = train(specimen, scattered((1, 100, 130), 40, 0.05))

    def shares(pieces):
        found = np.zeros((40, 1, 100, 130), np.uint8)
        for piece in pieces:
            assert piece.shares.nbytes <= prediction._PIECE_BYTES
            found[:, *piece.window.slices] = piece.shares
        return found

    predicted = Prediction(model, specimen, painting, with_shares=True)
    expected = shares(predicted.pieces())
    monkeypatch.setattr(prediction, "_PIECE_BYTES", 100_000)
    np.testing.assert_array_equal(shares(predicted.pieces()), expected)
    np.testing.assert_array_equal(shares(predicted.cleaned(5)), expected)


def test_dense_labels_are_thinned_without_losing_a_rare_class(make_raster, monkeypatch):
    monkeypatch.setattr(lessons, "_SAMPLES_IN_ALL", 1000)
    specimen, labels = (
        in_blocks(make_raster((1, 256, 256)), (1, 64, 64)),
        np.ones((1, 256, 256), "u1"),
    )
    labels[0, 5, :3] = 2
    taught = list(lessons_of(specimen, paint(specimen, labels), blocks=16))
    assert sum(len(lesson.labels) for lesson in taught) < 8000
    kept = lessons.bounded(taught, specimen.recipe, LearningOptions())
    counts = np.bincount(joined(kept, specimen.recipe).labels)
    assert (counts[1], counts[2]) == (pytest.approx(1000, rel=0.1), 3)


def test_a_stroke_is_held_out_whole_even_across_blocks(make_raster):
    specimen, labels = (
        in_blocks(make_raster((1, 99, 200)), (1, 64, 64)),
        np.zeros((1, 99, 200), "u1"),
    )
    labels[0, 10], labels[0, 11], labels[0, 63:65], labels[0, 90] = 1, 2, 1, 2
    taught = list(lessons_of(specimen, paint(specimen, labels)))
    rows = np.concatenate([lesson.place.positions[1] for lesson in taught])
    pairs = set(zip(np.where(rows == 64, 63, rows), stroke_numbers(taught), strict=True))
    assert len(pairs) == len({number for _, number in pairs}) == 4
