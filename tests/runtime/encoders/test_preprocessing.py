import numpy as np
import pytest
from PIL import Image

from pathwood import InvalidArgument
from pathwood_runtime.encoders.preprocessing import choose_preprocessing

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8))
COLOURS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.1, 0.2, 0.3], "resample": 3}


@pytest.mark.parametrize(
    ("config", "options", "resized", "kept"),
    [
        ({"size": {"height": 10, "width": 20}}, {}, (20, 10), (20, 10)),
        ({"size": 16}, {}, (16, 16), (16, 16)),
        ({"size": {"shortest_edge": 20}, "crop_size": 16}, {}, (30, 20), (16, 16)),
        ({"size": 20, "crop_size": 16}, {}, (30, 20), (16, 16)),
        ({"size": 20, "crop_size": 16, "image_processor_type": "DeiT"}, {}, (20, 20), (16, 16)),
        ({"size": 20, "crop_size": 16, "do_center_crop": False}, {}, (20, 20), (20, 20)),
        ({"size": 14, "crop_size": 14, "image_processor_type": "Levit"}, {}, (24, 16), (14, 14)),
        ({"size": 14, "crop_pct": 0.875}, {}, (24, 16), (14, 14)),
        ({"size": 384, "crop_pct": 0.875}, {}, (384, 384), (384, 384)),
        ({"size": 20, "crop_size": 16}, {"size": [12]}, (12, 12), (12, 12)),
        ({"size": 16}, {"shortest_edge": 20}, (30, 20), (16, 16)),
    ],
)
def test_pixels_equal_a_whole_resize_and_then_a_crop(config, options, resized, kept):
    left, top = ((whole - part) // 2 for whole, part in zip(resized, kept, strict=True))
    whole = NOISE.resize(resized, Image.Resampling.BICUBIC)
    expected = np.asarray(whole.crop((left, top, left + kept[0], top + kept[1]))) / 255
    pixels = choose_preprocessing(COLOURS | config, options, None).pixels(NOISE)
    restored = pixels * COLOURS["image_std"] + COLOURS["image_mean"]
    np.testing.assert_allclose(restored, expected, atol=1.01 / 255)


def test_a_config_can_turn_scaling_off_and_put_blue_first():
    config = {"size": 2, "do_rescale": False, "do_flip_channel_order": True}
    pixels = choose_preprocessing(config, {}, None).pixels(Image.new("RGB", (5, 5), (1, 2, 3)))
    assert pixels[0, 0].tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"size": {"shortest_edge": 20}}, "no fixed size"),
        ({"size": 20, "do_pad": True}, "pads images"),
        ({"size": {"longest_edge": 20}}, "cannot be followed"),
        ({"size": [20]}, "cannot be followed"),
        ({"size": 10, "crop_size": 16}, "cannot be cropped"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(config, message):
    with pytest.raises(InvalidArgument, match=message):
        choose_preprocessing(COLOURS | config, {}, None)
