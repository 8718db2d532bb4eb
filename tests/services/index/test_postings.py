import numpy as np
import pytest

from pathwood_services.index.columns.postings import Postings


@pytest.mark.parametrize("most_values", [1, 3])
@pytest.mark.parametrize("length", [40, 254, 255, 256, 5000])
def test_ranges_agree_with_a_comparison_of_every_value(length, most_values):
    random = np.random.default_rng(length)
    rows = np.repeat(np.arange(length), random.integers(1, most_values + 1, length))
    if length % 2 == 0:
        rows = rows[random.random(len(rows)) < 0.8]
    values = random.integers(length // 2, size=len(rows)).astype(float)
    postings = Postings(rows.astype(np.int32), values)
    for sorted_length in (length // 2, length):
        postings.sort(sorted_length)
        bounds = [(-np.inf, np.inf), (3, 2), *np.sort(random.choice(values, (30, 2)))]
        # A snapshot may be older or newer than the sort.
        for seen in (length // 3, length):
            for low, high in bounds:
                within = rows[(low <= values) & (values <= high) & (rows < seen)]
                found = postings.between(low, high, seen)
                assert found.rows.tolist() == np.unique(within).tolist()
