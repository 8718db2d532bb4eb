"""Numbering the objects of a mask."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from pathwood_learning.arrays import Mask
from pathwood_services.segmentation.objects.masks import Classes, Numbers, Objects, class_boxes
from pathwood_services.segmentation.objects.splitting import split_region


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
    for value, box in class_boxes(mask).items():
        if value in classes:
            found += [value] * _number_regions(mask[box] == value, numbers[box], len(found))
    if split > 0 and found:
        for number, box in enumerate(ndimage.find_objects(numbers), 1):
            extra = split_region(numbers, number, box, spacing, split, len(found))
            found += [found[number - 1]] * extra
    return Objects(numbers, np.array(found, np.uint8))


def _number_regions(inside: Mask, numbers: Numbers, last_number: int) -> int:
    regions, count = ndimage.label(inside)
    np.add(regions, last_number, out=numbers, where=inside)
    return int(count)
