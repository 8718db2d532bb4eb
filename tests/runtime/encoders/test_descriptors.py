import numpy as np
import pytest
from PIL import Image

from pathwood_runtime.encoders.descriptors import describe


def stripes(period, turned=False):
    plane = np.tile(np.arange(96) // period % 2 * 255, (96, 1)).astype(np.uint8)
    return Image.fromarray(plane.T if turned else plane).convert("RGB")


def test_colour_is_the_root_of_each_colours_share():
    image = Image.new("RGB", (96, 96), "red")
    image.paste("blue", (0, 0, 24, 96))
    expected = np.zeros((8, 4, 4))
    expected[0, 3, 3], expected[5, 3, 3] = 0.75**0.5, 0.25**0.5
    assert describe(image)["colour"] == pytest.approx(expected.ravel(), abs=1e-6)


def test_texture_sees_grain_and_shape_sees_direction():
    fine, turned, broad = map(describe, [stripes(4), stripes(4, turned=True), stripes(24)])
    assert fine["texture"] == pytest.approx(turned["texture"])
    assert fine["texture"] @ broad["texture"] < 0.95
    assert fine["shape"] @ turned["shape"] == 0
    assert fine["shape"] @ broad["shape"] > 0.8


def test_shape_says_where_the_edges_are():
    image = Image.new("RGB", (96, 96))
    image.paste("white", (78, 6, 90, 18))
    cells = describe(image)["shape"].reshape(4, 4, 4).sum(axis=2)
    assert np.argwhere(cells).tolist() == [[0, 3]]
