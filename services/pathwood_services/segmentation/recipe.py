"""How a segmenter turns pixels into features. Its first image settles that for all the others."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np

from pathwood.errors import InvalidArgument
from pathwood_runtime.imaging.geometry import METRES, Geometry
from pathwood_runtime.imaging.reading import Raster
from pathwood_services.segmentation.filters.intensity import (
    Normalisation,
    RangeMismatch,
    Stretch,
    choose_stretch,
    has_outlines,
    is_blank,
)
from pathwood_services.segmentation.filters.levels import Levels
from pathwood_services.segmentation.filters.pyramid import Scale
from pathwood_services.segmentation.filters.texture import texture_names
from pathwood_services.segmentation.photo import scene

_DEFAULT_SIGMAS = (0.5, 1, 2, 4, 8, 16)
_MOST_SCALES = 12
_SIGMA_RANGE = (1 / 20, 150)
_SAMPLED_RUNS, _RUN_LENGTH, _RUNS_AT_ONCE = 4096, 32, 256
_SURVEYED_FRAMES = 8


class Mode(StrEnum):
    TEXTURE = "texture"
    OBJECT = "object"


@dataclass(frozen=True)
class FeatureOptions:
    """The fields are described in the contract."""

    mode: Mode = Mode.TEXTURE
    normalisation: Normalisation = Normalisation.PERCENTILE
    scales: Sequence[float] = ()
    slice_by_slice: bool = False
    geometric_priors: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "scales", tuple(sorted(set(self.scales))))
        if len(self.scales) > _MOST_SCALES or not all(0 < each < math.inf for each in self.scales):
            raise ValueError(f"scales must be up to {_MOST_SCALES} numbers above 0")
        if self.scales and self.mode is Mode.OBJECT:
            raise ValueError("object mode has scales of its own; leave them out, or use texture")


@dataclass(frozen=True)
class Recipe:
    mode: Mode
    normalisation: Normalisation
    scales: tuple[float, ...]
    """Sigmas, in the unit of the spacing."""
    dimensions: int
    geometric_priors: bool
    colour: bool
    spacing: tuple[float, ...] | None
    unit: str
    reference: tuple[Levels, ...]
    """Of each channel."""

    @classmethod
    def settle(cls, options: FeatureOptions, raster: Raster) -> Self:
        geometry = raster.geometry
        depth = geometry.shape[1]
        flat = depth == 1 or options.slice_by_slice or options.mode is Mode.OBJECT
        pixel = min((geometry.spacing or (1, 1, 1))[1:])
        return cls(
            options.mode,
            options.normalisation,
            tuple(options.scales or (pixel * sigma for sigma in _DEFAULT_SIGMAS)),
            2 if flat else 3,
            options.geometric_priors,
            geometry.colour,
            geometry.spacing,
            geometry.unit,
            _survey(raster, geometry.colour),
        )

    def revised_by(self, raster: Raster) -> Self:
        """If the first image showed nothing in a channel, the first that does takes its place."""
        if self.normalisation is Normalisation.NONE or all(map(has_outlines, self.reference)):
            return self
        pairs = zip(self.reference, _survey(raster, self.colour), strict=True)
        reference = (
            new if is_blank(old, new) and not is_blank(new, old) else old for old, new in pairs
        )
        return replace(self, reference=tuple(reference))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        typed = {
            "mode": Mode(stored["mode"]),
            "normalisation": Normalisation(stored["normalisation"]),
            "scales": tuple(map(float, stored["scales"])),
            "spacing": stored["spacing"] and tuple(map(float, stored["spacing"])),
            "reference": tuple(Levels(*map(float, each)) for each in stored["reference"]),
        }
        return cls(**{**stored, **typed})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def options(self) -> FeatureOptions:
        """Those that would give this recipe again."""
        scales = self.scales if self.mode is Mode.TEXTURE else ()
        flat = self.dimensions == 2
        return FeatureOptions(self.mode, self.normalisation, scales, flat, self.geometric_priors)

    @property
    def channels(self) -> int:
        return len(self.reference)

    @cached_property
    def feature_names(self) -> list[str]:
        if self.mode is Mode.OBJECT:
            names = scene.feature_names(self.channels, self.colour)
        else:
            each = texture_names(self.scales, self.dimensions)
            names = [
                f"{name}, channel {channel}" if self.channels > 1 else name
                for channel, name in itertools.product(range(1, self.channels + 1), each)
            ]
        places = [f"position {axis}" for axis in "zyx"[-self.dimensions :]] + ["centrality"]
        return names + (places if self.geometric_priors else [])

    def check(self, geometry: Geometry) -> None:
        _, depth, _, _, channels = geometry.shape
        if channels != self.channels:
            raise InvalidArgument(
                f"the image has {channels} channel(s) with the axes {geometry.axes}, but the "
                f"segmenter learnt from {self.channels}; give the same channels, or name the axes"
            )
        if self.dimensions == 3 and depth == 1:
            raise InvalidArgument(
                "the image is one slice, but the segmenter learnt from volumes; give a volume, "
                "or create a segmenter with slice_by_slice"
            )

    def pixel_scales(self, geometry: Geometry) -> list[Scale]:
        """The scales in this image's pixels, so that a feature has one size in the world."""
        spacing = np.array(geometry.spacing or self.spacing or (1.0, 1.0, 1.0))
        if self.spacing is None:
            spacing /= spacing[1:].min()
        elif geometry.spacing and geometry.unit and self.unit:
            spacing *= METRES[geometry.unit] / METRES[self.unit]
        sigmas = np.outer(self.scales, 1 / spacing)
        least, most = _SIGMA_RANGE
        if not least <= sigmas[:, 1:].min() <= sigmas[:, -self.dimensions :].max() <= most:
            shown = " × ".join(f"{each:.3g}" for each in spacing[-self.dimensions :])
            raise InvalidArgument(
                f"the image's spacing is {shown} {self.unit}".rstrip()
                + f", at which the segmenter's scales of {self.scales[0]:.3g} to "
                f"{self.scales[-1]:.3g} are not within {least:g} to {most:g} pixels; "
                "correct the spacing or the scales"
            )
        sigmas[:, 0] *= self.dimensions == 3
        return [Scale(tuple(each), geometry.shape[1:4]) for each in sigmas.tolist()]

    def stretches(self, levels: tuple[Levels, ...]) -> list[Stretch]:
        """Of each channel."""
        pairs = zip(levels, self.reference, strict=True)
        try:
            return [choose_stretch(self.normalisation, *pair) for pair in pairs]
        except RangeMismatch as error:
            raise InvalidArgument(
                f"the image's range does not fit: {error}; rescale it, or create a segmenter "
                'with normalisation="percentile"'
            ) from None


def _survey(raster: Raster, colour: bool) -> tuple[Levels, ...]:
    """Of the frame that shows the most, since a time series may begin empty."""
    last = raster.geometry.shape[0] - 1
    frames = np.unique(np.linspace(0, last, _SURVEYED_FRAMES).astype(int)).tolist()
    levels = (measure_frame(raster, frame, colour) for frame in frames)
    return max(levels, key=lambda frame: sum(channel.contrast for channel in frame))


def measure_frame(raster: Raster, frame: int, colour: bool) -> tuple[Levels, ...]:
    """From seeded runs of pixels. Colour channels are measured as one, which keeps the hues."""
    _, depth, height, width, channels = raster.geometry.shape
    if depth * height * width <= _SAMPLED_RUNS * _RUN_LENGTH:
        runs = raster.pixels[frame].reshape(-1, width, channels)
    else:
        random, length = np.random.default_rng(0), min(width, _RUN_LENGTH)
        z, y = np.divmod(
            np.sort(random.integers(depth * height, size=(_SAMPLED_RUNS, 1)), 0), height
        )
        x = random.integers(width - length + 1, size=z.shape) + np.arange(length)
        some = np.split(np.arange(_SAMPLED_RUNS), _SAMPLED_RUNS // _RUNS_AT_ONCE)
        runs = np.concatenate([raster.pixels[frame, z[at], y[at], x[at]] for at in some])
    if colour:
        return (Levels.measure(np.concatenate(runs.transpose(2, 0, 1))),) * channels
    return tuple(Levels.measure(runs[..., channel]) for channel in range(channels))
