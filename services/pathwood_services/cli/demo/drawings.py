"""Pictures whose class is their motif. Colours, size, place and clutter are there to mislead."""

import colorsys
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Plane = NDArray[np.float64]

_SIDE = 128
_EACH = 40


def _radius(x: Plane, y: Plane) -> Plane:
    return np.hypot(x, y)


def _turn(x: Plane, y: Plane) -> Plane:
    return np.arctan2(y, x)


# Each motif is where its function is positive, on a plane with the unit circle around it.
_MOTIFS: Mapping[str, Callable[[Plane, Plane], Plane]] = {
    "flower": lambda x, y: 0.3 + 0.7 * abs(np.cos(3 * _turn(x, y))) - _radius(x, y),
    "star": lambda x, y: (
        1 - 0.6 * abs(np.sin(2.5 * (_turn(x, y) + np.pi / 2))) ** 0.7 - _radius(x, y)
    ),
    "target": lambda x, y: np.minimum(np.cos(13 * _radius(x, y)) / 8, 1.1 - _radius(x, y)),
    "spiral": lambda x, y: np.minimum(
        np.cos(11 * _radius(x, y) - 2 * _turn(x, y)) / 8, 1 - _radius(x, y)
    ),
    "sun": lambda x, y: np.maximum(
        0.45 - _radius(x, y), np.minimum(np.cos(14 * _turn(x, y)) / 12, 1 - _radius(x, y))
    ),
    "moon": lambda x, y: np.minimum(0.9 - _radius(x, y), _radius(x - 0.45, y) - 0.75),
    "heart": lambda x, y: 0.75 - _radius(x, 1.1 * y + 0.7 * np.sqrt(abs(x)) - 0.3),
    "cross": lambda x, y: np.minimum(
        0.27 - np.minimum(abs(x), abs(y)), 0.9 - np.maximum(abs(x), abs(y))
    ),
    "chessboard": lambda x, y: np.minimum(
        np.sin(7 * x) * np.sin(7 * y), 0.9 - np.maximum(abs(x), abs(y))
    ),
    "waves": lambda x, y: np.minimum(
        np.cos(14 * y + 1.5 * np.sin(7 * x)) / 8, 0.9 - np.maximum(abs(x), abs(y))
    ),
    "tree": lambda x, y: np.minimum(0.25 * (y + 1) + 0.6 * ((y + 1) % 0.6) - abs(x), 0.8 - y),
    "dots": lambda x, y: np.minimum(
        (np.cos(12 * x) + np.cos(12 * y) - 0.6) / 12, 1 - _radius(x, y)
    ),
}


def draw_all(folder: Path) -> dict[str, str]:
    """Fill a folder, and return each file's class by its name."""
    random = np.random.default_rng(0)
    classes = {f"{motif}-{number:02}.jpg": motif for motif in _MOTIFS for number in range(_EACH)}
    for name, motif in classes.items():
        _draw(_MOTIFS[motif], random).save(folder / name, quality=90)
    return classes


def _draw(motif: Callable[[Plane, Plane], Plane], random: np.random.Generator) -> Image.Image:
    y, x = np.meshgrid(np.linspace(-1, 1, _SIDE), np.linspace(-1, 1, _SIDE), indexing="ij")

    def colour(lightness: float) -> Plane:
        return np.array(colorsys.hls_to_rgb(random.integers(6) / 6, lightness, 0.7))

    def paint(picture: Plane, depth: Plane, ink: Plane) -> Plane:
        cover = np.clip(0.5 + depth * _SIDE / 3, 0, 1)[..., None]
        return picture * (1 - cover) + ink * cover

    picture = colour(0.85) * (1 - 0.06 * y[..., None])
    for across, down, size in random.uniform([-1, -1, 0.08], [1, 1, 0.25], (4, 3)):
        picture = paint(picture, size - _radius(x - across, y - down), colour(0.7))
    shift = complex(*random.uniform(-0.12, 0.12, 2))
    point = (
        (x + 1j * y - shift) * np.exp(1j * random.uniform(-0.3, 0.3)) / random.uniform(0.6, 0.85)
    )
    picture = paint(picture, motif(point.real, point.imag), colour(0.35))
    return Image.fromarray(np.uint8(255 * picture.clip(0, 1)))
