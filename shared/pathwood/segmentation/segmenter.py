"""A handle on something that learns to segment."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Unpack

from pathwood import wire
from pathwood.collection import Collection
from pathwood.connection import Connection, pages
from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import PathLike, as_count, as_list
from pathwood.job import Job, cancelled_on_error
from pathwood.queries import check_arguments, set_options
from pathwood.segmentation.batch import Batch, Feeder
from pathwood.segmentation.canvas import Canvas, Subject, save_pieces
from pathwood.segmentation.files import (
    FileLike,
    ImageSource,
    LayoutArguments,
    LocalFile,
    Uploader,
    pack_layout,
)
from pathwood.segmentation.requests import MaskArguments, ResultArguments, pack_results
from pathwood.segmentation.results import Report, Segmentation
from pathwood.segmentation.series import find_images
from pathwood.segmentation.viewing import ClassStyle
from pathwood.v1 import segmentation_pb2 as pb


class PredictArguments(LayoutArguments, MaskArguments, total=False):
    pass


class BatchArguments(LayoutArguments, ResultArguments, total=False):
    outputs: Sequence[str]
    """Such as `["labels", "objects.xlsx"]`. By default, the labels."""


class Segmenter:
    """It learns from the strokes on all of its canvases."""

    def __init__(self, connection: Connection, message: pb.Segmenter) -> None:
        self._connection, self._message = connection, message
        self._service = connection.segmentation
        self.name = message.name
        self.mode: str = self.options["mode"]

    def __repr__(self) -> str:
        return f"<Segmenter {self.name}: {self.mode}>"

    @property
    def options(self) -> dict[str, Any]:
        return wire.plain_fields(self._message.features) | wire.plain_fields(self._message.learning)

    @property
    def classes(self) -> dict[int, ClassStyle]:
        """Those that have been named or coloured."""
        return {each.label: ClassStyle(each.name, each.colour) for each in self._message.classes}

    def name_class(self, label: int, name: str, colour: str = "") -> None:
        """For the page and for results. `colour` is like "#56b4e9", or empty for the default."""
        request = pb.UpdateSegmenterRequest(segmenter=self.name)
        request.classes.add(label=as_count(label, "a class"), name=name, colour=colour)
        self._message = self._service.UpdateSegmenter(request)

    def configure(self, /, **options: Any) -> None:
        """Change how the forest learns, as in `trees=100`. The strokes stay."""
        learning = set_options(pb.LearningOptions(), options)
        request = pb.UpdateSegmenterRequest(segmenter=self.name, learning=learning)
        self._message = self._service.UpdateSegmenter(request)

    def add_image(
        self, image: ImageSource, name: str | None = None, **layout: Unpack[LayoutArguments]
    ) -> Canvas:
        """Store an image to paint on. The same image under the same name is the same canvas."""
        check_arguments(layout, LayoutArguments)
        files = self._uploader().image(image, layout)
        request = pb.AddImageRequest(segmenter=self.name, canvas=name or "", image=files)
        return Canvas(self._connection, self._message, self._service.AddImage(request))

    def canvas(self, name: str) -> Canvas:
        request = pb.GetCanvasRequest(segmenter=self.name, canvas=name)
        return Canvas(self._connection, self._message, self._service.GetCanvas(request))

    def canvases(self) -> list[Canvas]:
        replies = pages(self._service.ListCanvases, pb.ListCanvasesRequest(segmenter=self.name))
        return [
            Canvas(self._connection, self._message, each)
            for reply in replies
            for each in reply.canvases
        ]

    def open(self, image: ImageSource, **layout: Unpack[LayoutArguments]) -> Subject:
        """An image to segment, export or measure, which is not stored."""
        check_arguments(layout, LayoutArguments)
        subject = pb.Subject(image=self._uploader().image(image, layout))
        return Subject(self._connection, self._message, subject)

    def predict(self, image: ImageSource, **arguments: Unpack[PredictArguments]) -> Segmentation:
        check_arguments(arguments, PredictArguments)
        subject = self.open(image, **_only(arguments, LayoutArguments))
        return subject.segment(**_only(arguments, MaskArguments))

    def predict_folder(
        self,
        folder: PathLike,
        *,
        channels: Sequence[str] = (),
        exclude: PathLike | None = None,
        progress: Callable[[Job], None] | None = None,
        **arguments: Unpack[BatchArguments],
    ) -> Batch:
        """Start a job on every image in a folder. Those that an earlier one did are not redone.

        With `channels=["_dapi", "_gfp"]`, files whose names differ only so are one image.
        `exclude` is a subfolder to pass over, such as the one that the results are saved in.
        """
        images = find_images(folder, as_list(channels), exclude)
        feeder = self._start(
            pb.StartBatchRequest(total=len(images.files) + len(images.failures)),
            arguments,
            progress,
        )
        with cancelled_on_error(feeder.batch):
            feeder.send_folder(images)
            return feeder.finish()

    def predict_collection(
        self,
        collection: Collection,
        filter: Mapping[str, Any] | None = None,
        *,
        previews: bool = False,
        progress: Callable[[Job], None] | None = None,
        **arguments: Unpack[BatchArguments],
    ) -> Batch:
        """Start a job on a collection's originals, or else on its `previews`."""
        collection = collection.resolve()
        checksums = {item.id: item.checksum for item in collection.items(filter)}
        request = pb.StartBatchRequest(
            collection=collection.name, previews=previews, total=len(checksums)
        )
        feeder = self._start(request, arguments, progress)
        with cancelled_on_error(feeder.batch):
            feeder.send_items(checksums)
            return feeder.finish()

    def evaluate(
        self,
        cases: Iterable[tuple[ImageSource, FileLike]] = (),
        *,
        background: int | None = None,
        **layout: Unpack[LayoutArguments],
    ) -> Report:
        """Score on pairs of an image and its true labels, or else on held-out strokes.

        `background` is the class of the truth's zeros: by default the segmenter's, and 0 for none.
        """
        check_arguments(layout, LayoutArguments)
        uploader, request = self._uploader(), pb.EvaluateSegmenterRequest(segmenter=self.name)
        if background is not None:
            request.background = as_count(background, "background", 0)
        for image, truth in cases:
            request.cases.add(
                image=uploader.image(image, layout), truth=uploader.file(LocalFile.of(truth))
            )
        return Report.read(self._service.EvaluateSegmenter(request))

    def save(self, path: PathLike) -> None:
        """Write the model as one file, for `Client.import_segmenter`."""
        save_pieces(path, self._service.ExportModel(pb.ExportModelRequest(segmenter=self.name)))

    def _uploader(self) -> Uploader:
        return Uploader(self._connection, self._message)

    def _start(
        self,
        request: pb.StartBatchRequest,
        arguments: BatchArguments,
        progress: Callable[[Job], None] | None,
    ) -> Feeder:
        check_arguments(arguments, BatchArguments)
        request.segmenter = self.name
        request.results.CopyFrom(pack_results(arguments.get("outputs", ()), arguments))
        request.layout.CopyFrom(pack_layout(arguments))
        job = self._service.StartBatch(request)
        return Feeder(self._connection, self._message, job, progress)


def set_segmenter_options(request: pb.CreateSegmenterRequest, options: Mapping[str, Any]) -> None:
    homes = {
        name: part
        for part in (request.features, request.learning)
        for name in part.DESCRIPTOR.fields_by_name
    }
    for name, value in options.items():
        if name not in homes:
            raise InvalidArgument(
                f"there is no option {quote(name)}; choose from {', '.join(homes)}"
            )
        set_options(homes[name], {name: value})


def _only(arguments: Mapping[str, Any], kind: type) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name in kind.__annotations__}
