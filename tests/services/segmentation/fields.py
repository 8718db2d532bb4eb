"""Fields of cells as a microscope would give them, and strokes as a person would paint them."""

import numpy as np
from scipy import ndimage

BACKGROUND, CELL = 1, 2


def cells(count=20, shape=(160, 192), *, seed=0, radius=8, spacing=None):
    """True within round cells, whose radius is in the unit of the spacing."""
    centres = np.zeros(shape, bool)
    centres[*(np.random.default_rng(seed).random((count, len(shape))) * shape).astype(int).T] = True
    if not count:
        return centres
    return ndimage.distance_transform_edt(~centres, spacing) <= radius


def fluorescence(inside, *, seed=0, stain=600, vignette=0.0):
    """16 bits: photon noise and read noise over a camera's offset."""
    random = np.random.default_rng(seed)
    photons = (60 + stain * ndimage.gaussian_filter(1.0 * inside, 1)) * _light(inside, vignette)
    return (100 + random.poisson(photons) + random.normal(0, 12, inside.shape)).astype(np.uint16)


def bright_field(inside, *, seed=0, stain=600, vignette=0.0):
    """8 bits: dark cells with bright halos."""
    sharp, wide = (ndimage.gaussian_filter(1.0 * inside, sigma) for sigma in (1, 3))
    light = (180 - stain / 600 * (50 * sharp + 40 * (sharp - wide))) * _light(inside, vignette / 4)
    return np.random.default_rng(seed).normal(light, 3).round().clip(0, 255).astype(np.uint8)


def strokes(inside, every=12):
    """Rows that keep a pixel clear of the outlines."""
    labels = np.zeros(inside.shape, np.uint8)
    labels[ndimage.binary_erosion(inside)] = CELL
    labels[~ndimage.binary_dilation(inside)] = BACKGROUND
    labels[..., np.arange(inside.shape[-2]) % every > 0, :] = 0
    return labels


def dice(mask, inside):
    found = mask == CELL
    return 2 * (found & inside).sum() / (found.sum() + inside.sum())


def _light(inside, vignette):
    y, x = (np.linspace(-1, 1, length) for length in inside.shape[-2:])
    return 1 - vignette * (y[:, None] ** 2 + x**2) / 2


def photo(shape=(96, 128), *, seed=0, centre=(0.5, 0.5)):
    """A red disc on noisy green, and where the disc is."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    inside = np.hypot(y - centre[0] * shape[0], x - centre[1] * shape[1]) < min(shape) / 4
    noise = np.random.default_rng(seed).integers(30, size=(*shape, 3), dtype=np.uint8)
    return np.where(inside[..., None], (200, 50, 40), (50, 140, 70)).astype(
        np.uint8
    ) + noise, inside
