import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from skimage.measure import label, regionprops

from pathwood_services.segmentation.objects import masks
from pathwood_services.segmentation.objects.cleaning import remove_small
from pathwood_services.segmentation.objects.finding import find_objects
from pathwood_services.segmentation.objects.measuring import measure

UNIT = (1.0, 1.0, 1.0)
NOISY_GRIDS = [((1, 40, 50), (9.0, 0.5, 0.8)), ((9, 14, 16), (2.5, 0.5, 0.8))]
GRIDS = [
    ((1, 64, 64), UNIT),
    ((1, 32, 64), (7.0, 2.0, 1.0)),
    ((64, 64, 64), UNIT),
    ((22, 64, 64), (3.0, 1.0, 1.0)),
]


@pytest.fixture
def small_slabs(monkeypatch):
    monkeypatch.setattr(masks, "SLAB_PIXELS", 120)


def patches(shape):
    noise = np.random.default_rng(0).random((4, *shape))
    winners = ndimage.gaussian_filter(noise, (0, 1, 1, 1)).argmax(axis=0)
    return np.array([0, 1, 2, 255], np.uint8)[winners]


def places(shape, spacing=UNIT):
    return np.moveaxis(np.indices(shape), 0, -1) * spacing


def balls(points, centres, radius):
    inside = [np.linalg.norm(points - centre, axis=-1) < radius for centre in centres]
    return np.any(inside, axis=0).astype(np.uint8)


def poses(shape, spacing, count=8):
    """The grid's points, turned at random about a place near its middle."""
    rng = np.random.default_rng(1)
    flat = shape[0] == 1
    for _ in range(count):
        turn = Rotation.from_rotvec(rng.uniform(-3, 3, 3) * (1, not flat, not flat))
        middle = rng.uniform(30, 34, 3) * (not flat, 1, 1)
        yield (places(shape, spacing) - middle) @ turn.as_matrix()


def count_split(mask, spacing=UNIT, split=4.0):
    return len(find_objects(mask.astype(np.uint8), [1], spacing, split).classes)


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize(("shape", "spacing"), NOISY_GRIDS)
def test_small_regions_take_the_nearest_surviving_class(shape, spacing):
    mask = patches(shape)
    regions = label(mask, connectivity=1)
    pixel_size = np.prod(spacing[1:] if shape[0] == 1 else spacing)
    small = (np.bincount(regions.ravel())[regions] < 20) & (mask > 0)
    survives = ~small & (mask > 0)

    cleaned = remove_small(mask, 20 * pixel_size, spacing)

    assert small.any()
    np.testing.assert_array_equal(mask, patches(shape))
    np.testing.assert_array_equal(cleaned[~small], mask[~small])
    gaps = cdist(np.argwhere(small) * spacing, np.argwhere(survives) * spacing)
    to_own_class = np.where(cleaned[small][:, None] == mask[survives], gaps, np.inf)
    np.testing.assert_allclose(to_own_class.min(axis=1), gaps.min(axis=1), rtol=1e-5)


@pytest.mark.parametrize("min_size", [0, 1e9])
def test_mask_is_unchanged_if_all_or_nothing_survives(min_size):
    mask = patches((1, 20, 20))
    np.testing.assert_array_equal(remove_small(mask, min_size, UNIT), mask)


@pytest.mark.parametrize(("shape", "spacing"), NOISY_GRIDS)
def test_objects_are_the_face_connected_regions_of_the_chosen_classes(shape, spacing):
    mask = patches(shape)
    expected = label(np.where(mask == 2, 0, mask), connectivity=1)

    found = find_objects(mask, [255, 1, 1, 7], spacing)

    assert found.numbers.dtype == np.int32
    assert len(found.classes) == expected.max()
    np.testing.assert_array_equal(label(found.numbers, connectivity=3), expected)
    np.testing.assert_array_equal(np.append(0, found.classes)[found.numbers], mask * (mask != 2))


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_overlapping_balls_part_at_their_neck(shape, spacing):
    for points in poses(shape, spacing):
        mask = balls(points, [(0, 0, -8), (0, 0, 8)], 10)
        numbers = find_objects(mask, [1], spacing, split=12).numbers
        sides = [set(numbers[(mask > 0) & (sign * points[..., 2] > 4)]) for sign in (1, -1)]
        assert sides in ([{1}, {2}], [{2}, {1}])
        assert count_split(mask, spacing, split=20) == 1


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_convex_shapes_stay_whole_even_across_the_border(shape, spacing):
    for points in poses(shape, spacing):
        assert count_split(balls(points, [(0, 0, 0)], 15), spacing) == 1
        assert count_split(np.linalg.norm(points / (6, 9, 28), axis=-1) < 1, spacing) == 1
        assert count_split(np.hypot(points[..., 0], points[..., 1]) < 7, spacing) == 1


def test_a_ring_and_a_full_image_stay_whole():
    radii = np.linalg.norm(places((1, 64, 64)) - (0, 31.3, 32), axis=-1)
    assert count_split((radii > 16) & (radii < 26)) == 1
    assert count_split(np.ones((3, 20, 20))) == 1


def test_discs_part_on_the_border_and_in_a_thin_stack():
    assert count_split(balls(places((1, 40, 60)), [(0, 0, 20), (0, 0, 37)], 10)) == 2
    assert count_split(balls(places((3, 40, 60)), [(1, 20, 20), (1, 20, 36)], 10)) == 2


def test_the_unit_of_length_does_not_matter():
    mask = balls(places((1, 40, 60)), [(0, 20, 20), (0, 20, 36)], 10)
    assert count_split(mask, (1.0, 1e-9, 1e-9), split=8e-9) == 2


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize("order", ["C", "F"])
def test_pieces_of_a_clump_are_connected_and_no_nearer_than_split(order):
    centres = np.random.default_rng(2).uniform(0, 120, (70, 3)) * (0, 1, 1)
    mask = np.asarray(balls(places((1, 120, 120)), centres, 7) * 3, order=order)

    found = find_objects(mask, [3], UNIT, split=14)

    plane = found.numbers[0]
    np.testing.assert_array_equal(np.append(0, found.classes)[found.numbers], mask)
    assert label(plane, connectivity=1).max() == len(found.classes) > ndimage.label(mask)[1]
    centroids = {region.label: np.array(region.centroid) for region in regionprops(plane)}
    for number, centroid in centroids.items():
        for other in set(plane[ndimage.binary_dilation(plane == number)]) - {0, number}:
            assert np.linalg.norm(centroid - centroids[other]) >= 14


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize(("shape", "spacing"), NOISY_GRIDS)
def test_measurements_match_regionprops(shape, spacing):
    found = find_objects(patches(shape), [1, 255], spacing)
    image = np.random.default_rng(3).integers(0, 65536, (*shape, 2), np.uint16)

    def read(window):
        assert image[window][..., 0].size <= masks.SLAB_PIXELS
        return image[window]

    table = measure(found, read, spacing)

    flat = shape[0] == 1
    regions = regionprops(found.numbers, image, spacing=(1, *spacing[1:]) if flat else spacing)
    expected = {
        "object": [region.label for region in regions],
        "class": found.classes,
        "pixels": [region.num_pixels for region in regions],
        "area" if flat else "volume": [region.area for region in regions],
    }
    for axis in range(flat, 3):
        expected[f"centroid_{'zyx'[axis]}"] = [region.centroid[axis] for region in regions]
    for channel in range(2):
        expected[f"mean_intensity_{channel + 1}"] = [r.intensity_mean[channel] for r in regions]
    assert list(table) == list(expected)
    for name, column in expected.items():
        np.testing.assert_allclose(table[name], column, err_msg=name)


@pytest.mark.filterwarnings("error")
def test_means_leave_out_values_that_are_not_finite():
    mask = np.array([[[1, 1, 1, 1, 0, 1]]], np.uint8)
    image = np.array([2, np.nan, -np.inf, 4, 9, np.inf], np.float32).reshape(1, 1, 6, 1)
    table = measure(find_objects(mask, [1], UNIT), image.__getitem__, UNIT)
    np.testing.assert_array_equal(table["mean_intensity"], [3, np.nan])


def test_a_table_of_no_objects_keeps_its_columns():
    found = find_objects(np.zeros((2, 4, 4), np.uint8), [1], UNIT, split=2)
    table = measure(found, np.zeros((2, 4, 4, 3)).__getitem__, UNIT)
    assert {"volume", "centroid_z", "mean_intensity_3"} <= set(table)
    assert all(len(column) == 0 for column in table.values())
