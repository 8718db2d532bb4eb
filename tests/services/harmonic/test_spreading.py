import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from pathwood_learning.arrays import unit
from pathwood_services.harmonic.spreading import spread_labels

pytestmark = pytest.mark.filterwarnings("error")


def clusters(count, size):
    classes = np.repeat(np.arange(count), size)
    noise = np.random.default_rng(0).normal(scale=0.04, size=(len(classes), 64))
    return unit(np.eye(64)[classes] + noise), classes


def seeded_digits(each):
    pixels, digits = load_digits(return_X_y=True)
    random = np.random.default_rng(0)
    seeds = np.concatenate(
        [random.choice(np.flatnonzero(digits == digit), each, replace=False) for digit in range(10)]
    )
    return unit(pixels), digits, seeds


@pytest.mark.parametrize("each", [1, 5])
def test_it_beats_the_nearest_seed_and_logistic_regression(each):
    vectors, digits, seeds = seeded_digits(each)
    labels, _ = spread_labels(vectors, seeds, digits[seeds])
    nearest = digits[seeds][(vectors @ vectors[seeds].T).argmax(axis=1)]
    regressed = LogisticRegression(C=100).fit(vectors[seeds], digits[seeds]).predict(vectors)
    assert (labels == digits).sum() > max((nearest == digits).sum(), (regressed == digits).sum())


def test_confidence_tells_right_from_wrong():
    vectors, digits, seeds = seeded_digits(1)
    labels, confidences = spread_labels(vectors, seeds, digits[seeds])
    right = labels == digits
    assert right[confidences > 0.8].mean() > 0.9
    assert right[confidences < 0.4].mean() < 0.6


@pytest.mark.parametrize(("count", "size"), [(40, 15), (2, 3), (1, 1)])
def test_one_seed_labels_its_cluster(count, size):
    vectors, classes = clusters(count, size)
    seeds = np.arange(count) * size
    labels, confidences = spread_labels(vectors, seeds, 100 - classes[seeds])
    assert labels.tolist() == (100 - classes).tolist()
    assert confidences.min() > 0.5
    assert (confidences[seeds] == 1).all()


@pytest.mark.parametrize("seeded", [1, 2])
def test_a_cluster_with_no_seed_gets_no_confidence(seeded):
    vectors, classes = clusters(3, 40)
    _, confidences = spread_labels(vectors, np.arange(seeded) * 40, np.arange(seeded))
    assert confidences[classes < seeded].min() > 0.5
    assert confidences[classes >= seeded].max() == 0


def test_copies_seeded_two_ways_keep_their_own_classes():
    labels, confidences = spread_labels(np.ones((30, 4), np.float32), np.r_[3, 4], np.r_[7, 9])
    assert labels[3:5].tolist() == [7, 9]
    assert ((confidences >= 0) & (confidences <= 1)).all()


@pytest.mark.parametrize(
    ("seeds", "classes", "message"),
    [
        ([], [], "at least one seed"),
        ([0, 1], [0], "2 seeds and 1 classes"),
        ([0, 6], [0, 1], "seed 6 is not one of the 6 rows"),
        ([-1], [0], "seed -1 is not"),
        ([2, 1, 2], [0, 0, 1], "seed 2 has two classes"),
    ],
)
def test_bad_seeds_are_refused(seeds, classes, message):
    with pytest.raises(ValueError, match=message):
        spread_labels(clusters(2, 3)[0], np.array(seeds, np.intp), np.array(classes, np.intp))


def test_a_broken_vector_is_named():
    vectors, _ = clusters(2, 3)
    vectors[4, 0] = np.nan
    with pytest.raises(ValueError, match="vector 4 holds NaN"):
        spread_labels(vectors, np.r_[0], np.r_[0])
