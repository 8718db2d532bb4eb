"""Bright squares on a dark field: so easy that a mask is exact, and a test can be about files."""

import numpy as np
from PIL import Image
from pydicom import Dataset, uid

SHAPE = (40, 56)
LARGE, SMALL = np.s_[..., 6:18, 8:24], np.s_[..., 26:32, 38:44]
_DARK, _BRIGHT = 40, 200


def truth(*leading):
    """Class 2 in a rectangle of 12 × 16 and a square of 6 × 6, on every plane. Else class 1."""
    labels = np.ones((*leading, *SHAPE), np.uint8)
    labels[LARGE] = labels[SMALL] = 2
    return labels


def draw(labels, seed=0):
    noise = np.random.default_rng(seed).integers(-3, 4, labels.shape)
    return (np.where(labels == 2, _BRIGHT, _DARK) + noise).astype(np.uint8)


def taught(client, name, image=None, labels=None, **layout):
    """A segmenter that knows squares, and its canvas. One fine scale keeps the corners sharp."""
    labels = truth() if labels is None else labels
    segmenter = client.create_segmenter(name, scales=[0.1], features_per_split=8, trees=8)
    canvas = segmenter.add_image(draw(labels) if image is None else image, "first", **layout)
    canvas.scribble(labels, predict=False)
    return segmenter, canvas


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def load(path):
    with Image.open(path) as image:
        return np.asarray(image)


def save_series(folder, volume, series="1.2", names="{}.dcm"):
    """Axial slices 2 mm apart, of 0.5 mm pixels, in files whose names run against the depth."""
    folder.mkdir(parents=True, exist_ok=True)
    for z, plane in enumerate(volume):
        image = Dataset()
        image.SOPClassUID, image.SeriesInstanceUID = uid.MRImageStorage, series
        image.ImagePositionPatient, image.PixelSpacing = [0, 0, 2 * z], [0.5, 0.5]
        image.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        image.set_pixel_data(plane, "MONOCHROME2", 8)
        image.save_as(folder / names.format(len(volume) - z), enforce_file_format=True)
    return folder
