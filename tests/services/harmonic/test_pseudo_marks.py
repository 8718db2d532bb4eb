import numpy as np
import pytest

from pathwood_services.harmonic.pseudo_marks import family_agreement


@pytest.mark.parametrize(
    ("degrees", "expected"),
    [
        ([0, 5, 10, 80, 90], 1),
        ([0, 5, 90, 10, 180], 3 / 5),
        ([0, 0, 0, 0, 0], 1 / 5),
    ],
    ids=["sorted", "one pair swapped", "all alike"],
)
def test_agreement_counts_the_marks_on_their_own_side(degrees, expected):
    angles = np.radians(degrees)
    marks = np.c_[np.cos(angles), np.sin(angles)].astype(np.float32)
    assert family_agreement(marks, np.float32([1, 1, 1, -1, -1])) == pytest.approx(expected)
