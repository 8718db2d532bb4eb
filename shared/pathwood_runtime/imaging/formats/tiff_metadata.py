"""Spacing and time steps in OME-XML, in ImageJ's description and in TIFF's own tags."""

import math
import re
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

import tifffile

from pathwood.errors import LimitExceeded
from pathwood_runtime.imaging.geometry import Geometry
from pathwood_runtime.imaging.units import common_unit, to_seconds

_MAX_PLANES = 1 << 24
_MICRONS_PER_INCH = 25400
_PRINT_DPI = (2.54, 72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 360, 400, 600, 1200)
# OME gives every image all five axes, so the description says which ones the source had.
_AXES_NOTE = "Axes: "
# OME has no way to leave a unit out: it would mean micrometres.
_NO_UNIT = "pixel"

_Lengths = dict[str, tuple[float, str]]


@dataclass(frozen=True)
class Calibration:
    spacing: dict[str, float] = field(default_factory=dict)
    unit: str = ""
    seconds: float | None = None
    axes: str = ""
    """Those that count even at length 1."""


def read_calibration(tiff: tifffile.TiffFile) -> Calibration:
    if tiff.ome_metadata:
        return _from_ome(tiff.ome_metadata)
    imagej = tiff.imagej_metadata or {}
    unit = str(imagej.get("unit", ""))
    seconds = to_seconds(float(imagej.get("finterval", 0)), str(imagej.get("tunit", "sec")))
    page = tiff.pages.first
    across, down = page.resolution
    lengths: _Lengths = {}
    if across > 0 and down > 0:
        if unit and unit != "inch":
            lengths = {
                "X": (1 / across, unit),
                "Y": (1 / down, str(imagej.get("yunit", unit))),
                "Z": (abs(float(imagej.get("spacing", 1))), str(imagej.get("zunit", unit))),
            }
        else:
            lengths = _from_resolution(across, down, page.resolutionunit)
    return Calibration(*common_unit(lengths), seconds)


def ome_fields(geometry: Geometry) -> dict[str, Any]:
    fields: dict[str, Any] = {"Description": _AXES_NOTE + geometry.axes}
    for axis, step in zip("ZYX", geometry.spacing or (), strict=False):
        if axis in geometry.axes:
            fields[f"PhysicalSize{axis}"] = step
            fields[f"PhysicalSize{axis}Unit"] = geometry.unit or _NO_UNIT
    if geometry.seconds:
        fields |= {"TimeIncrement": geometry.seconds, "TimeIncrementUnit": "s"}
    return fields


def _from_ome(xml: str) -> Calibration:
    try:
        root = ElementTree.fromstring(xml)
    except ElementTree.ParseError:  # tifffile then reads the pages as a plain TIFF's.
        return Calibration()
    for each in root.iterfind("{*}Image/{*}Pixels"):
        # tifffile is about to make a list of them, whether they are in the file or not.
        if math.prod(int(each.get(f"Size{axis}", 1)) for axis in "TZC") > _MAX_PLANES:
            raise LimitExceeded(f"the image has over {_MAX_PLANES:,} planes; split it")
    pixels = root.find("{*}Image/{*}Pixels")
    fields = {} if pixels is None else pixels.attrib
    lengths = {
        axis: (float(fields[name]), fields.get(f"{name}Unit", "µm"))
        for axis in "ZYX"
        if (name := f"PhysicalSize{axis}") in fields
    }
    step = float(fields.get("TimeIncrement", 0))
    noted = re.fullmatch(_AXES_NOTE + "([TZCYX]+)", root.findtext("{*}Image/{*}Description", ""))
    return Calibration(
        *common_unit(lengths),
        to_seconds(step, fields.get("TimeIncrementUnit", "s")),
        noted[1] if noted else "",
    )


def _from_resolution(across: float, down: float, unit: int) -> _Lengths:
    """Most programs put a printer's resolution in these tags, which is no size in the scene."""
    if unit == tifffile.RESUNIT.CENTIMETER:
        microns = 10_000
        is_physical = not any(math.isclose(across * 2.54, dpi, rel_tol=0.015) for dpi in _PRINT_DPI)
    else:
        microns = _MICRONS_PER_INCH
        is_physical = unit == tifffile.RESUNIT.INCH and across > max(_PRINT_DPI)
    return {"X": (microns / across, "µm"), "Y": (microns / down, "µm")} if is_physical else {}
