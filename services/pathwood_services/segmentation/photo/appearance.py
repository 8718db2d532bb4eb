"""What object mode sees of a photo: four fine features of each channel, and a guide to its edges.

The features stay within a few pixels, since wider ones learn the surroundings of the strokes
instead of the object. Both cost a few separable filters for each channel.
"""

from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from pathwood_learning.arrays import Matrix

Planes: TypeAlias = NDArray[np.float32]
"""(N, H, W): one image for each channel or class."""

_FINE, _BROAD = 0.7, 2.0
_TOP_LEVEL = 254
_GUIDE_CHANNELS = 3


def feature_names(channels: int, colour: bool) -> list[str]:
    """Name the planes of `describe`, in order."""
    sources = ["L", "a", "b"] if colour else [f"channel {at}" for at in range(channels)]
    kinds = [f"gaussian {_FINE:g}", f"gaussian {_BROAD:g}", "gradient", "roughness"]
    return [f"{source} {kind}" for source in sources for kind in kinds]


def split_channels(plane: NDArray[np.float32], colour: bool) -> Planes:
    """Turn (H, W, C) into planes near 0..1. RGB becomes Lab / 100, with grey at a = b = 0.5."""
    if not colour:
        return np.ascontiguousarray(np.moveaxis(plane, 2, 0).clip(-1, 2), np.float32)
    lab = cv2.cvtColor(plane.clip(0, 1), cv2.COLOR_RGB2Lab)
    channels = np.ascontiguousarray(np.moveaxis(lab, 2, 0), np.float32)
    channels /= 100
    channels[1:] += 0.5
    return channels


def describe(channels: Planes) -> NDArray[np.uint8]:
    """Compute the (4C, H, W) features, in 0..254 on a scale that is the same for every image."""
    features = np.empty((len(channels), 4, *channels.shape[1:]), np.uint8)
    for channel, levels in zip(channels, features, strict=True):
        fine, broad = _blur(channel, _FINE), _blur(channel, _BROAD)
        across = cv2.Sobel(fine, cv2.CV_32F, 1, 0, scale=1 / 8)
        down = cv2.Sobel(fine, cv2.CV_32F, 0, 1, scale=1 / 8)
        # The margins leave room for overshoot; the roots spend levels on faint texture.
        levels[0] = _quantise((fine + 0.2) / 1.4)
        levels[1] = _quantise((broad + 0.2) / 1.4)
        levels[2] = _quantise(np.sqrt(4 * np.sqrt(across * across + down * down)))
        levels[3] = _quantise(np.sqrt(4 * _blur(np.abs(channel - broad), _BROAD)))
    return features.reshape(-1, *channels.shape[1:])


def roughness(features: NDArray[np.uint8]) -> Planes:
    """Read each channel's roughness back from its features, in 0..1."""
    return np.asarray(features[3::4] / _TOP_LEVEL, np.float32)


def make_guide(channels: Planes) -> Planes:
    """Keep up to three channels as they are, and of more, their three principal components."""
    if len(channels) <= _GUIDE_CHANNELS:
        return channels
    pixels = channels.reshape(len(channels), -1)
    sample = pixels[:, :: 1 + pixels.shape[1] // 20_000]
    _, axes = np.linalg.eigh(np.cov(sample, bias=True))
    # Scaled so that an edge in every channel is as strong as one in three.
    leading = axes[:, -_GUIDE_CHANNELS:].T * np.sqrt(_GUIDE_CHANNELS / len(channels))
    return np.tensordot(leading.astype(np.float32), channels, axes=1)


def _blur(image: Matrix, sigma: float) -> Matrix:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)


def _quantise(fractions: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.asarray(fractions.clip(0, 1) * _TOP_LEVEL + 0.5, np.uint8)
