import json

import numpy as np
import pytest
from pycocotools import mask as rle

from pathwood_services.segmentation.objects.coco import annotations


@pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (3, 8), (23, 17)])
@pytest.mark.parametrize("numbers", [[1], [0, 1, 1, 1], [0, 2, 5], range(200)])
def test_annotations_equal_those_of_whole_planes(shape, numbers):
    plane = np.random.default_rng(0).choice(numbers, shape).astype(np.int32)
    classes = np.arange(255, 55, -1, dtype=np.uint8)

    found = json.loads(json.dumps(annotations(plane, classes, image_id=4, first_id=10)))

    for index, (number, annotation) in enumerate(
        zip(np.unique(plane[plane > 0]), found, strict=True)
    ):
        whole = rle.encode(np.asfortranarray(plane == number, np.uint8))
        np.testing.assert_array_equal(rle.decode(annotation["segmentation"]), plane == number)
        assert annotation == {
            "id": 10 + index,
            "image_id": 4,
            "category_id": classes[number - 1],
            "segmentation": {"size": list(shape), "counts": whole["counts"].decode()},
            "area": rle.area(whole),
            "bbox": rle.toBbox(whole).tolist(),
            "iscrowd": 0,
        }


def test_an_empty_plane_has_no_annotations():
    assert annotations(np.zeros((4, 5), np.int32), [], image_id=1, first_id=1) == []
