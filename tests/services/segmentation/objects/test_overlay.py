import numpy as np
import pytest

from pathwood_services.segmentation.objects.overlay import PALETTE, cut_out, overlay, to_display

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def picture():
    rng = np.random.default_rng(0)
    rgb = rng.integers(0, 256, (2, 9, 11, 3), np.uint8)
    return rgb, rng.choice(np.array([0, 1, 2, 255], np.uint8), rgb.shape[:-1])


def test_one_channel_is_grey_and_nan_is_black():
    levels = np.array([np.nan, -np.inf, -1, 0.2, 1, 7, np.inf], np.float32)[:, None]
    assert to_display(levels, False).T.tolist() == [[0, 0, 0, 51, 255, 255, 255]] * 3


def test_colour_images_keep_their_values(picture):
    rgb, _ = picture
    np.testing.assert_array_equal(to_display(rgb / np.float32(255), True), rgb)


@pytest.mark.parametrize("channels", [2, 3, 40])
def test_each_channel_of_a_composite_has_its_own_colour(channels):
    shown = to_display(np.eye(channels, dtype=np.float32), False)
    assert len(np.unique(shown, axis=0)) == channels
    assert shown.any(axis=1).all()


def test_tiles_equal_the_whole(picture):
    _, mask = picture
    levels = np.random.default_rng(1).random((*mask.shape, 5), np.float32)
    whole = overlay(to_display(levels, False), mask, [1, 255], PALETTE)
    tile = np.s_[1, 2:5, 3:]
    shown = overlay(to_display(levels[tile], False), mask[tile], [1, 255], PALETTE)
    np.testing.assert_array_equal(shown, whole[tile])


def test_the_palette_has_a_colour_for_every_class():
    assert np.unique(PALETTE, axis=0).shape == (255, 3)


def test_overlay_tints_only_the_chosen_classes(picture):
    rgb, mask = picture
    chosen = np.isin(mask, [1, 255])
    tinted = overlay(rgb, mask, [1, 255], PALETTE)
    assert tinted.dtype == np.uint8
    np.testing.assert_array_equal(tinted[~chosen], rgb[~chosen])
    halfway = rgb[chosen] / 2 + PALETTE[mask[chosen] - 1] / 2
    np.testing.assert_allclose(tinted[chosen], halfway, atol=0.5)


def test_cut_out_keeps_nothing_of_hidden_pixels(picture):
    rgb, mask = picture
    rgba = cut_out(rgb, mask, [2])
    assert not rgba[mask != 2].any()
    np.testing.assert_array_equal(rgba[mask == 2], np.insert(rgb[mask == 2], 3, 255, axis=1))
