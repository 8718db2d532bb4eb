"""Pictures of a mask on its image. Every pixel is computed alone, so tiles join with no seams."""

from collections.abc import Sequence
from colorsys import hsv_to_rgb
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]

# Okabe and Ito's colours, which stay distinct in the common kinds of colour blindness.
COLOUR_BLIND_SAFE = (
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (0, 114, 178),
    (213, 94, 0),
    (204, 121, 167),
)
# Green and magenta come first: they suit colour-blind viewers, and are white where they overlap.
FIRST_CHANNELS = ((0, 255, 0), (255, 0, 255), (0, 160, 255), (255, 160, 0))
GOLDEN_TURN = (3 - 5**0.5) / 2


def _palette() -> Pixels:
    shades = cycle([(0.9, 0.95), (0.55, 1.0), (1.0, 0.65)])
    # Golden turns put each hue far from those just before it.
    rest = [
        hsv_to_rgb(index * GOLDEN_TURN % 1, *next(shades))
        for index in range(len(COLOUR_BLIND_SAFE), 255)
    ]
    return np.vstack([COLOUR_BLIND_SAFE, np.rint(255 * np.array(rest))]).astype(np.uint8)


PALETTE = _palette()
"""(255, 3): `PALETTE[c - 1]` is the colour of class c."""


def to_display(levels: NDArray[np.float32], colour: bool) -> Pixels:
    """Turn (..., C) intensities, visible from 0 to 1, into (..., 3) RGB. NaN is black."""
    return mix(list(np.moveaxis(levels, -1, 0)), channel_tints(levels.shape[-1], colour))


def channel_tints(channels: int, colour: bool) -> NDArray[np.float64]:
    """The (channels, 3) colours of a composite, in which one channel alone is grey.

    With `colour` the first three channels are red, green and blue, and the others do not show.
    """
    if colour and channels >= 3:
        return 255 * np.eye(channels, 3)
    if colour or channels == 1:
        return 255 * np.eye(channels, 1).repeat(3, axis=1)
    return np.resize(np.vstack([FIRST_CHANNELS, PALETTE[6:]]), (channels, 3))


def mix(channels: Sequence[NDArray[Any]], tints: NDArray[Any]) -> Pixels:
    """Light each channel, from 0 to 1, in its row of (channels, bands) `tints`."""
    rgb = np.zeros((*channels[0].shape, tints.shape[1]), np.uint8)
    for levels, tint in zip(channels, tints, strict=True):
        # Unlike clip, fmax drops NaN.
        visible = np.minimum(np.fmax(levels, 0), 1)
        for band in np.flatnonzero(tint):
            lit = (visible * float(tint[band]) + 0.5).astype(np.uint8)
            # The brightest channel shows, because a sum of many would be white.
            np.maximum(rgb[..., band], lit, out=rgb[..., band])
    return rgb


def overlay(rgb: Pixels, mask: Pixels, classes: Sequence[int], palette: Pixels) -> Pixels:
    """Blend the pixels of the given classes half and half with their colours."""
    tinted = np.vstack([np.zeros((1, 3), np.uint8), palette - palette // 2])[mask]
    tinted += rgb // 2
    np.copyto(tinted, rgb, where=~_chosen(mask, classes)[..., None])
    return tinted


def cut_out(rgb: Pixels, mask: Pixels, classes: Sequence[int]) -> Pixels:
    """Return RGBA that shows the given classes. The rest is zeroed, so it cannot be recovered."""
    rgba = np.full((*mask.shape, 4), 255, np.uint8)
    rgba[..., :3] = rgb
    rgba *= _chosen(mask, classes)[..., None]
    return rgba


def _chosen(mask: Pixels, classes: Sequence[int]) -> NDArray[np.bool_]:
    wanted = np.isin(np.arange(256), classes)
    wanted[0] = False
    return wanted[mask]
