from itertools import product

import numpy as np
import pytest

from pathwood_services.segmentation.photo.cuts import cheapest_labels
from pathwood_services.segmentation.photo.superpixels import Superpixels

GRID = Superpixels.of(np.zeros((1, 3, 3), np.float32))


def problem(seed, classes):
    random = np.random.default_rng(seed)
    costs = random.integers(0, 12, (classes, len(GRID))).astype(np.float32)
    costs[np.arange(classes), np.arange(classes)] = -1
    return costs, random.integers(0, 5, len(GRID.firsts)).astype(np.float32)


def energy(labels, costs, prices):
    borders = labels[..., GRID.firsts] != labels[..., GRID.seconds]
    return costs[labels, np.arange(len(GRID))].sum(axis=-1) + borders @ prices


def least_energy(costs, prices):
    return energy(np.array(list(product(range(len(costs)), repeat=len(GRID)))), costs, prices).min()


@pytest.mark.parametrize("seed", range(20))
def test_two_classes_get_the_best_of_all_labellings(seed):
    costs, prices = problem(seed, 2)
    labels = cheapest_labels(GRID, costs, prices)
    assert energy(labels, costs, prices) == least_energy(costs, prices)


def test_three_classes_nearly_always_get_the_best():
    excess = [
        energy(cheapest_labels(GRID, *case), *case) - least_energy(*case)
        for case in (problem(seed, 3) for seed in range(30))
    ]
    assert np.count_nonzero(excess) <= 2
    assert max(excess) <= 2
