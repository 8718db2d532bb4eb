"""What an image's axes mean, and where it lies in the world."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

ORDER = "TZYXC"
"""Pixels are held with all five axes, in this order: time, depth, rows, columns and channels."""

METRES = {"nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}


@dataclass(frozen=True)
class Geometry:
    """Plain values only, so that it can be stored as JSON."""

    axes: str
    """The axes that the source has, in its own order, such as "ZCYX"; "XYZ" for NIfTI."""
    shape: tuple[int, int, int, int, int]
    """In `ORDER`, with 1 for an axis that the source lacks."""
    format: str = "array"
    """array, png, jpeg, photo (any other picture), tiff, nifti or dicom."""
    colour: bool = False
    """The channels are red, green and blue."""
    spacing: tuple[float, float, float] | None = None
    """Between pixels along Z, Y and X."""
    unit: str = ""
    """Of the spacing: a key of `METRES`, or empty if it was not named."""
    seconds: float | None = None
    """Between time points."""
    affine: tuple[tuple[float, ...], ...] | None = None
    """From (x, y, z, 1) indices to RAS+ coordinates in `unit`, as NIfTI has it."""

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        stored["affine"] = stored["affine"] and list(map(tuple, stored["affine"]))
        stored |= {name: tuple(value) for name, value in stored.items() if isinstance(value, list)}
        return cls(**stored)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def mask_axes(self) -> str:
        return self.axes.replace("C", "")

    @property
    def mask_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[ORDER.index(axis)] for axis in self.mask_axes)


def rearrange(array: NDArray[Any], axes: str, wanted: str) -> NDArray[Any]:
    """A view with the `wanted` axes. Those that it gains or loses have length 1."""
    every = axes + "".join(axis for axis in wanted if axis not in axes)
    padded = np.expand_dims(array, tuple(range(len(axes), len(every))))
    order = wanted + "".join(axis for axis in axes if axis not in wanted)
    turned = padded.transpose([every.index(axis) for axis in order])
    return turned.squeeze(tuple(range(len(wanted), len(order))))
