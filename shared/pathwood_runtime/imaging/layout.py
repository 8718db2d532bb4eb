"""Settle what a file's axes and spacing are, from its header and from what the user says."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pathwood.errors import AmbiguousAxes, InvalidArgument, quote
from pathwood_runtime.imaging.geometry import ORDER, Geometry
from pathwood_runtime.imaging.source import UNKNOWN, Source
from pathwood_runtime.imaging.units import convert, is_positive, normalise_unit

_SPATIAL = "ZYX"
_LIKELY_AXES = {3: ("ZYX", "CYX", "TYX", "YXC"), 4: ("ZCYX", "ZYXC", "TZYX"), 5: ("TZCYX",)}


@dataclass(frozen=True)
class Layout:
    letters: str
    """One for each of the source's dimensions. An `UNKNOWN` one has length 1."""
    geometry: Geometry


def parse_axes(axes: str) -> str:
    letters = axes.upper()
    if axes and (len(set(letters)) < len(letters) or not set("YX") <= set(letters) <= set(ORDER)):
        raise InvalidArgument(
            f"axes {quote(axes)} must have Y and X, may have T, Z and C, and no letter twice"
        )
    return letters


def lay_out_image(source: Source, axes: str) -> Layout:
    """`axes` have been parsed, and are empty if the file is to speak for itself."""
    letters = _given_letters(source, axes) if axes else _own_letters(source)
    lengths = dict(zip(letters, source.shape, strict=True))
    colour, alpha = _colour_and_alpha(source, letters, given=bool(axes))
    if source.palette is not None:
        if lengths.get("C", 1) > 1:
            raise InvalidArgument("it has both a palette and channels; save it without a palette")
        colour, lengths["C"] = True, 3
    if alpha:
        lengths["C"] -= 1
    named = axes or letters.replace(UNKNOWN, "")
    if lengths.get("C", 1) > 1 and "C" not in named:
        named = letters if set(named) < set(letters) <= set(ORDER) else named + "C"
    elif alpha and lengths["C"] == 1 and not axes:
        named = named.replace("C", "")
    t, z, y, x, c = (lengths.get(axis, 1) for axis in ORDER)
    geometry = Geometry(named, (t, z, y, x, c), source.format, colour)
    return Layout(letters, _with_file_spacing(geometry, source, letters))


def lay_out_labels(source: Source, axes: str, shape: Sequence[int]) -> Layout:
    """Match a label file to a mask, by name if the file names its axes and else by position."""
    wanted = {axis: length for axis, length in zip(axes, shape, strict=True) if length > 1}
    found = [pair for pair in zip(source.axes, source.shape, strict=True) if pair[1] > 1]
    names = [axis for axis, _ in found]
    # tifffile saves a stack of three or four slices as RGB.
    is_picture = (source.colour or source.alpha) and not (
        source.axes.startswith("C") and len(found) == len(wanted)
    )
    if source.format == "array" and len(found) == len(wanted) + 1 and source.shape[-1] in (3, 4):
        is_picture, names[-1] = True, "C"
    places = [place for place, name in enumerate(names) if name != "C" or not is_picture]
    # Programs often call a TIFF's time points slices, or its slices channels.
    by_name = source.names_axes and (
        source.format != "tiff" or {names[place] for place in places} == set(wanted)
    )
    if not by_name:
        for place, axis in zip(places, wanted, strict=False):
            names[place] = axis
    lengths = {name: length for name, (_, length) in zip(names, found, strict=True)}
    if len(places) != len(wanted) or {names[place]: found[place][1] for place in places} != wanted:
        has = f"{source.shape} along {source.axes}" if source.names_axes else source.shape
        raise InvalidArgument(
            f"the labels have shape {has}, but the image needs {tuple(shape)} along {axes}; "
            "give one label for each pixel"
        )
    unused = iter(names)
    letters = "".join(next(unused) if length > 1 else UNKNOWN for length in source.shape)
    t, z, y, x, c = (lengths.get(axis, 1) for axis in ORDER)
    return Layout(letters, Geometry(axes, (t, z, y, x, 3 if c >= 3 else 1), source.format))


def with_spacing(geometry: Geometry, spacing: Sequence[float], unit: str) -> Geometry:
    """Put the user's spacing and unit in place of the file's."""
    named = normalise_unit(unit)
    if not spacing:
        if named and geometry.spacing is None:
            raise InvalidArgument("the image has no spacing for the unit; give spacing= as well")
        return replace(geometry, unit=named or geometry.unit)
    spatial = "".join(axis for axis in geometry.axes if axis in _SPATIAL)
    if len(spacing) != len(spatial) or not all(map(is_positive, spacing)):
        raise InvalidArgument(
            f"spacing {quote(tuple(spacing))} must be {len(spatial)} finite positive numbers, "
            f"for the axes {spatial} in that order"
        )
    given = dict(zip(spatial, spacing, strict=True))
    z, y, x = (float(given.get(axis, 1)) for axis in _SPATIAL)
    affine = None
    if geometry.affine is not None:
        affine = np.array(geometry.affine)
        affine[:3] *= convert(1, geometry.unit, named)
        for axis, step in given.items():
            column = affine[:3, "XYZ".index(axis)]
            column *= step / np.linalg.norm(column)
    return replace(geometry, spacing=(z, y, x), unit=named or geometry.unit, affine=_plain(affine))


def _own_letters(source: Source) -> str:
    shape = source.shape
    if source.format == "array" and (len(shape) == 2 or shape[2:] in ((1,), (3,), (4,))):
        return "YXC"[: len(shape)]
    if source.format != "array" and _is_known(source):
        return source.axes
    likely = _LIKELY_AXES.get(len(shape), ())
    if source.colour:
        likely = tuple(source.axes.replace(UNKNOWN, axis, 1) for axis in "ZT")
    if not likely or UNKNOWN in likely[0]:
        raise InvalidArgument(f"shape {shape} is not that of an image, which has 2 to 5 axes")
    raise AmbiguousAxes(
        f"ambiguous axes: nothing says what the axes of shape {shape} are; name them, as with "
        + " or ".join(f'axes="{axes}"' for axes in likely)
    )


def _given_letters(source: Source, axes: str) -> str:
    if len(axes) == len(source.shape):
        return axes
    if "C" in source.axes and "C" not in axes and len(axes) == len(source.shape) - 1:
        place = source.axes.index("C")
        return axes[:place] + "C" + axes[place:]
    # Files leave out axes of length 1, as in a stack of one slice, and some add their own.
    long = [axis for axis, length in zip(source.axes, source.shape, strict=True) if length > 1]
    if _is_known(source) and set(long) <= {*axes, "C"}:
        return source.axes
    raise InvalidArgument(
        f"axes {quote(axes)} name {len(axes)} axes, but the shape is {source.shape}; "
        "give one letter for each axis"
    )


def _is_known(source: Source) -> bool:
    sides = zip(source.axes, source.shape, strict=True)
    return set("YX") <= set(source.axes) and all(n == 1 or axis != UNKNOWN for axis, n in sides)


def _colour_and_alpha(source: Source, letters: str, *, given: bool) -> tuple[bool, bool]:
    last = letters.endswith("C")
    if "C" in letters and source.axes[letters.index("C")] == "C":
        # tifffile saves any array of four planes as RGBA, so "CYX" has to mean four channels.
        if given and source.alpha and not last:
            return False, False
        return source.colour, source.alpha
    rgba = last and not given and source.shape[-1] == 4 and source.dtype == np.uint8
    return rgba or (last and source.shape[-1] == 3), rgba


def _with_file_spacing(geometry: Geometry, source: Source, letters: str) -> Geometry:
    """A distance follows its dimension when the user gives that another letter."""
    was = dict(zip(letters, source.axes, strict=True))
    former = {axis: was[axis] if was.get(axis, "C") in _SPATIAL else axis for axis in _SPATIAL}
    seconds = source.seconds if "T" in geometry.axes else None
    steps = {axis: source.spacing.get(former[axis]) for axis in _SPATIAL}
    if "Z" not in geometry.axes or (geometry.shape[1] == 1 and steps["Z"] is None):
        steps["Z"] = 1.0
    z, y, x = steps.values()
    if z is None or y is None or x is None:
        return replace(geometry, seconds=seconds)
    affine = None
    if source.affine is not None and set(former.values()) == set(_SPATIAL):
        affine = source.affine[:, [*("XYZ".index(former[axis]) for axis in "XYZ"), 3]]
    return replace(
        geometry, spacing=(z, y, x), unit=source.unit, seconds=seconds, affine=_plain(affine)
    )


def _plain(affine: NDArray[np.float64] | None) -> tuple[tuple[float, ...], ...] | None:
    return None if affine is None else tuple(map(tuple, affine.tolist()))
