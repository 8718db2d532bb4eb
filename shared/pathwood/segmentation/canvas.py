"""Handles on an image that a segmenter is asked about, and on one that is painted on."""

import functools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathwood.connection import Connection
from pathwood.errors import InvalidArgument, quote
from pathwood.exports import replacing
from pathwood.inputs import PathLike, as_count
from pathwood.queries import check_arguments
from pathwood.segmentation import requests
from pathwood.segmentation.files import Uploader, as_array
from pathwood.segmentation.requests import MaskArguments, ResultArguments, Slice
from pathwood.segmentation.results import Segmentation
from pathwood.segmentation.series import SUFFIX
from pathwood.segmentation.viewing import ViewArguments, pack_view, read_tile
from pathwood.v1 import segmentation_pb2 as pb


class StrokeArguments(MaskArguments, total=False):
    at: Slice | None
    """The slice that the stroke lies on, such as `{"z": 40}`."""
    number: int
    """Its place among the canvas's strokes. By default, the next."""
    replace: bool
    """Remove all earlier labels first."""
    predict: bool
    """False only stores it."""
    wait: bool
    """False returns as soon as it is stored, for `Segmentation.updates`."""


class Subject:
    """An image to segment."""

    axes = ""
    shape: tuple[int, ...] = ()

    def __init__(
        self, connection: Connection, segmenter: pb.Segmenter, subject: pb.Subject
    ) -> None:
        self._connection, self._segmenter, self._subject = connection, segmenter, subject
        self._service = connection.segmentation

    def segment(self, *, wait: bool = True, **arguments: Unpack[MaskArguments]) -> Segmentation:
        check_arguments(arguments, MaskArguments)
        options = requests.pack_mask(arguments, self.axes, self.shape)
        result = self._read(self._ask(options), options)
        return result.check() if wait else result

    def export(
        self, path: PathLike, output: str = "labels", **arguments: Unpack[ResultArguments]
    ) -> None:
        """Write one output in the format of the path's suffix, keeping the axes and spacing."""
        if not (suffix := SUFFIX.search(Path(path).name)):
            raise InvalidArgument(f"{quote(path)} names no format; end it with one, such as .tif")
        save_pieces(path, self._fetch(output + suffix[0], arguments))

    def objects(self, **arguments: Unpack[ResultArguments]) -> list[dict[str, Any]]:
        """A row for each object: its class, size, centroid and mean intensity."""
        table = b"".join(piece.data for piece in self._fetch("objects.jsonl", arguments))
        return [json.loads(line) for line in table.splitlines()]

    def _ask(self, options: pb.MaskOptions) -> Iterator[pb.MaskUpdate]:
        request = pb.SegmentRequest(
            segmenter=self._segmenter.name, subject=self._subject, mask=options
        )
        return self._service.Segment(request)

    def _read(self, stream: Iterator[pb.MaskUpdate], options: pb.MaskOptions) -> Segmentation:
        return Segmentation(stream, options, lambda: self._ask(options))

    def _fetch(self, output: str, arguments: ResultArguments) -> Iterator[pb.ResultPiece]:
        check_arguments(arguments, ResultArguments)
        options = requests.pack_results([output], arguments)
        return self._service.ExportResults(
            pb.ExportResultsRequest(
                segmenter=self._segmenter.name, subject=self._subject, results=options
            )
        )


class Canvas(Subject):
    """A stored image. Each stroke is on the server's disk before its method returns."""

    def __init__(self, connection: Connection, segmenter: pb.Segmenter, message: pb.Canvas) -> None:
        super().__init__(connection, segmenter, pb.Subject(canvas=message.name))
        self._message, self._names = message, {"segmenter": segmenter.name, "canvas": message.name}
        self.name, self.channels = message.name, message.channels
        self.axes, self.shape = message.axes, tuple(message.shape)
        self.spacing, self.unit = tuple(message.spacing) or None, message.unit

    def __repr__(self) -> str:
        return f"<Canvas {self.name}: {self.shape} along {self.axes}>"

    @property
    def strokes(self) -> int:
        """How many it had when this handle was made or refreshed."""
        return self._message.strokes

    @property
    def labels(self) -> NDArray[np.uint8]:
        """What all the strokes add up to."""
        ask = functools.partial(self._service.GetLabels, pb.GetLabelsRequest(**self._names))
        return Segmentation(ask(), pb.MaskOptions(), ask).mask

    def view(self, layer: str = "image", **arguments: Unpack[ViewArguments]) -> NDArray[np.uint8]:
        """A part of one plane of the "image", the "labels", the "mask" or the "uncertainty".

        It is (rows, columns), with a last axis of RGB for an image of several channels.
        """
        request = pack_view(layer, arguments, self.channels)
        request.MergeFrom(pb.GetTileRequest(segmenter=self._segmenter.name, canvas=self.name))
        return read_tile(self._service.GetTile(request))

    def scribble(
        self,
        labels: ArrayLike | PathLike,
        *,
        background: int = 0,
        **arguments: Unpack[StrokeArguments],
    ) -> Segmentation:
        """Paint an array or a label file over the earlier strokes: 0 for none, 1.. for classes.

        Where every pixel is labelled, `background` is the class that 0 stands for. The segmenter
        remembers it, and does not take it for an object.
        """
        return self._add(self._label_stroke(labels, arguments, background), arguments)

    def draw(
        self, points: ArrayLike, label: int, radius: float = 2, **arguments: Unpack[StrokeArguments]
    ) -> Segmentation:
        """Paint along (x, y) points with a round brush. A label of 0 erases."""
        stroke = requests.line_stroke(points, label, radius, arguments.get("at") or {})
        return self._add(stroke, arguments)

    def erase(self, where: ArrayLike, **arguments: Unpack[StrokeArguments]) -> Segmentation:
        """Remove the labels where an array is not 0."""
        stroke = self._label_stroke(as_array(where, "a stroke") != 0, arguments)
        stroke.erase = True
        return self._add(stroke, arguments)

    def undo(
        self, *, predict: bool = True, wait: bool = True, **arguments: Unpack[MaskArguments]
    ) -> Segmentation:
        """Take back the last stroke or erasure."""
        check_arguments(arguments, MaskArguments)
        options = requests.pack_mask(arguments, self.axes, self.shape)
        request = pb.UndoStrokeRequest(mask=options if predict else None, **self._names)
        result = self._read(self._service.UndoStroke(request), options)
        return result.wait() if wait else result

    def refresh(self) -> Self:
        self._message = self._service.GetCanvas(pb.GetCanvasRequest(**self._names))
        return self

    def delete(self) -> None:
        """The segmenter forgets its strokes."""
        self._service.DeleteCanvas(pb.DeleteCanvasRequest(**self._names))

    def _label_stroke(
        self, labels: object, arguments: StrokeArguments, background: int = 0
    ) -> pb.Stroke:
        uploader = Uploader(self._connection, self._segmenter)
        return requests.label_stroke(
            labels, self._message, arguments.get("at") or {}, background, uploader
        )

    def _add(self, stroke: pb.Stroke, arguments: StrokeArguments) -> Segmentation:
        check_arguments(arguments, StrokeArguments)
        arguments.setdefault("visible", arguments.get("at") or {})
        stroke.replace = arguments.get("replace", False)
        options = requests.pack_mask(arguments, self.axes, self.shape)
        request = pb.AddStrokeRequest(
            number=as_count(arguments.get("number", 0), "number", 0),
            stroke=stroke,
            mask=options if arguments.get("predict", True) else None,
            **self._names,
        )
        result = self._read(self._service.AddStroke(request), options)
        return result.wait() if arguments.get("wait", True) else result


def save_pieces(path: PathLike, pieces: Iterable[pb.ResultPiece]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        file.writelines(piece.data for piece in pieces)
