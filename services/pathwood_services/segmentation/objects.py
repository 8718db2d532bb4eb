"""The objects in a mask: dropping small ones, parting those that touch, and measuring the rest.

Masks are (Z, Y, X), with Z == 1 for a flat image and 0 for no data. Regions are joined by faces.
Sizes and distances are physical, by a `spacing` of (z, y, x).

The distance transform and the watershed are compiled here because those of SciPy and scikit-image
keep several 64-bit copies of their input, and a single clump of cells can span a whole slide.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import hypot, prod
from typing import Any, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import ConvexHull

from pathwood_learning.arrays import Indices, Mask

Classes: TypeAlias = NDArray[np.uint8]
Numbers: TypeAlias = NDArray[np.int32]
Distances: TypeAlias = NDArray[np.float32]
Window: TypeAlias = tuple[slice, slice, slice]

SLAB_PIXELS = 1 << 21
# The pixel grid alone makes bumps on the ridge of a rod. A peak must rise further above its neck
# than these shares of the finest and of the coarsest pixel side.
FINE_BUMP = 1.25
COARSE_BUMP = 0.5
# A hull takes far more memory than its pixels, so larger boxes go without that test.
MAX_HULL_PIXELS = 1 << 23


@dataclass(frozen=True)
class Objects:
    """`numbers` is (Z, Y, X): 0 for none, else 1..n. `classes[k - 1]` is the class of object k."""

    numbers: Numbers
    classes: Classes


def remove_small(mask: Classes, min_size: float, spacing: Sequence[float]) -> Classes:
    """Give each pixel of a region below `min_size` the class of the nearest surviving pixel.

    A hole is a region like any other. If no region goes, or none would stay, `mask` itself is
    returned. It is never written to.
    """
    # Rounding must not remove a region of exactly the least size.
    min_pixels = min_size / _pixel_size(mask.shape, spacing) * (1 - 1e-9)
    if min_pixels <= 1:
        return mask
    kept = mask.copy()
    for value, box in _class_boxes(mask).items():
        _erase_small(kept[box], value, min_pixels)
    if np.count_nonzero(kept) in (0, np.count_nonzero(mask)):
        return mask
    _spread_nearest(kept, spacing)
    kept *= mask != 0
    return kept


def find_objects(
    mask: Classes, classes: Sequence[int], spacing: Sequence[float], split: float = 0
) -> Objects:
    """Number the connected regions of the given classes.

    With `split` > 0, regions are also cut at their necks, unless that would leave two touching
    pieces whose centroids are nearer than `split`. One piece keeps the number of its region, and
    the others are numbered after all regions.
    """
    numbers = np.zeros(mask.shape, np.int32)
    found: list[int] = []
    for value, box in _class_boxes(mask).items():
        if value in classes:
            found += [value] * _number_regions(mask[box] == value, numbers[box], len(found))
    if split > 0 and found:
        for number, box in enumerate(ndimage.find_objects(numbers), 1):
            extra = _split_region(numbers, number, box, spacing, split, len(found))
            found += [found[number - 1]] * extra
    return Objects(numbers, np.array(found, np.uint8))


def measure(
    objects: Objects, read: Callable[[Window], NDArray[Any]], spacing: Sequence[float]
) -> dict[str, NDArray[Any]]:
    """Tabulate the size, centroid and mean intensity of each object, as columns.

    `read` gives a window of the image as (z, y, x, C). Centroids are measured from the centre of
    the first pixel. Means leave out NaN and infinite values, and are NaN if that is all there is.
    """
    numbers, count = objects.numbers, len(objects.classes)
    pixels, centroids = _locate(numbers, count, spacing)
    flat = numbers.shape[0] == 1
    table: dict[str, NDArray[Any]] = {
        "object": np.arange(1, count + 1),
        "class": objects.classes,
        "pixels": pixels,
        "area" if flat else "volume": pixels * _pixel_size(numbers.shape, spacing),
    }
    for axis in range(1 if flat else 0, 3):
        table[f"centroid_{'zyx'[axis]}"] = centroids[:, axis]
    means = _mean_intensities(numbers, count, read)
    for channel, column in enumerate(means, 1):
        table["mean_intensity" if len(means) == 1 else f"mean_intensity_{channel}"] = column
    return table


def _pixel_size(shape: tuple[int, ...], spacing: Sequence[float]) -> float:
    return float(prod(spacing[1:] if shape[0] == 1 else spacing))


def _slabs(shape: tuple[int, ...]) -> Iterator[Window]:
    depth, height, width = shape
    rows = max(1, SLAB_PIXELS // width)
    planes = max(1, rows // height)
    for z in range(0, depth, planes):
        for y in range(0, height, rows):
            yield slice(z, min(z + planes, depth)), slice(y, min(y + rows, height)), slice(0, width)


def _class_boxes(mask: Classes) -> dict[int, tuple[slice, ...]]:
    return {value: box for value, box in enumerate(ndimage.find_objects(mask), 1) if box}


def _erase_small(mask: Classes, value: int, min_pixels: float) -> None:
    regions, count = ndimage.label(mask == value)
    pixels = np.zeros(count + 1, np.int64)
    # By slabs, because counting and indexing both widen their indices to 64 bits.
    for slab in _slabs(mask.shape):
        np.add.at(pixels, regions[slab].ravel(), 1)
    small = pixels < min_pixels
    small[0] = False
    for slab in _slabs(mask.shape):
        mask[slab][small[regions[slab]]] = 0


def _number_regions(inside: Mask, numbers: Numbers, last_number: int) -> int:
    regions, count = ndimage.label(inside)
    np.add(regions, last_number, out=numbers, where=inside)
    return int(count)


def _locate(
    numbers: Numbers, count: int, spacing: Sequence[float]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return the (count,) pixels and the (count, 3) physical centroids of the numbered objects."""
    pixels = np.zeros(count, np.int64)
    sums = np.zeros((count, 3))
    for slab in _slabs(numbers.shape):
        places = np.nonzero(numbers[slab])
        owners = numbers[slab][places].astype(np.intp) - 1
        pixels += np.bincount(owners, minlength=count)
        for axis, place in enumerate(places):
            sums[:, axis] += np.bincount(owners, place + slab[axis].start, count)
    return pixels, sums / pixels[:, None] * np.asarray(spacing)


def _mean_intensities(
    numbers: Numbers, count: int, read: Callable[[Window], NDArray[Any]]
) -> NDArray[np.float64]:
    # Slabs without objects are not read, but even an empty table needs its columns.
    channels = read((slice(0, 1), slice(0, 1), slice(0, 1))).shape[-1]
    sums, samples = np.zeros((2, channels, count))
    for slab in _slabs(numbers.shape):
        inside = numbers[slab] > 0
        if not inside.any():
            continue
        owners = numbers[slab][inside].astype(np.intp) - 1
        image = read(slab)
        for channel in range(channels):
            values = image[..., channel][inside]
            finite = np.isfinite(values)
            sums[channel] += np.bincount(owners, np.where(finite, values, 0), count)
            samples[channel] += np.bincount(owners, finite, count)
    means = np.full(sums.shape, np.nan)
    np.divide(sums, samples, out=means, where=samples > 0)
    return means


def _split_region(
    numbers: Numbers,
    number: int,
    box: tuple[slice, ...],
    spacing: Sequence[float],
    split: float,
    last_number: int,
) -> int:
    """Cut one region in place, and return how many new numbers that took."""
    if hypot(*((s.stop - s.start) * step for s, step in zip(box, spacing, strict=True))) <= split:
        return 0
    window = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
    view = numbers[window]
    outside = np.not_equal(view, number, order="C").view(np.uint8)
    if not outside.any():
        return 0
    depths = _spread_nearest(outside, spacing)
    del outside
    _close_borders(depths, window, numbers.shape, spacing)
    sides = [step for step, length in zip(spacing, numbers.shape, strict=True) if length > 1]
    prominence = max(FINE_BUMP * min(sides), COARSE_BUMP * max(sides))
    pieces, count = _watershed(depths, spacing, prominence)
    del depths
    if count == 1:
        return 0
    # Long pixels make steps in a slanted rod that are as deep as real necks.
    stepped = max(sides) > min(sides) and view.size <= MAX_HULL_PIXELS
    if stepped and _is_convex(numbers[box] == number):
        return 0
    groups = _group_near_pieces(pieces, count, spacing, split)
    renumbered = np.append(0, np.where(groups == 0, number, last_number + groups))
    for slab in _slabs(view.shape):
        np.copyto(view[slab], renumbered[pieces[slab]], where=pieces[slab] > 0)
    return int(groups.max())


def _close_borders(
    depths: Distances, window: tuple[slice, ...], shape: tuple[int, ...], spacing: Sequence[float]
) -> None:
    """Count the image's border as background, or a rod would have a peak wherever it leaves.

    An axis too short to hold the object stays open: closing a thin stack would level every peak.
    """
    deepest = depths.max()
    for axis, (side, length, step) in enumerate(zip(window, shape, spacing, strict=True)):
        at_border = side.start == 0 or side.stop > length
        if at_border and (length - 1) * step >= 2 * deepest:
            places = np.arange(length)[side]
            to_border = (np.minimum(places + 1, length - places) * step).astype(np.float32)
            along = np.moveaxis(depths, axis, -1)
            np.minimum(along, to_border, out=along)


def _is_convex(region: Mask) -> bool:
    """Tell whether the hull of a tightly cropped region holds no pixel that borders on it."""
    region = region.squeeze()
    if region.ndim < 2:
        return True
    rim = np.argwhere(region & ~ndimage.binary_erosion(region))
    intruders = np.argwhere(ndimage.binary_dilation(region) & ~region)
    for facet in ConvexHull(rim).equations:
        intruders = intruders[intruders @ facet[:-1] + facet[-1] < 1e-9]
        if not len(intruders):
            return True
    return False


def _group_near_pieces(
    pieces: Numbers, count: int, spacing: Sequence[float], split: float
) -> Indices:
    """Join touching pieces nearer than `split`, nearest first. Return each one's group, from 0."""
    pixels, centroids = _locate(pieces, count, spacing)
    pairs = _touching_pairs(pieces) - 1
    groups = np.arange(count)
    while True:
        gaps = np.linalg.norm(centroids[pairs[:, 0]] - centroids[pairs[:, 1]], axis=1)
        near = np.flatnonzero((gaps < split) & (pairs[:, 0] != pairs[:, 1]))
        if not len(near):
            return np.unique(groups, return_inverse=True)[1]
        joined = np.arange(count)
        # Joining moves a centroid, so its other gaps wait to be measured again.
        moved: set[int] = set()
        for first, second in pairs[near[np.argsort(gaps[near], kind="stable")]].tolist():
            if moved.isdisjoint((first, second)):
                moved.update((first, second))
                joined[second] = first
                pixels[first] += pixels[second]
                share = pixels[second] / pixels[first]
                centroids[first] += share * (centroids[second] - centroids[first])
        groups, pairs = joined[groups], joined[pairs]


def _touching_pairs(pieces: Numbers) -> Indices:
    pairs = []
    for axis in range(3):
        along = np.moveaxis(pieces, axis, 0)
        before, after = along[:-1], along[1:]
        touching = (before != after) & (before > 0) & (after > 0)
        pairs.append(np.column_stack([before[touching], after[touching]]))
    return np.unique(np.concatenate(pairs), axis=0).astype(np.intp)


def _spread_nearest(values: Classes, spacing: Sequence[float]) -> Distances:
    """Fill the zeros of C-ordered `values` with the nearest other value; return how far it was."""
    squares = np.where(values, np.float32(0), np.float32(np.inf))
    for axis, length in enumerate(values.shape):
        if length > 1:
            lines = (prod(values.shape[:axis]), length, -1)
            _sweep(squares.reshape(lines), values.reshape(lines), float(spacing[axis]) ** 2)
    np.sqrt(squares, out=squares)
    return squares


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _sweep(squares: Distances, values: Classes, step_squared: float) -> None:
    """Take the lower envelope of parabolas along axis 1 (Felzenszwalb and Huttenlocher, 2012)."""
    length = squares.shape[1]
    sites, carried = np.empty(length, np.int64), np.empty(length, np.uint8)
    heights, starts = np.empty(length), np.empty(length)
    for i in range(squares.shape[0]):
        for k in range(squares.shape[2]):
            top = -1
            for j in range(length):
                height = squares[i, j, k] / step_squared
                if height == np.inf:
                    continue
                start = -np.inf
                while top >= 0:
                    site = sites[top]
                    start = ((height - heights[top]) / (j - site) + j + site) / 2
                    if start > starts[top]:
                        break
                    top -= 1
                top += 1
                sites[top], heights[top], starts[top] = j, height, start
                carried[top] = values[i, j, k]
            if top < 0:
                continue
            for j in range(length - 1, -1, -1):
                while starts[top] > j:
                    top -= 1
                squares[i, j, k] = (heights[top] + (j - sites[top]) ** 2) * step_squared
                values[i, j, k] = carried[top]


def _watershed(
    depths: Distances, spacing: Sequence[float], prominence: float
) -> tuple[Numbers, int]:
    """Number the basins of the peaks that rise more than `prominence` above their necks."""
    keys = _pack_depths(depths.ravel().view(np.uint32))
    keys.sort()
    steps = np.array(spacing, np.float64)
    pieces, count = _flood(depths.ravel(), keys[::-1], depths.shape, steps, float(prominence))
    return pieces.reshape(depths.shape), count


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _pack_depths(bits: NDArray[np.uint32]) -> NDArray[np.int64]:
    """Put each depth above its pixel's index. Positive floats sort as their bits do."""
    keys = np.empty(np.count_nonzero(bits), np.int64)
    filled = 0
    for pixel in range(len(bits)):
        if bits[pixel]:
            keys[filled] = np.int64(bits[pixel]) << 32 | pixel
            filled += 1
    return keys


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _flood(
    depths: Distances,
    keys: NDArray[np.int64],
    shape: tuple[int, int, int],
    steps: NDArray[np.float64],
    prominence: float,
) -> tuple[Numbers, int]:
    """Grow a tree from each peak, deepest pixels first. Parents always precede their children."""
    parents = np.full(len(depths), -1, np.int32)
    strides = (shape[1] * shape[2], shape[2], 1)
    flooded = np.empty(6, np.int64)
    for key in keys:
        pixel = key & 0xFFFFFFFF
        neighbours, uphill, steepest = 0, pixel, 0.0
        for face in range(6):
            axis, direction = face // 2, face % 2 * 2 - 1
            other = pixel + direction * strides[axis]
            place = pixel // strides[axis] % shape[axis] + direction
            if 0 <= place < shape[axis] and parents[other] >= 0:
                flooded[neighbours] = other
                neighbours += 1
                slope = (depths[other] - depths[pixel]) / steps[axis]
                if slope >= steepest:
                    uphill, steepest = other, slope
        parents[pixel] = uphill
        for index in range(neighbours):
            low, high = _peak(parents, pixel), _peak(parents, flooded[index])
            if (depths[low], low) > (depths[high], high):
                low, high = high, low
            if depths[low] - depths[pixel] <= prominence:
                parents[low] = high
    count = 0
    for key in keys:
        pixel = key & 0xFFFFFFFF
        if parents[pixel] == pixel:
            count += 1
            parents[pixel] = count
        else:
            parents[pixel] = parents[parents[pixel]]
    return np.maximum(parents, np.int32(0), parents), count


@njit(inline="always")  # type: ignore[untyped-decorator]
def _peak(parents: Numbers, pixel: int) -> int:
    while parents[pixel] != pixel:
        parents[pixel] = parents[parents[pixel]]
        pixel = parents[pixel]
    return pixel
