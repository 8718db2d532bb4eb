import numpy as np
import pytest

from pathwood_services.segmentation.photo.appearance import (
    describe,
    feature_names,
    make_guide,
    split_channels,
)


@pytest.mark.parametrize(("channels", "colour"), [(3, True), (1, False), (3, False), (64, False)])
def test_features_are_named_and_never_look_missing(channels, colour):
    plane = np.random.default_rng(0).normal(0.5, 3, (9, 14, channels)).astype(np.float32)
    plane[0, 0], plane[5, 5] = 3e38, -3e38
    features = describe(split_channels(plane, colour))
    assert features.shape == (len(set(feature_names(channels, colour))), 9, 14)
    assert features.dtype == np.uint8
    assert features.max() < 255


@pytest.mark.parametrize("colour", [True, False])
def test_a_patch_has_the_same_features_in_any_image(colour):
    first = np.random.default_rng(0).uniform(0.4, 0.6, (20, 80, 3)).astype(np.float32)
    second = first.copy()
    second[:, 60:70], second[:, 70:] = 0, 1
    features = [describe(split_channels(plane, colour))[..., :32] for plane in (first, second)]
    np.testing.assert_array_equal(*features)


def test_the_guide_keeps_an_edge_that_only_the_last_channel_has():
    channels = np.random.default_rng(0).normal(0.5, 0.01, (12, 20, 20)).astype(np.float32)
    channels[-1, :, 10:] += 0.5
    guide = make_guide(channels)
    assert guide.shape == (3, 20, 20)
    assert np.abs(np.diff(guide, axis=2)).sum(axis=(0, 1)).argmax() == 9
