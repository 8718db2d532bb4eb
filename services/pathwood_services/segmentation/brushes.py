"""From a stroke in a request to the pixels that it paints."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pathwood import rules
from pathwood.errors import InvalidArgument
from pathwood.v1 import segmentation_pb2 as pb
from pathwood_runtime.imaging.geometry import Geometry, rearrange
from pathwood_services.segmentation.files import Files
from pathwood_services.segmentation.painting import Dab, label_dabs, line_dabs
from pathwood_services.segmentation.prediction import Region
from pathwood_services.segmentation.windows import Window

AXES = "TZYX"

_WIDEST_BRUSH = 1000
_MOST_POINTS = 10_000
_FURTHEST_POINT = 2**30


def read_stroke(stroke: pb.Stroke, geometry: Geometry, files: Files) -> list[Dab]:
    axes, shape = rules.free_axes(geometry.mask_axes, geometry.mask_shape, stroke.at)
    origin = _origin(stroke.at)
    if stroke.background and not stroke.HasField("file"):
        raise InvalidArgument("background is for a label file; paint that class as any other")
    match stroke.WhichOneof("kind"):
        case "file":
            return list(
                label_dabs(files.labels(stroke.file, axes, shape, stroke.background), origin)
            )
        case "patch":
            region, data = stroke.patch.region, stroke.patch.labels
            _check_region(region, axes, shape, "the stroke")
            if len(data) != math.prod(region.shape):
                raise InvalidArgument(
                    f"the stroke has {len(data)} labels, but its region has the shape "
                    f"{tuple(region.shape)}; give a byte for each pixel"
                )
            labels = rearrange(np.frombuffer(data, np.uint8).reshape(region.shape), axes, AXES)
            return list(
                label_dabs(labels, np.add(origin, _along_all(region.origin, axes, 0)).tolist())
            )
        case "polyline":
            return _draw(stroke, geometry)
    raise InvalidArgument("the stroke is empty; give it a polyline, a patch or a file")


def read_region(region: pb.Region, geometry: Geometry) -> Region:
    axes = geometry.mask_axes
    _check_region(region, axes, geometry.mask_shape, "the visible part")
    (first, *start), (count, *shape) = (
        _along_all(region.origin, axes, 0),
        _along_all(region.shape, axes, 1),
    )
    return Region(range(first, first + count), Window.of(shape, start))


def read_plane(at: Mapping[str, int], geometry: Geometry, subject: str) -> tuple[int, Window, int]:
    """The frame and the plane that `at` leaves, and the axis that the plane lies across."""
    free = dict(zip(*rules.free_axes(geometry.mask_axes, geometry.mask_shape, at), strict=True))
    frames, *shape = (free.get(axis, 1) for axis in AXES)
    if frames > 1 or 1 not in shape:
        missing = ", ".join(f'"{axis.lower()}": 0' for axis in "TZ" if free.get(axis, 1) > 1)
        raise InvalidArgument(f"{subject} lies in one plane; say which, as in at={{{missing}}}")
    frame, *start = _origin(at)
    return frame, Window.of(shape, start), shape.index(1)


def _origin(at: Mapping[str, int]) -> list[int]:
    fixed = {axis.upper(): index for axis, index in at.items()}
    return [fixed.get(axis, 0) for axis in AXES]


def _draw(stroke: pb.Stroke, geometry: Geometry) -> list[Dab]:
    line, plane = stroke.polyline, read_plane(stroke.at, geometry, "a polyline")
    points = [(point.x, point.y) for point in line.points]
    if not 0 < len(points) <= _MOST_POINTS or not (np.abs(points) < _FURTHEST_POINT).all():
        raise InvalidArgument(f"a polyline needs from 1 to {_MOST_POINTS} finite points")
    if not 0 <= line.radius <= _WIDEST_BRUSH:
        raise InvalidArgument(f"the radius is {line.radius:g}; give from 0 to {_WIDEST_BRUSH}")
    label = 1 if stroke.erase else rules.check_class(line.label)
    if not (dabs := list(line_dabs(points, line.radius, label, *plane))):
        raise InvalidArgument(
            "the polyline lies outside the image; give points as (x, y) in pixels"
        )
    return dabs


def _check_region(region: pb.Region, axes: str, shape: Sequence[int], subject: str) -> None:
    origin, sizes = tuple(region.origin), tuple(region.shape)
    if not len(origin) == len(sizes) == len(shape) or any(
        not 0 < size <= length - start
        for start, size, length in zip(origin, sizes, shape, strict=True)
    ):
        raise InvalidArgument(
            f"{subject} has the shape {sizes} from {origin}, which does not lie within the "
            f"image's shape {tuple(shape)} along {axes}"
        )


def _along_all(values: Sequence[int], axes: str, default: int) -> list[int]:
    return [values[axes.index(axis)] if axis in axes else default for axis in AXES]
