import itertools
import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

from pathwood_services.segmentation.filters.derivatives import eigenvalue_codes, intensity_codes
from pathwood_services.segmentation.filters.pyramid import Level, Scale, blur, gaussian
from pathwood_services.segmentation.filters.texture import texture_features, texture_names
from pathwood_services.segmentation.windows import Window


def signed_code(values):
    return 127 + 127 * values / (np.abs(values) + 0.05)


def length_code(squares):
    lengths = np.sqrt(squares.clip(0))
    return 254 * lengths / (lengths + 0.05) - 0.5


@pytest.mark.parametrize(
    ("shape", "sigmas"),
    [((1, 70, 90), (0, 2, 2)), ((9, 30, 41), (0.7, 1, 3)), ((2, 1, 5), (4, 4, 9))],
)
def test_blurring_matches_scipy(shape, sigmas):
    values = np.random.default_rng(0).random(shape, np.float32)
    expected = ndimage.gaussian_filter(values, sigmas, truncate=3)
    np.testing.assert_allclose(blur(values, list(map(gaussian, sigmas))), expected, atol=1e-5)


def test_a_wide_blur_of_a_small_volume_takes_little_memory():
    values, kernels = np.ones((8, 8, 8), np.float32), [gaussian(50)] * 3
    blur(values[:1, :1], [gaussian(1)] * 3)
    tracemalloc.start()
    blur(values, kernels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("size", [2, 3])
def test_eigenvalues_match_numpy(size, squared):
    random = np.random.default_rng(0)
    halves = random.normal(size=(2000, size, size)) * 10 ** random.uniform(-3, 0, (2000, 1, 1))
    halves[:3] = np.zeros((size, size)), np.eye(size) / 10, np.ones((size, size)) / 10
    matrices = halves @ halves.mT if squared else halves + halves.mT
    places = [*zip(range(size), range(size), strict=True), *itertools.combinations(range(size), 2)]
    entries = np.float32([matrices[:, row, column] for row, column in places])
    expected = (length_code if squared else signed_code)(np.linalg.eigvalsh(matrices).T[::-1])
    errors = np.abs(eigenvalue_codes(entries, squared) - expected)
    # The root of a value near 0 magnifies the closed form's error.
    assert np.percentile(errors, 90 if squared else 100) < 1


def test_intensity_codes_keep_their_order_and_never_mean_missing():
    codes = intensity_codes(np.linspace(-100, 100, 100_001, dtype=np.float32)).astype(int)
    assert set(np.diff(codes)) == {0, 1}
    assert codes.max() == 254


@pytest.mark.parametrize(
    ("shape", "sigma"), [((1, 128, 128), 2), ((1, 256, 256), 8), ((48, 48, 48), 2)]
)
def test_features_match_scipys_derivatives(shape, sigma):
    axes = [axis for axis, length in enumerate(shape) if length > 1]

    def smooth(values, width, *along):
        orders = [along.count(axis) for axis in axes]
        return ndimage.gaussian_filter(values, width, orders, axes=axes) * width ** len(along)

    def eigenvalues(entry):
        matrices = np.array([[entry(one, other) for one in axes] for other in axes])
        return np.linalg.eigvalsh(matrices.T).T[::-1]

    image = smooth(np.random.default_rng(0).random(shape), sigma)
    image = np.float32((image - image.min()) / np.ptp(image))
    slopes = {axis: smooth(image, sigma, axis) for axis in axes}
    tensor = eigenvalues(lambda one, other: smooth(slopes[one] * slopes[other], 3**0.5 * sigma))
    expected = [
        16 + 200 * smooth(image, sigma),
        length_code(sum(slope**2 for slope in slopes.values())),
        *signed_code(eigenvalues(lambda *along: smooth(image, sigma, *along))),
        *length_code(tensor),
    ]
    whole, widths = Window.of(shape), [sigma / 2, sigma, 2 * sigma]
    scales = [Scale(tuple(width * (length > 1) for length in shape), shape) for width in widths]
    features = texture_features(lambda steps, _: Level(image, whole).shrunk(steps), scales, whole)
    named = zip(texture_names(widths, len(axes)), features, strict=True)
    found = [codes for name, codes in named if name.endswith(f" at {sigma}")]
    inner = tuple(slice(length // 4, length - length // 4) for length in shape)
    for codes, exact in zip(found, expected, strict=True):
        assert np.abs(codes - exact)[inner].mean() < 0.06 * exact[inner].mean()
        assert np.corrcoef(codes[inner].ravel(), exact[inner].ravel())[0, 1] > 0.98
