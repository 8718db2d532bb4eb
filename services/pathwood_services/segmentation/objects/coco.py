"""Objects as COCO annotations, each encoded from its bounding box and not from the whole plane."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as rle
from scipy import ndimage

from pathwood_learning.arrays import Indices, Mask


class Dataset:
    """A COCO file, gathered plane by plane."""

    def __init__(self, categories: Sequence[int], names: Mapping[int, str]) -> None:
        self._categories = [
            {"id": label, "name": names.get(label, f"class {label}")} for label in categories
        ]
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    def add(
        self, numbers: NDArray[np.int32], classes: NDArray[np.integer], **about: object
    ) -> None:
        (height, width), image_id = numbers.shape, len(self._images) + 1
        self._images.append({"id": image_id, "width": width, "height": height, **about})
        self._annotations += annotations(numbers, classes, image_id, len(self._annotations) + 1)

    def as_json(self) -> dict[str, Any]:
        return {
            "info": {},
            "images": self._images,
            "categories": self._categories,
            "annotations": self._annotations,
        }


def annotations(
    numbers_2d: NDArray[np.int32],
    classes: Sequence[int] | NDArray[np.integer],
    image_id: int,
    first_id: int,
) -> list[dict[str, Any]]:
    """Describe each object in a (Y, X) plane, ready for JSON, with ids counting from `first_id`.

    `classes[k - 1]` is the class of object k. Objects absent from this plane take no id.
    Areas and boxes are in pixels, as COCO has them.
    """
    height, width = numbers_2d.shape
    found: list[dict[str, Any]] = []
    for number, box in enumerate(ndimage.find_objects(numbers_2d), 1):
        if box is None:
            continue
        top, left = box[0].start, box[1].start
        inside = numbers_2d[box] == number
        runs = _run_lengths(inside, top, left, height, width)
        encoded = rle.frPyObjects({"size": [height, width], "counts": runs.tolist()}, height, width)
        found.append(
            {
                "id": first_id + len(found),
                "image_id": image_id,
                "category_id": int(classes[number - 1]),
                "segmentation": {"size": [height, width], "counts": encoded["counts"].decode()},
                "area": int(runs[1::2].sum()),
                "bbox": [left, top, inside.shape[1], inside.shape[0]],
                "iscrowd": 0,
            }
        )
    return found


def _run_lengths(inside: Mask, top: int, left: int, height: int, width: int) -> Indices:
    """Alternate runs outside and inside the object, down the columns of the whole plane."""
    columns, rows = np.nonzero(np.diff(inside.T, prepend=False, append=False))
    edges = (columns + left) * height + rows + top
    # A run that reaches the bottom continues at the top of the next column.
    wraps = np.flatnonzero(edges[1:] == edges[:-1])
    edges = np.delete(edges, np.concatenate([wraps, wraps + 1]))
    return np.diff(edges[edges < height * width], prepend=0, append=height * width)
