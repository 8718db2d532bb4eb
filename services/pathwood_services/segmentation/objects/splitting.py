"""Parting objects that touch, at their necks."""

from collections.abc import Sequence
from math import hypot

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from pathwood_learning.arrays import Indices, Mask
from pathwood_services.segmentation.objects.distances import spread_nearest
from pathwood_services.segmentation.objects.masks import Distances, Numbers, slabs
from pathwood_services.segmentation.objects.measuring import locate
from pathwood_services.segmentation.objects.watershed import watershed

# The pixel grid alone makes bumps on the ridge of a rod. A peak must rise further above its neck
# than these shares of the finest and of the coarsest pixel side.
FINE_BUMP = 1.25
COARSE_BUMP = 0.5
# A hull takes far more memory than its pixels, so larger boxes go without that test.
MAX_HULL_PIXELS = 1 << 23


def split_region(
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
    depths = spread_nearest(outside, spacing)
    del outside
    _close_borders(depths, window, numbers.shape, spacing)
    sides = [step for step, length in zip(spacing, numbers.shape, strict=True) if length > 1]
    prominence = max(FINE_BUMP * min(sides), COARSE_BUMP * max(sides))
    pieces, count = watershed(depths, spacing, prominence)
    del depths
    if count == 1:
        return 0
    # Long pixels make steps in a slanted rod that are as deep as real necks.
    stepped = max(sides) > min(sides) and view.size <= MAX_HULL_PIXELS
    if stepped and _is_convex(numbers[box] == number):
        return 0
    groups = _group_near_pieces(pieces, count, spacing, split)
    renumbered = np.append(0, np.where(groups == 0, number, last_number + groups))
    for slab in slabs(view.shape):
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
    pixels, centroids = locate(pieces, count, spacing)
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
