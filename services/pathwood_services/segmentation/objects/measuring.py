"""The size, place and intensity of each object."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathwood_services.segmentation.objects.masks import (
    Numbers,
    Objects,
    Window,
    pixel_size,
    slabs,
)


def measure(
    objects: Objects, read: Callable[[Window], NDArray[Any]], spacing: Sequence[float]
) -> dict[str, NDArray[Any]]:
    """Tabulate the size, centroid and mean intensity of each object, as columns.

    `read` gives a window of the image as (z, y, x, C). Centroids are measured from the centre of
    the first pixel. Means leave out NaN and infinite values, and are NaN if that is all there is.
    """
    numbers, count = objects.numbers, len(objects.classes)
    pixels, centroids = locate(numbers, count, spacing)
    flat = numbers.shape[0] == 1
    table: dict[str, NDArray[Any]] = {
        "object": np.arange(1, count + 1),
        "class": objects.classes,
        "pixels": pixels,
        "area" if flat else "volume": pixels * pixel_size(numbers.shape, spacing),
    }
    for axis in range(1 if flat else 0, 3):
        table[f"centroid_{'zyx'[axis]}"] = centroids[:, axis]
    means = _mean_intensities(numbers, count, read)
    for channel, column in enumerate(means, 1):
        table["mean_intensity" if len(means) == 1 else f"mean_intensity_{channel}"] = column
    return table


def locate(
    numbers: Numbers, count: int, spacing: Sequence[float]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return the (count,) pixels and the (count, 3) physical centroids of the numbered objects."""
    pixels = np.zeros(count, np.int64)
    sums = np.zeros((count, 3))
    for slab in slabs(numbers.shape):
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
    for slab in slabs(numbers.shape):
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
