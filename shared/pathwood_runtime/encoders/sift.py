"""Saliency-weighted SIFT words.

RootSIFT (Arandjelović and Zisserman, 2012) is taken on a grid, and each point votes for its
nearest words with the weight of its saliency, so that a subject outweighs its background.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from pathwood_learning.arrays import Matrix, Vector
from pathwood_runtime.encoders.descriptors import hellinger

# Built by scripts/build_sift_codebook.py. A new one needs a new revision of `classic`.
CODEBOOK = Path(__file__).with_name("sift_codebook.npy")

_SIDE = 128
_STEP = 6
_POINT_SIZES = (2, 4)
_VOTES = 3
_BACKGROUND_WEIGHT = 0.25
_GRID = np.arange(_STEP + 1, _SIDE - _STEP, _STEP)

# Callers run one image for each core, which OpenCV's own pool would only disturb.
cv2.setNumThreads(1)


def count_words(image: Image.Image) -> Vector:
    """Give the square-rooted histogram of an image's words."""
    codebook = _codebook()
    _, nearest = cv2.batchDistance(
        root_sift(image), codebook, cv2.CV_32F, normType=cv2.NORM_L2SQR, K=_VOTES
    )
    weights = np.repeat(_saliency(image)[np.ix_(_GRID, _GRID)], len(_POINT_SIZES) * _VOTES)
    words = np.asarray(nearest, np.intp).ravel()
    return hellinger(np.bincount(words, weights + _BACKGROUND_WEIGHT, minlength=len(codebook)))


def root_sift(image: Image.Image) -> Matrix:
    """Describe each point of the grid, upright and at each size: (points × sizes, 128)."""
    grey = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR).convert("L"))
    points = [
        cv2.KeyPoint(x, y, size, 0)
        for y in _GRID.tolist()
        for x in _GRID.tolist()
        for size in _POINT_SIZES
    ]
    _, descriptors = cv2.SIFT.create().compute(grey, points)
    return hellinger(descriptors)


def _saliency(image: Image.Image) -> Matrix:
    """Each pixel's distance in Lab from the border's usual colour, with a mean of about 1."""
    small = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
    lab = cv2.cvtColor(small, cv2.COLOR_RGB2Lab).astype(np.float32)
    border = np.median(np.concatenate([lab[0], lab[-1], lab[:, 0], lab[:, -1]]), axis=0)
    contrast = cv2.GaussianBlur(np.linalg.norm(lab - border, axis=2), (0, 0), _STEP)
    return np.asarray(contrast / (contrast.mean() + 1), np.float32)


@cache
def _codebook() -> Matrix:
    return np.asarray(np.load(CODEBOOK), np.float32)
