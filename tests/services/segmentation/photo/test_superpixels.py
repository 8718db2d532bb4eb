from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage

from pathwood_services.segmentation.photo.superpixels import Superpixels


def test_means_and_borders_equal_a_count_of_the_pixels():
    guide = np.random.default_rng(0).random((2, 110, 130), np.float32)
    graph = Superpixels.of(guide)
    owners = graph.owners

    means = [ndimage.mean(plane, owners, np.arange(len(graph))) for plane in guide]
    np.testing.assert_allclose(graph.means(guide), means, atol=1e-6)

    sides = Counter(
        (min(pair), max(pair))
        for row in [*owners.tolist(), *owners.T.tolist()]
        for pair in pairwise(row)
        if pair[0] != pair[1]
    )
    pixels = np.rint(graph.lengths * np.sqrt(graph.sizes.mean()))
    borders = zip(graph.firsts, graph.seconds, strict=True)
    assert dict(zip(borders, pixels, strict=True)) == sides


@pytest.mark.parametrize("side", [200, 700])
def test_they_are_as_many_at_any_size_and_follow_edges(side):
    disc = np.hypot(*(np.indices((side, side)) - side / 2)) < side / 3
    noise = np.random.default_rng(0).normal(0, 0.1, (1, side, side))
    graph = Superpixels.of((0.5 * disc + noise).astype(np.float32))
    assert 3000 < len(graph) < 6000
    assert ((graph.means(disc[None])[0] > 0.5)[graph.owners] == disc).mean() > 0.995
