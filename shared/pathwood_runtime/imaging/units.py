"""The many ways in which people and files name a length or a time."""

import math
import re
import unicodedata
from collections.abc import Mapping

from pathwood.errors import InvalidArgument, quote
from pathwood_runtime.imaging.geometry import METRES

_SPELLINGS = {
    "nm": r"nm|nanomet(er|re)s?",
    # The last is how ImageJ escapes the micro sign.
    "µm": r"[uμ]m|microns?|micromet(er|re)s?|\\u00b5m",
    "mm": r"mm|millimet(er|re)s?",
    "cm": r"cm|centimet(er|re)s?",
    "m": r"m|met(er|re)s?",
}
_SECONDS = {
    r"ns|nsec": 1e-9,
    r"[uμ]s|usec": 1e-6,
    r"ms|msec": 1e-3,
    r"s|sec|seconds?": 1.0,
    r"min|minutes?": 60.0,
    r"h|hr|hours?": 3600.0,
}


def normalise_unit(name: str) -> str:
    """The key of `METRES` that a user means. An empty name stays empty."""
    unit = _length_unit(name)
    if name and not unit:
        raise InvalidArgument(f"unit {quote(name)} is not known; use one of {', '.join(METRES)}")
    return unit


def common_unit(lengths: Mapping[str, tuple[float, str]]) -> tuple[dict[str, float], str]:
    """Bring a file's (length, unit) for each axis to the unit of X, less those that are unsound."""
    unit = _length_unit(lengths["X"][1]) if "X" in lengths else ""
    return {
        axis: convert(length, _length_unit(name), unit)
        for axis, (length, name) in lengths.items()
        if is_positive(length)
    }, unit


def convert(length: float, unit: str, wanted: str) -> float:
    """A length stays as it is if either unit is not named."""
    if not unit or not wanted or unit == wanted:
        return length
    return float(f"{length * METRES[unit] / METRES[wanted]:.12g}")


def to_seconds(duration: float, unit: str) -> float | None:
    for spelling, seconds in _SECONDS.items():
        if is_positive(duration) and re.fullmatch(spelling, _fold(unit)):
            return duration * seconds
    return None


def is_positive(number: float) -> bool:
    return math.isfinite(number) and number > 0


def _length_unit(name: str) -> str:
    return next((unit for unit, way in _SPELLINGS.items() if re.fullmatch(way, _fold(name))), "")


def _fold(name: str) -> str:
    """Also makes the micro sign a Greek mu."""
    return unicodedata.normalize("NFKC", name).strip().lower()
