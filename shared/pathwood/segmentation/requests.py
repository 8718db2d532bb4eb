"""Strokes and options, from keyword arguments to messages."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathwood import rules, wire
from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import as_count, as_list, as_number
from pathwood.segmentation.files import LocalFile, Uploader, as_array, is_encoded
from pathwood.v1 import segmentation_pb2 as pb

Slice = Mapping[str, int]
"""Such as `{"z": 40}`."""


class MaskArguments(TypedDict, total=False):
    visible: Mapping[str, int | slice] | None
    """The part to send first, such as `{"z": 40, "y": slice(512)}`. By default, `at`."""
    only_visible: bool
    probabilities: bool
    uncertainty: bool
    min_size: float
    """Regions of a smaller area or volume take the class around them."""


class ResultArguments(TypedDict, total=False):
    min_size: float
    split: float
    """Split touching objects whose centres are at least this far apart."""
    classes: int | Iterable[int]
    """Those that are objects. By default, all but the given background, or else the lowest."""


def pack_mask(
    arguments: MaskArguments, axes: str = "", shape: Sequence[int] = ()
) -> pb.MaskOptions:
    options = pb.MaskOptions(
        only_visible=arguments.get("only_visible", False),
        probabilities=arguments.get("probabilities", False),
        uncertainty=arguments.get("uncertainty", False),
        min_size=as_number(arguments.get("min_size", 0), "min_size"),
    )
    if visible := {axis.upper(): part for axis, part in (arguments.get("visible") or {}).items()}:
        if not axes:
            raise InvalidArgument("visible is for a canvas; add the image first")
        rules.free_axes(
            axes, shape, {k: 0 if isinstance(v, slice) else v for k, v in visible.items()}
        )
        for axis, length in zip(axes, shape, strict=True):
            part = visible.get(axis, slice(None))
            start, stop, _ = (
                part.indices(length) if isinstance(part, slice) else (part, part + 1, 1)
            )
            options.visible.origin.append(start)
            options.visible.shape.append(max(0, stop - start))
    return options


def pack_results(outputs: Iterable[str], arguments: ResultArguments) -> pb.ResultOptions:
    """Each output is a name, perhaps with a format: "labels" or "labels.nii.gz"."""
    options = pb.ResultOptions(
        min_size=as_number(arguments.get("min_size", 0), "min_size"),
        split=as_number(arguments.get("split", 0), "split"),
        classes=[as_count(each, "a class") for each in as_list(arguments.get("classes"))],
    )
    for name, dot, suffix in (each.partition(".") for each in as_list(outputs)):
        options.files.add(
            output=wire.enum_number(pb.Output.DESCRIPTOR, name, "an output"), suffix=dot + suffix
        )
    return options


def label_stroke(
    labels: Any, canvas: pb.Canvas, at: Slice, background: int, uploader: Uploader
) -> pb.Stroke:
    stroke = pb.Stroke(at=pack_slice(at))
    stroke.background = as_count(background, "background", 0)
    axes, shape = rules.free_axes(canvas.axes, canvas.shape, at)
    if is_encoded(labels):
        stroke.file.CopyFrom(uploader.file(LocalFile.of(labels)))
        return stroke
    array = as_array(labels, "a stroke")
    # Axes of length 1 cannot be mistaken for others.
    if array.squeeze().shape != tuple(length for length in shape if length > 1):
        hint = '; for one slice, add at={"z": ...}' if array.ndim < len(shape) else ""
        raise InvalidArgument(
            f"the stroke has the shape {array.shape}, but the image has {shape} along {axes}{hint}"
        )
    array = _as_classes(array).reshape(shape)
    used = [
        np.flatnonzero(array.any(axis=tuple(set(range(array.ndim)) - {axis})))
        for axis in range(array.ndim)
    ]
    window = [slice(each[0], each[-1] + 1) if len(each) else slice(0, 1) for each in used]
    if math.prod((part := array[*window, ...]).shape) > wire.MESSAGE_BYTES or background:
        stroke.file.CopyFrom(uploader.file(LocalFile.of(array)))
    else:
        region = pb.Region(origin=[each.start for each in window], shape=part.shape)
        stroke.patch.CopyFrom(pb.LabelPatch(region=region, labels=part.tobytes()))
    return stroke


def line_stroke(points: ArrayLike, label: int, radius: float, at: Slice) -> pb.Stroke:
    try:
        path = np.atleast_2d(np.asarray(points, float))
    except (TypeError, ValueError):
        path = np.empty(0)
    if path.ndim != 2 or path.shape[1] != 2:
        raise InvalidArgument("a stroke's points must be one or more (x, y) pairs of numbers")
    stroke = pb.Stroke(at=pack_slice(at))
    stroke.erase, stroke.polyline.radius = label == 0, as_number(radius, "the radius")
    stroke.polyline.label = as_count(label, "the label", 0)
    stroke.polyline.points.extend(pb.Polyline.Point(x=x, y=y) for x, y in path.tolist())
    return stroke


def pack_slice(at: Slice) -> dict[str, int]:
    return {axis: as_count(index, f"at[{quote(axis)}]", 0) for axis, index in at.items()}


def _as_classes(labels: NDArray[Any]) -> NDArray[np.uint8]:
    with np.errstate(invalid="ignore"):
        classes = labels.astype(np.uint8, copy=False)
    if classes is not labels and (wrong := labels[classes != labels]).size:
        raise InvalidArgument(
            f"the stroke holds {wrong[0]}; use whole numbers from 1 to {rules.MAX_CLASS} for "
            "classes, and 0 for none"
        )
    return classes
