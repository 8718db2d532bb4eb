"""Where to paint next: the patches in which the vote is closest."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from pathwood_services.segmentation.prediction import CERTAIN, Piece

_COUNT = 5
_PATCH = 15
_APART = 32


class Spot(NamedTuple):
    uncertainty: float
    position: tuple[int, ...]
    """Along T, Z, Y and X."""


def doubtful_spots(piece: Piece) -> Iterator[Spot]:
    # A lone pixel is doubtful on every border, and painting it would teach little.
    margins = np.array([cv2.blur(plane, (_PATCH, _PATCH)) for plane in piece.margins])
    margins[piece.margins == CERTAIN] = CERTAIN
    for _ in range(_COUNT):
        at = np.unravel_index(margins.argmin(), margins.shape)
        if margins[at] < CERTAIN:
            position = (piece.frame, *np.add(at, piece.window.start).tolist())
            yield Spot(1 - int(margins[at]) / CERTAIN, position)
        margins[tuple(slice(max(0, each - _APART), each + _APART + 1) for each in at)] = CERTAIN


def best_spots(spots: Iterable[Spot]) -> list[Spot]:
    """The most doubtful ones that lie apart."""
    chosen: list[Spot] = []
    for spot in sorted(spots, reverse=True):
        if all(np.abs(np.subtract(spot.position, each.position)).max() > _APART for each in chosen):
            chosen.append(spot)
        if len(chosen) == _COUNT:
            break
    return chosen
