"""Segmenters, canvases, masks and reports as the contract has them."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import Message

from pathwood import wire
from pathwood.queries import set_options
from pathwood.v1 import segmentation_pb2 as pb
from pathwood.v1 import types_pb2
from pathwood_runtime.catalog.segmenters import Canvas, Segmenter
from pathwood_runtime.imaging.geometry import Geometry, rearrange
from pathwood_runtime.settings import Settings
from pathwood_services.segmentation.assessment import Scores
from pathwood_services.segmentation.brushes import AXES, read_region
from pathwood_services.segmentation.legend import Legend
from pathwood_services.segmentation.model import Model
from pathwood_services.segmentation.painting import Painting
from pathwood_services.segmentation.prediction import CERTAIN, Piece, Prediction
from pathwood_services.segmentation.store import History
from pathwood_services.segmentation.suggestions import Spot, best_spots, doubtful_spots
from pathwood_services.segmentation.workshop import legend_of, recipe_of

SUPERSEDED = pb.MaskUpdate(ending=pb.MaskUpdate.Ending(superseded=True))

_ROOM_FOR_OTHER_FIELDS = 256 << 10


def pack_options(message: Message, options: Any) -> bytes:
    """With every field set, so that a stored segmenter keeps its options when defaults change."""
    return set_options(message, dataclasses.asdict(options)).SerializeToString()


def describe_segmenter(segmenter: Segmenter, settings: Settings) -> pb.Segmenter:
    recipe = recipe_of(segmenter) if segmenter.recipe else None
    return pb.Segmenter(
        name=segmenter.name,
        features=pb.FeatureOptions.FromString(segmenter.features),
        learning=pb.LearningOptions.FromString(segmenter.learning),
        channels=recipe.channels if recipe else 0,
        dimensions=recipe.dimensions if recipe else 0,
        inline_bytes=max(0, settings.max_request_bytes - _ROOM_FOR_OTHER_FIELDS),
        max_file_bytes=settings.max_segment_bytes,
        create_time=wire.pack_time(segmenter.created_at),
        classes=[pb.ClassStyle(**each._asdict()) for each in legend_of(segmenter).styles],
    )


def describe_classes(legend: Legend, labels: Iterable[int]) -> list[pb.ClassStyle]:
    return [pb.ClassStyle(**legend.style(label)._asdict()) for label in labels]


def describe_canvas(canvas: Canvas, history: History) -> pb.Canvas:
    geometry = Geometry.from_json(canvas.geometry)
    spacing = dict(zip("ZYX", geometry.spacing or (), strict=False))
    return pb.Canvas(
        name=canvas.name,
        axes=geometry.mask_axes,
        shape=geometry.mask_shape,
        channels=geometry.shape[-1],
        spacing=[spacing[axis] for axis in geometry.axes if axis in spacing],
        unit=geometry.unit,
        strokes=history.added - history.undone,
        last_stroke=history.last_number,
    )


def describe_scores(scores: Scores, model: Model, out_of_bag_error: float) -> pb.SegmenterReport:
    columns = (scores.classes, scores.pixels, scores.sensitivity, scores.dice, scores.iou)
    importance, names = model.forests[-1].importance, model.feature_names
    return pb.SegmenterReport(
        accuracy=scores.accuracy,
        g_mean=scores.g_mean,
        classes=[
            pb.SegmenterReport.ClassScores(
                label=label, pixels=pixels, sensitivity=found, dice=dice, iou=iou
            )
            for label, pixels, found, dice, iou in zip(*columns, strict=True)
        ],
        out_of_bag_error=None if math.isnan(out_of_bag_error) else out_of_bag_error,
        importance=[
            types_pb2.Weight(name=names[at], weight=importance[at])
            for at in np.argsort(-importance, kind="stable")
        ],
    )


def file_pieces(path: Path, **about: Any) -> Iterator[pb.ResultPiece]:
    """At least one, so that an empty file arrives too."""
    with path.open("rb") as file:
        for _ in range(0, max(1, path.stat().st_size), wire.MESSAGE_BYTES):
            yield pb.ResultPiece(data=file.read(wire.MESSAGE_BYTES), **about)


def mask_updates(
    prediction: Prediction, options: pb.MaskOptions, is_stale: Callable[[], bool] | None
) -> Iterator[pb.MaskUpdate]:
    """`is_stale` is given for a canvas, whose strokes may change meanwhile."""
    geometry = prediction.specimen.geometry
    axes, classes = geometry.mask_axes, prediction.model.classes
    prediction = dataclasses.replace(prediction, with_shares=options.probabilities)
    visible = read_region(options.visible, geometry) if options.HasField("visible") else None
    yield _header(geometry, classes.tolist())
    if options.min_size:
        pieces = prediction.cleaned(options.min_size)
    else:
        pieces = prediction.pieces(visible, only_first=options.only_visible)
    spots: list[Spot] = []
    for piece in pieces:
        if is_stale and is_stale():
            yield SUPERSEDED
            return
        if visible and options.only_visible:
            if piece.frame not in visible.frames or piece.window.overlap(visible.window).empty:
                continue
            piece = piece.part(piece.window.overlap(visible.window))
        yield from _patches(piece, axes, options.uncertainty)
        spots += doubtful_spots(piece) if is_stale else ()
    yield pb.MaskUpdate(ending=pb.MaskUpdate.Ending(suggestions=suggest(spots, axes)))


def suggest(spots: Iterable[Spot], axes: str) -> list[pb.MaskUpdate.Suggestion]:
    return [
        pb.MaskUpdate.Suggestion(position=_along(spot.position, axes), uncertainty=spot.uncertainty)
        for spot in best_spots(spots)
    ]


def painted_labels(painting: Painting, geometry: Geometry) -> Iterator[pb.MaskUpdate]:
    yield _header(geometry, [])
    for frame, block in painting.blocks:
        labels = painting.labels(frame, block)
        piece = Piece(frame, block, labels, margins=labels, shares=labels[None][:0])
        yield from _patches(piece, geometry.mask_axes, with_uncertainty=False)
    yield pb.MaskUpdate(ending=pb.MaskUpdate.Ending())


def _header(geometry: Geometry, classes: list[int]) -> pb.MaskUpdate:
    header = pb.MaskUpdate.Header(
        axes=geometry.mask_axes, shape=geometry.mask_shape, classes=classes
    )
    return pb.MaskUpdate(header=header)


def _patches(piece: Piece, axes: str, with_uncertainty: bool) -> Iterator[pb.MaskUpdate]:
    _, height, width = piece.window.shape
    rows = max(1, wire.MESSAGE_BYTES // (width * (2 + len(piece.shares))))
    steps = (
        max(1, rows // height),
        rows if rows < height else piece.window.stop[1],
        piece.window.stop[2],
    )
    for window in piece.window.blocks(steps):
        part, update = piece.part(window), pb.MaskUpdate()
        update.patch.region.origin[:] = _along((piece.frame, *window.start), axes)
        update.patch.region.shape[:] = _along((1, *window.shape), axes)
        update.patch.labels = rearrange(part.labels, "ZYX", axes).tobytes()
        if with_uncertainty:
            update.patch.uncertainty = rearrange(CERTAIN - part.margins, "ZYX", axes).tobytes()
        update.patch.probabilities = rearrange(part.shares, "CZYX", f"C{axes}").tobytes()
        yield update


def _along(values: Sequence[int], axes: str) -> list[int]:
    return [values[AXES.index(axis)] for axis in axes]
