import numpy as np
import pytest
from sklearn.datasets import load_digits, make_moons
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from pathwood_services.opf.estimator import OPFClassifier


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_scikit_learn_accepts_it(distance):
    check_estimator(OPFClassifier(distance=distance))


def test_it_reads_digits():
    assert cross_val_score(OPFClassifier(), *load_digits(return_X_y=True), cv=3).mean() > 0.94


def test_one_label_for_each_moon_is_enough_when_semi_supervised():
    points, moons = make_moons(300, noise=0.04, random_state=0)
    names = np.array(["upper", "lower"], object)[moons]
    given = np.full(len(points), -1, object)
    for first in np.unique(moons, return_index=True)[1]:
        given[first] = names[first]
    classifier = OPFClassifier(semi_supervised=True).fit(points, given)
    assert classifier.classes_.tolist() == ["lower", "upper"]
    assert classifier.transduction_.tolist() == names.tolist()


def test_confidence_falls_towards_the_border():
    classifier = OPFClassifier().fit([[0], [10]], [-1, 1])
    assert classifier.predict([[4], [6]]).tolist() == [-1, 1]
    assert classifier.predict_confidence([[0], [2], [5]]) == pytest.approx([1, 0.75, 0])


@pytest.mark.parametrize("option", ["distance", "plan"])
def test_an_unknown_option_is_refused_when_fitting(option):
    with pytest.raises(ValueError, match="'manhattan' is not a valid"):
        OPFClassifier(**{option: "manhattan"}).fit([[0], [1]], [0, 1])
