"""Fixtures that read a file as the server does: under the user's name, from a path without one."""

import itertools
import shutil

import numpy as np
import pytest

from pathwood_runtime.imaging import disk_array, reading
from pathwood_runtime.imaging.formats import tiff_reader, tiff_writer


@pytest.fixture
def upload(tmp_path):
    numbers = itertools.count()

    def upload(image):
        stored = tmp_path / f"upload{next(numbers)}"
        if isinstance(image, np.ndarray):
            with stored.open("wb") as file:
                np.save(file, image)
            return "", stored
        return image.name, shutil.copy(image, stored)

    return upload


@pytest.fixture
def read(upload, tmp_path):
    def read(*images, max_pixels=2**31, **options):
        files = [upload(image) for image in images]
        return reading.read_image(files, tmp_path / "pixels.npy", max_pixels=max_pixels, **options)

    return read


@pytest.fixture
def read_labels(upload, tmp_path):
    def read_labels(image, axes, shape, max_pixels=2**31):
        target = tmp_path / "labels.npy"
        options = {"axes": axes, "shape": shape, "max_pixels": max_pixels}
        return reading.read_labels(upload(image), target, **options)[...]

    return read_labels


@pytest.fixture
def noise():
    random = np.random.default_rng(0)
    return lambda *shape, dtype=np.uint8: random.integers(0, 250, shape).astype(dtype)


@pytest.fixture(params=["whole", "in slabs"])
def slab_size(request, monkeypatch):
    """Also sends small images down the paths that large ones take."""
    if request.param == "in slabs":
        for module in (disk_array, tiff_reader, tiff_writer):
            monkeypatch.setattr(module, "SLAB_BYTES", 700)
        monkeypatch.setattr(tiff_writer, "_TILE", 16)
