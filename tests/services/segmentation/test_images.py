"""Images of every kind, and images unlike the one that was painted on."""

import numpy as np
import pytest

from pathwood import InvalidArgument, LimitExceeded
from tests.servers import InlineServer
from tests.services.segmentation.fields import (
    BACKGROUND,
    CELL,
    bright_field,
    cells,
    dice,
    fluorescence,
    photo,
    strokes,
)

INSIDE = cells()
FIELD = (256, 256)
EXPOSURES = {
    "the same": lambda image: image,
    "more gain": lambda image: 3 * image.astype(np.uint16) + 40,
    "floats": lambda image: image / np.float32(4095),
}


def teach(client, name, image, inside, layout=None, **options):
    segmenter = client.create_segmenter(name, **options)
    segmenter.add_image(image, **layout or {}).scribble(strokes(inside), predict=False)
    return segmenter


@pytest.mark.parametrize(
    ("microscope", "vignette", "taught_on", "normalisation"),
    [
        (fluorescence, 0, 40, "percentile"),
        (fluorescence, 0.5, 40, "percentile"),
        (fluorescence, 0, 2, "percentile"),
        (fluorescence, 0.5, 40, "z_score"),
        (bright_field, 0.5, 40, "percentile"),
        (bright_field, 0, 2, "percentile"),
    ],
)
def test_neither_density_nor_exposure_changes_the_mask(
    client, name, microscope, vignette, taught_on, normalisation
):
    inside = cells(taught_on, FIELD)
    image = microscope(inside, vignette=vignette)
    segmenter = teach(client, name, image, inside, normalisation=normalisation)
    for count in (0, 1, 4, 40, 250):
        inside = cells(count, FIELD, seed=5)
        image = microscope(inside, seed=5, vignette=vignette)
        for exposure, expose in EXPOSURES.items():
            mask = segmenter.predict(expose(image)).mask
            right = dice(mask, inside) > 0.75 if count else (mask == BACKGROUND).all()
            assert right, (count, exposure)


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("stain", [250, 1200])
def test_a_fainter_or_stronger_stain_is_found(taught, stain, count):
    inside = cells(count, seed=5)
    assert dice(taught.predict(fluorescence(inside, stain=stain)).mask, inside) > 0.8


@pytest.mark.parametrize("count", [1, 20])
def test_debris_and_hot_pixels_do_not_set_the_scale(taught, count):
    inside = cells(count, seed=5)
    image = fluorescence(inside)
    image[:3, :3], image[100, 100] = 20_000, 65_535
    assert dice(taught.predict(image).mask[30:], inside[30:]) > 0.8


@pytest.mark.parametrize("value", [0, 160, 65_535])
def test_a_flat_image_is_background(taught, value):
    assert (taught.predict(np.full((40, 50), value, np.uint16)).mask == BACKGROUND).all()


def test_a_larger_or_smaller_field_of_eight_bits_is_segmented(taught):
    for count, shape in [(200, (530, 600)), (1, (30, 30))]:
        inside = cells(count, shape, seed=2)
        assert dice(taught.predict(np.uint8(fluorescence(inside) // 4)).mask, inside) > 0.85


def test_without_normalisation_brightness_counts_and_another_range_is_refused(client, name):
    image = fluorescence(INSIDE)
    segmenter = teach(client, name, image, INSIDE, normalisation="none")
    assert dice(segmenter.predict(image.astype(np.float32)).mask, INSIDE) > 0.9
    for stain in (0, 40):
        assert (segmenter.predict(fluorescence(INSIDE, stain=stain)).mask == BACKGROUND).all()
    for other in (image / 4095, image * 16, image // 16, image + 30_000):
        for use in (segmenter.predict, segmenter.add_image):
            with pytest.raises(InvalidArgument, match="range does not fit"):
                use(other)


@pytest.mark.parametrize("mode", ["texture", "object"])
def test_nan_is_no_data_and_does_not_spread(client, name, mode):
    image, inside = photo()
    clean = np.float32(image[..., 0])
    segmenter = teach(client, name, clean, inside, mode=mode)
    holed = clean.copy()
    holed[:, :30], holed[48, 64], holed[80, 100] = np.nan, np.nan, np.inf
    result = segmenter.predict(holed, probabilities=True)
    gaps = ~np.isfinite(holed)
    np.testing.assert_array_equal(result.mask == 0, gaps)
    np.testing.assert_allclose(result.probabilities.sum(-1), ~gaps, atol=1e-6)
    assert (result.mask == segmenter.predict(clean).mask)[~gaps].mean() > 0.995
    assert not segmenter.predict(np.full((20, 20), np.nan)).mask.any()
    assert dice(segmenter.add_image(holed).scribble(strokes(inside)).mask, inside) > 0.9


def test_the_telling_channel_is_found_and_another_count_is_refused(client, name):
    channels = [fluorescence(cells(seed=seed), seed=seed) for seed in (3, 0, 4, 5, 6)]
    segmenter = teach(client, name, channels, INSIDE)
    stacked = np.stack(channels)
    assert dice(segmenter.predict(stacked, axes="CYX").mask, INSIDE) > 0.85
    assert next(iter(segmenter.evaluate().importance)).endswith("channel 2")
    with pytest.raises(InvalidArgument, match=r"2 channel.*learnt from 5"):
        segmenter.predict(channels[:2])
    with pytest.raises(InvalidArgument, match="axes"):
        segmenter.predict(stacked)


def test_64_channels_are_taken_and_65_are_not(client, name):
    image = np.stack([fluorescence(INSIDE[:48, :64], seed=seed) for seed in range(65)])
    segmenter = teach(client, name, image[:64], INSIDE[:48, :64], {"axes": "CYX"})
    assert dice(segmenter.predict(image[1:], axes="CYX").mask, INSIDE[:48, :64]) > 0.85
    with pytest.raises(LimitExceeded, match="65 channels"):
        segmenter.predict(image, axes="CYX")


@pytest.mark.parametrize("slice_by_slice", [False, True])
def test_strokes_on_slices_segment_a_volume(client, name, slice_by_slice):
    inside = cells(25, (24, 64, 70), spacing=(2, 1, 1))
    image = fluorescence(inside)
    segmenter = client.create_segmenter(name, slice_by_slice=slice_by_slice)
    canvas = segmenter.add_image(image, axes="ZYX", spacing=(2, 1, 1), unit="µm")
    assert (canvas.spacing, canvas.unit) == ((2, 1, 1), "µm")
    canvas.scribble(strokes(inside, 4)[:, 32], at={"y": 32}, predict=False)
    result = canvas.scribble(strokes(inside, 4)[10], at={"z": 10}, wait=False)
    assert next(result.updates())[0][0] == slice(10, 11)
    assert dice(result.mask, inside) > 0.85
    turned = segmenter.predict(image.T, axes="XYZ", spacing=(1, 1, 2), unit="µm")
    np.testing.assert_array_equal(turned.mask.T, segmenter.predict(image, axes="ZYX").mask)
    if slice_by_slice:
        assert dice(segmenter.predict(image[5]).mask, inside[5]) > 0.8
    else:
        with pytest.raises(InvalidArgument, match="one slice"):
            segmenter.predict(image[:1], axes="ZYX")


def test_a_time_series_that_starts_empty_and_bleaches_is_segmented(segmenter):
    inside = np.stack([cells(count, seed=count) for count in (0, 20, 21, 22)])
    stains = (600, 600, 400, 250)
    series = np.stack([fluorescence(each, stain=s) for each, s in zip(inside, stains, strict=True)])
    mask = segmenter.add_image(series, axes="TYX").scribble(strokes(inside[1]), at={"t": 1}).mask
    assert (mask[0] == BACKGROUND).all()
    assert min(map(dice, mask[1:], inside[1:])) > 0.9


def test_an_empty_first_image_does_not_spoil_the_others(segmenter):
    empty = cells(0)
    segmenter.add_image(fluorescence(empty, seed=3)).scribble(strokes(empty), predict=False)
    segmenter.add_image(fluorescence(INSIDE)).scribble(strokes(INSIDE), predict=False)
    assert (segmenter.predict(fluorescence(empty, seed=4)).mask == BACKGROUND).all()
    for count in (1, 20):
        inside = cells(count, seed=5)
        assert dice(segmenter.predict(fluorescence(inside, seed=5)).mask, inside) > 0.85


def test_scales_are_physical(client, name):
    def stripes(pixel):
        """The halves differ only in how wide their stripes are."""
        y, x = np.mgrid[0:128:pixel, 0:128:pixel]
        return np.sin(2 * np.pi * y / np.where(x < 64, 8, 16)), x >= 64

    segmenter = teach(client, name, *stripes(1), {"spacing": (1, 1), "unit": "µm"})
    fine, inside = stripes(0.5)
    mask = segmenter.predict(fine, spacing=(0.5, 0.5), unit="µm").mask
    assert dice(mask, inside) > 0.9 > dice(segmenter.predict(fine).mask, inside)
    assert (segmenter.predict(fine, spacing=(500, 500), unit="nm").mask == mask).mean() > 0.999
    with pytest.raises(InvalidArgument, match="correct the spacing"):
        segmenter.predict(fine, spacing=(0.5, 0.5), unit="mm")


@pytest.mark.parametrize("mode", ["texture", "object"])
@pytest.mark.parametrize(
    "shape",
    [(1, 1), (1, 2), (1, 600), (600, 1), (3, 3), (1, 20, 9), (2, 20, 9), (9, 1, 1)],
    ids=str,
)
def test_any_shape_gets_a_mask(client, name, mode, shape):
    segmenter, axes = client.create_segmenter(name, mode, trees=4), "ZYX"[-len(shape) :]
    inside = (np.arange(np.prod(shape)) >= np.prod(shape) / 2).reshape(shape)
    image, truth = np.uint8(40 + 150 * inside), np.uint8(1 + inside)
    canvas = segmenter.add_image(image, axes=axes)
    if not inside.any():
        segmenter.add_image(fluorescence(INSIDE)).scribble(strokes(INSIDE), predict=False)
    result = canvas.scribble(truth, probabilities=True, uncertainty=True)
    np.testing.assert_array_equal(result.mask, truth)
    assert set(segmenter.predict(image, axes=axes, min_size=2).mask.flat) <= {1, 2}


def test_an_oversized_image_is_refused(tmp_path):
    limits = {"max_segment_pixels": 50_000, "max_object_pixels": 1000}
    with InlineServer(tmp_path, ["segmentation"], **limits) as server:
        segmenter = teach(server.client, "cells", fluorescence(INSIDE), INSIDE)
        with pytest.raises(LimitExceeded, match="MAX_SEGMENT_PIXELS"):
            segmenter.add_image(np.zeros((300, 300), np.uint8))
        with pytest.raises(LimitExceeded, match="MAX_OBJECT_PIXELS"):
            segmenter.predict(fluorescence(INSIDE), min_size=5)


@pytest.mark.parametrize("shape", [(96, 128), (1001, 1203)], ids=["small", "shrunk"])
def test_object_mode_cuts_out_a_thing_here_and_in_another_photo(client, name, shape):
    segmenter, (image, inside) = client.create_segmenter(name, "object"), photo(shape)
    canvas, (height, width) = segmenter.add_image(image), shape
    canvas.draw([(5, 5), (width - 5, 5), (width - 5, height - 5)], BACKGROUND, predict=False)
    result = canvas.draw([(0.4 * width, height / 2), (0.6 * width, height / 2)], CELL)
    assert dice(result.mask, inside) > 0.97
    part = canvas.segment(visible={"y": slice(33, 71), "x": slice(41, 99)}, only_visible=True)
    np.testing.assert_array_equal(part.mask[33:71, 41:99], result.mask[33:71, 41:99])
    other, inside = photo(seed=1, centre=(0.4, 0.3))
    assert dice(segmenter.predict(other).mask, inside) > 0.9


@pytest.mark.parametrize("mode", ["texture", "object"])
def test_geometric_priors_tell_apart_what_looks_alike(client, name, mode):
    first, second = np.random.default_rng(0).random((2, 64, 80))
    right = np.broadcast_to(np.arange(80) >= 40, first.shape)
    segmenter = teach(client, name, first, right, mode=mode, geometric_priors=True)
    assert dice(segmenter.predict(second).mask, right) > 0.85
