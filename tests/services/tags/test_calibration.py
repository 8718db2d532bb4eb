import numpy as np
from scipy.special import logsumexp

from pathwood_services.tags.calibration import LONGEST_LIST, Calibration, least_confidences
from pathwood_services.tags.experts import TagLists
from tests.services.tags.planted import lists


def test_log_odds_follow_their_formula_in_each_situation():
    random = np.random.default_rng(0)
    weights, slopes, intercepts, signals = (
        random.random(shape, np.float32) for shape in ((4, 7), (4, 3), (4, 13), (7, 4, 40))
    )
    known = [], [3, 4], [], list(range(20))
    calibration = Calibration(weights, slopes, intercepts, None, None)
    odds = calibration.log_odds(signals, TagLists.of(lists(*known)), np.arange(4) > 1)
    for row, tags in enumerate(known):
        scores = weights[row] @ signals[:, row]
        scores[tags] = -np.inf
        shares = scores - logsumexp(scores)
        features = shares, np.exp(shares / 2), np.full(40, logsumexp(scores))
        expected = slopes[row] @ features + intercepts[row, min(len(tags), LONGEST_LIST)]
        assert np.allclose(odds[row], expected, atol=1e-4)


def test_thresholds_are_the_least_that_reach_each_precision():
    random = np.random.default_rng(0)
    confidences = random.integers(1, 30, 500).astype(np.float32) / 32
    right, counts = random.random(500) < confidences**2, random.integers(1, 5, 500)
    precisions = {
        level: np.average(right[confidences >= level], weights=counts[confidences >= level])
        for level in np.unique(confidences)
    }
    expected = [
        min((level for level in precisions if precisions[level] >= step / 1000), default=2)
        for step in range(1001)
    ]
    assert least_confidences(confidences, right, counts).tolist() == expected
    assert expected[-1] == 2
