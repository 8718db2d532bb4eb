import numpy as np

from pathwood_learning.kernel import kernel


def test_the_series_is_the_exponential_over_all_cosines():
    cosines = np.linspace(-1.01, 1.01, 2000).reshape(40, 50)
    np.testing.assert_allclose(kernel(cosines), np.exp(1.5 * (cosines - 1)), rtol=3e-6)
