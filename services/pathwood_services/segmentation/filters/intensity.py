"""Bringing each frame's intensities to one scale, on which 0 to 1 is the usual range."""

from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pathwood_services.segmentation.filters.pyramid import Image, blur, gaussian

FILL_REACH = 6
"""How many pixels away `fill_gaps` looks."""

_PERCENTILES = (1, 50, 99)
# The same percentiles of a normal distribution lie this many deviations from its mean.
_DEVIATIONS = 2.326
_RUN = 16
# In white noise, the means of runs keep 1/16 of the variance.
_NOISE_STRUCTURE = 0.1
_FURTHEST = 100


class Normalisation(StrEnum):
    PERCENTILE = "percentile"
    Z_SCORE = "z_score"
    NONE = "none"


class Levels(NamedTuple):
    """The intensities of one channel of one frame."""

    low: float = 0
    median: float = 0
    high: float = 0
    mean: float = 0
    deviation: float = 0
    noise: float = 0
    """The usual difference between neighbours."""
    structure: float = 0
    """The share of the variance that averaging a run of pixels leaves."""

    @classmethod
    def measure(cls, rows: NDArray[Any]) -> Self:
        """From a sample of (rows, neighbouring pixels), leaving out those that are not finite."""
        values = rows.astype(np.float64)
        values[~np.isfinite(values)] = np.nan
        if not len(ordered := np.sort(values[~np.isnan(values)])):
            return cls()
        low, median, high = (ordered[round(at / 100 * (len(ordered) - 1))] for at in _PERCENTILES)
        if low == high:
            low, high = ordered[0], ordered[-1]
        steps = np.abs(np.diff(values[:, :_RUN]))
        steps = steps[~np.isnan(steps)]
        usual = np.nan_to_num(values.clip(low, high), nan=median)
        runs = usual[:, : usual.shape[1] // _RUN * _RUN].reshape(-1, _RUN).mean(axis=1)
        variance = usual.var()
        structure = 0 if low == high else runs.var() / variance if len(runs) >= _RUN else 1
        noise = np.median(steps) if len(steps) else 0
        return cls(
            *map(float, (low, median, high, ordered.mean(), ordered.std(), noise, structure))
        )


class Stretch(NamedTuple):
    """The intensity that becomes 0, and how far above it 1 is."""

    offset: float
    width: float

    def apply(self, raw: NDArray[Any]) -> Image:
        """What is not finite becomes NaN."""
        values = np.subtract(raw, self.offset, dtype=np.result_type(raw, np.float32))
        with np.errstate(over="ignore"):
            values /= self.width
        # A hot pixel or a marker such as -3e38 must not overflow a square.
        values.clip(-_FURTHEST, _FURTHEST, out=values)
        if raw.dtype.kind == "f":
            values[np.isinf(raw)] = np.nan
        return np.asarray(values, np.float32)


class RangeMismatch(ValueError):
    """Intensities that are not normalised lie far from those that were learnt."""


def choose_stretch(rule: Normalisation, own: Levels, reference: Levels) -> Stretch:
    """`reference` is the first image that the segmenter saw."""
    fixed = _stretch_of(rule, reference)
    blank = own.low == own.high or own.structure < min(_NOISE_STRUCTURE, reference.structure / 2)
    middle, spread = (own.median - fixed.offset) / fixed.width, (own.high - own.low) / fixed.width
    if rule is Normalisation.NONE:
        if not (-4 < middle < 5 and spread < 16 and (blank or spread > 1 / 32)):
            raise RangeMismatch(
                f"its intensities run from {own.low:g} to {own.high:g}, but the segmenter learnt "
                f"from {reference.low:g} to {reference.high:g} and does not normalise"
            )
        return fixed
    if not blank:
        return _stretch_of(rule, own)
    # Stretching an empty field would turn its noise into objects.
    if -0.25 < middle < 1.25 and (own.noise == 0 or 1 / 4 < reference.noise / own.noise < 4):
        return fixed
    gain = own.noise / reference.noise if own.noise and reference.noise else 0
    width = max(gain * fixed.width, 16 * (own.high - own.low) * (not gain)) or 1
    return Stretch(own.median - width * (reference.median - fixed.offset) / fixed.width, width)


def fill_gaps(values: Image) -> Image:
    """Give each NaN the mean of the pixels near it in its slice, so that it disturbs none."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    kernels = [gaussian(0), gaussian(FILL_REACH / 3), gaussian(FILL_REACH / 3)]
    sums, weights = blur(np.nan_to_num(values), kernels), blur((~gaps).astype(np.float32), kernels)
    means = np.divide(sums, weights, out=np.full_like(values, 0.5), where=weights > 0)
    return np.where(gaps, means, values)


def _stretch_of(rule: Normalisation, levels: Levels) -> Stretch:
    if rule is Normalisation.Z_SCORE:
        reach = _DEVIATIONS * levels.deviation
        return Stretch(levels.mean - reach, 2 * reach or 1)
    return Stretch(levels.low, levels.high - levels.low or 1)
