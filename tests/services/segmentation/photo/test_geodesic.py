import numpy as np

from pathwood_services.segmentation.photo.geodesic import (
    absorb_strays,
    geodesic_distances,
    remoteness,
)
from pathwood_services.segmentation.photo.superpixels import Superpixels


def grid(height, width):
    return Superpixels.of(np.zeros((1, height, width), np.float32))


def test_distances_equal_those_of_floyd_and_warshall():
    graph, random = grid(6, 7), np.random.default_rng(0)
    tolls = random.uniform(0.1, 5, len(graph.firsts)).astype(np.float32)
    seeds = random.random((3, len(graph))) < 0.1
    seeds[1] = False
    between = np.where(np.eye(len(graph)), 0, np.inf)
    between[graph.firsts, graph.seconds] = between[graph.seconds, graph.firsts] = tolls
    for via in range(len(graph)):
        between = np.minimum(between, between[:, [via]] + between[via])
    expected = [between[row].min(axis=0, initial=np.inf) for row in seeds]
    np.testing.assert_allclose(geodesic_distances(graph, tolls, seeds), expected, rtol=1e-5)


def test_a_class_with_no_strokes_is_held_back_only_near_the_others():
    seeds = np.zeros((2, 10), bool)
    seeds[0, 0] = True
    stroked, unstroked = remoteness(grid(1, 10), np.full(9, 4, np.float32), seeds)
    assert not stroked.any()
    assert unstroked[0] > unstroked[1] > 0
    assert not unstroked[3:].any()


def test_strays_join_what_is_around_them():
    labels = np.array([0, 1, 0, 0, 1, 1, 2, 1, 1, 0, 2])
    seeds = np.zeros((3, 11), bool)
    seeds[0, 0] = seeds[1, [4, 8]] = seeds[2, 10] = True
    tethered = np.array([False, True, True])
    absorbed = absorb_strays(grid(1, 11), np.ones(10, np.float32), labels, seeds, tethered)
    assert absorbed.tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 1, 0, 2]
