"""Bringing each frame's intensities to one scale, on which 0 to 1 is the usual range.

Percentiles and deviations follow what an image shows as well as how it was exposed: a field with
a few cells has the percentiles of its noise. So each frame is also compared with the segmenter's
first one, and its own statistics stand only where that comparison bears them out.
"""

from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pathwood_services.segmentation.filters.levels import Levels
from pathwood_services.segmentation.filters.pyramid import Image, blur, gaussian

FILL_REACH = 6
"""How many pixels away `fill_gaps` looks."""

# The 1st and 99th percentiles of a normal distribution lie this many deviations from its mean.
_DEVIATIONS = 2.326
# Noise of any grain has a greatest step of about 6 times its usual one.
_NOISE_PROMINENCE = 9
_NOISE_CONTRAST = 4.5
# A frame's own statistics stand if they put 0 and 1 this near to where the comparison does.
_AGREEMENT = 0.4
# Of the gain, without normalisation. From 8 bits to 12 is 16.
_PLAUSIBLE_GAINS = (1 / 8, 4)
_FURTHEST = 100


class Normalisation(StrEnum):
    PERCENTILE = "percentile"
    Z_SCORE = "z_score"
    NONE = "none"


class Stretch(NamedTuple):
    """The intensity that becomes 0, and how far above it 1 is."""

    offset: float
    width: float
    median: float
    """Of the frame. It stands in where there is no data."""

    def place(self, intensity: float) -> float:
        return (intensity - self.offset) / self.width

    def apply(self, raw: NDArray[Any]) -> Image:
        """What is not finite becomes NaN."""
        with np.errstate(over="ignore"):
            values = np.subtract(raw, self.offset, dtype=np.result_type(raw, np.float32))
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
    fixed, plain = _stretch_of(rule, reference), _stretch_of(rule, own)
    if rule is Normalisation.NONE:
        _check_range(own, reference, fixed)
        return fixed._replace(median=own.median)
    if is_blank(own, reference):
        return _stretch_blank(own, reference, fixed)
    if reference.low == reference.high:
        return plain
    # Density misleads one estimate, debris another and a fainter stain the third.
    gain = float(np.median([*_gains(own, reference), 1][:3]))
    shift = float(np.median(own.marks - gain * reference.marks))
    matched = Stretch(gain * fixed.offset + shift, gain * fixed.width, own.median)
    zero, one = matched.place(plain.offset), matched.place(plain.offset + plain.width)
    return plain if max(abs(zero), abs(one - 1)) < _AGREEMENT else matched


def has_outlines(levels: Levels) -> bool:
    """Whether some edges stand out from all else."""
    return levels.greatest_step > _NOISE_PROMINENCE * levels.usual_step


def is_blank(own: Levels, reference: Levels) -> bool:
    """Whether a frame is mere noise, where the reference shows something."""
    if own.low == own.high:
        return True
    if has_outlines(own) or not own.greatest_step:
        return False
    if own.contrast < _NOISE_CONTRAST:
        return 1.5 * own.contrast < reference.contrast
    # Coarse noise, as from compression, or else a field so crowded that no edge stands out.
    return has_outlines(reference) and reference.noise > 0 and 4 * own.contrast < reference.contrast


def fill_gaps(values: Image, far: float) -> Image:
    """Give each NaN the mean of the pixels near it in its slice, or `far` if there are none."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    kernels = [gaussian(0), gaussian(FILL_REACH / 3), gaussian(FILL_REACH / 3)]
    sums, weights = blur(np.nan_to_num(values), kernels), blur((~gaps).astype(np.float32), kernels)
    means = np.divide(sums, weights, out=np.full_like(values, far), where=weights > 0)
    return np.where(gaps, means, values)


def _stretch_of(rule: Normalisation, levels: Levels) -> Stretch:
    low, high = levels.low, levels.high
    if _is_sparse(levels):
        low, high = levels.darkest, levels.brightest
    elif rule is Normalisation.Z_SCORE:
        low, high = (levels.mean + side * _DEVIATIONS * levels.deviation for side in (-1, 1))
    return Stretch(low, high - low or 1, levels.median)


def _gains(own: Levels, reference: Levels) -> list[float]:
    """By the percentiles, by the extremes and by the noise, as far as both frames have them."""
    pairs = (
        (own.high - own.low, _stretch_of(Normalisation.PERCENTILE, reference).width),
        (own.brightest - own.darkest, reference.brightest - reference.darkest),
        (own.noise, reference.noise),
    )
    return [ours / theirs for ours, theirs in pairs if ours and theirs]


def _is_sparse(levels: Levels) -> bool:
    """Whether it has objects, but too few for its percentiles to see."""
    narrow = min((levels.brightest - levels.darkest) / 2, 16 * levels.noise)
    return levels.high - levels.low < narrow and levels.large_step < 2 * levels.noise


def _stretch_blank(own: Levels, reference: Levels, fixed: Stretch) -> Stretch:
    """Stretching an empty field would turn its noise into objects."""
    gain = own.noise / reference.noise if reference.noise else 0
    if -0.25 < fixed.place(own.median) < 1.25 and (own.noise == 0 or 1 / 3 < gain < 3 / 2):
        return fixed._replace(median=own.median)
    width = gain * fixed.width or 16 * (own.high - own.low) or 1
    return Stretch(own.median - width * fixed.place(reference.median), width, own.median)


def _check_range(own: Levels, reference: Levels, fixed: Stretch) -> None:
    least, most = _PLAUSIBLE_GAINS
    gains = _gains(own, reference) if own.low < own.high and reference.low < reference.high else [1]
    if not (-4 < fixed.place(own.median) < 5 and least < max(gains) and min(gains) < most):
        raise RangeMismatch(
            f"its intensities run from {own.low:g} to {own.high:g}, but the segmenter learnt "
            f"from {reference.low:g} to {reference.high:g} and does not normalise"
        )
