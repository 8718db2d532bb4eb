import numpy as np
import pytest

from pathwood_services.segmentation.photo.smoothing import EdgeAwareBlur


def test_on_a_flat_guide_it_spreads_a_point_by_the_radius():
    plane = np.zeros((101, 101), np.float32)
    plane[50, 50] = 1
    EdgeAwareBlur(np.zeros((1, 101, 101), np.float32), radius=5, tolerance=0.1).apply(plane)
    assert plane.sum() == pytest.approx(1, abs=1e-3)
    for offsets in np.indices(plane.shape) - 50:
        assert np.sqrt((plane * offsets**2).sum()) == pytest.approx(5, rel=0.02)


def test_it_removes_noise_and_keeps_the_edge():
    disc = (np.hypot(*(np.indices((60, 80)) - 30)) < 20).astype(np.float32)
    plane = disc + np.random.default_rng(0).normal(0, 0.3, disc.shape).astype(np.float32)
    EdgeAwareBlur(disc[None], radius=5, tolerance=0.1).apply(plane)
    assert np.abs(plane - disc).mean() < 0.04
    np.testing.assert_array_equal(plane > 0.5, disc)
