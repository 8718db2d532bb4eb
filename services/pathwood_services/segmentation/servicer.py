"""SegmentationService."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import sqlalchemy as sa
from google.protobuf.empty_pb2 import Empty

from pathwood import wire
from pathwood.errors import FailedPrecondition, InvalidArgument
from pathwood.v1 import jobs_pb2, types_pb2
from pathwood.v1 import segmentation_pb2 as pb
from pathwood_runtime import paging
from pathwood_runtime.blobs import upload_key
from pathwood_runtime.catalog import schema
from pathwood_runtime.catalog.segmenters import Canvas, Segmenter, find_canvas, find_segmenter
from pathwood_runtime.imaging.geometry import Geometry
from pathwood_runtime.runtime import Runtime
from pathwood_runtime.servicer import HOURLY, Chore, Servicer
from pathwood_runtime.uploads import store_upload
from pathwood_services.segmentation import (
    assessment,
    batches,
    messages,
    outputs,
    records,
    store,
    tiles,
)
from pathwood_services.segmentation.brushes import read_region, read_stroke
from pathwood_services.segmentation.files import UNOWNED, request_files
from pathwood_services.segmentation.model import Model
from pathwood_services.segmentation.painting import Stroke
from pathwood_services.segmentation.prediction import Prediction
from pathwood_services.segmentation.trees.lanes import Codes
from pathwood_services.segmentation.warm_up import warm_up
from pathwood_services.segmentation.workshop import Workshop, legend_of

Receipt = pb.MaskUpdate.Receipt


class SegmentationServicer(Servicer):
    contract = pb.DESCRIPTOR.services_by_name["SegmentationService"]

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._catalog, self._settings = runtime.catalog, runtime.settings
        self._strokes = store.open_store(runtime.settings.data_dir)
        self._workshop = Workshop(runtime, self._strokes)
        with runtime.scratch.folder() as folder:
            warm_up(folder)

    def chores(self) -> Sequence[Chore]:
        return [
            Chore(HOURLY, self._workshop.forget_deleted),
            Chore(HOURLY, self._strokes.forget_old_replies),
        ]

    def close(self) -> None:
        self._workshop.close()
        self._strokes.close()

    def create_segmenter(self, request: pb.CreateSegmenterRequest) -> pb.Segmenter:
        return self._write_segmenter(request, records.NewSegmenter(self.runtime, request).commit)

    def get_segmenter(self, request: pb.GetSegmenterRequest) -> pb.Segmenter:
        return messages.describe_segmenter(self._segmenter(request.segmenter), self._settings)

    def list_segmenters(self, request: pb.ListSegmentersRequest) -> pb.ListSegmentersResponse:
        table = schema.segmenters
        with self._catalog.read() as connection:
            rows, token = paging.select_page(connection, table.select(), table.c.id, request)
        found = [messages.describe_segmenter(Segmenter(*row), self._settings) for row in rows]
        return pb.ListSegmentersResponse(segmenters=found, next_page_token=token)

    def update_segmenter(self, request: pb.UpdateSegmenterRequest) -> pb.Segmenter:
        return self._write_segmenter(request, lambda each: records.change_segmenter(each, request))

    def delete_segmenter(self, request: pb.DeleteSegmenterRequest) -> Empty:
        return self._delete(request, lambda each: records.delete_segmenter(each, request))

    def upload_file(self, requests: Iterator[pb.UploadFileRequest]) -> types_pb2.UploadRange:
        first = next(requests, pb.UploadFileRequest())
        owner = self._segmenter(first.segmenter).owner if first.segmenter else UNOWNED
        pieces = (request.data for request in itertools.chain([first], requests))
        return store_upload(
            self.runtime, pieces, lambda name: upload_key(owner, name), "max_segment_bytes"
        )

    def add_image(self, request: pb.AddImageRequest) -> pb.Canvas:
        segmenter = self._segmenter(request.segmenter)
        with request_files(self.runtime, segmenter.owner) as files:
            raster = files.image(request.image.files, request.image.layout)
            new = records.NewCanvas(self.runtime, segmenter, request.canvas, raster)
            added = self._catalog.write_once(
                request, pb.Canvas, lambda connection: self._describe(new.commit(connection))
            )
        self._workshop.look_ahead(*self._canvas(segmenter.name, added.name))
        return added

    def get_canvas(self, request: pb.GetCanvasRequest) -> pb.Canvas:
        return self._describe(self._canvas(request.segmenter, request.canvas)[1])

    def list_canvases(self, request: pb.ListCanvasesRequest) -> pb.ListCanvasesResponse:
        table = schema.canvases
        own = table.select().where(table.c.segmenter_id == self._segmenter(request.segmenter).id)
        with self._catalog.read() as connection:
            rows, token = paging.select_page(connection, own, table.c.id, request)
        found = [self._describe(Canvas(*row)) for row in rows]
        return pb.ListCanvasesResponse(canvases=found, next_page_token=token)

    def delete_canvas(self, request: pb.DeleteCanvasRequest) -> Empty:
        return self._delete(request, lambda connection: records.delete_canvas(connection, request))

    def add_stroke(self, request: pb.AddStrokeRequest) -> Iterator[pb.MaskUpdate]:
        segmenter, canvas = self._canvas(request.segmenter, request.canvas)
        with request_files(self.runtime, segmenter.owner) as files:
            dabs = read_stroke(request.stroke, Geometry.from_json(canvas.geometry), files)
        given = request.stroke
        stroke = Stroke(request.number, given.erase, dabs)

        def add(connection: sa.Connection) -> int:
            return store.add_stroke(
                connection, canvas, stroke, replaces=given.replace, background=given.background
            )

        return self._paint(request, segmenter, canvas, add)

    def undo_stroke(self, request: pb.UndoStrokeRequest) -> Iterator[pb.MaskUpdate]:
        segmenter, canvas = self._canvas(request.segmenter, request.canvas)
        return self._paint(request, segmenter, canvas, lambda each: store.undo_stroke(each, canvas))

    def get_labels(self, request: pb.GetLabelsRequest) -> Iterator[pb.MaskUpdate]:
        segmenter, canvas = self._canvas(request.segmenter, request.canvas)
        painting = self._workshop.painting(segmenter, canvas)
        return messages.painted_labels(painting, Geometry.from_json(canvas.geometry))

    def get_tile(self, request: pb.GetTileRequest) -> pb.Tile:
        segmenter, canvas = self._canvas(request.segmenter, request.canvas)
        view = tiles.View.read(request, Geometry.from_json(canvas.geometry))
        match request.layer:
            case pb.LAYER_UNSPECIFIED | pb.LAYER_IMAGE:
                specimen = self._workshop.specimen(segmenter, canvas)
                return tiles.image_tile(view, specimen, request.channels)
            case pb.LAYER_LABELS:
                painting = self._workshop.painting(segmenter, canvas)
                return tiles.labels_tile(view, painting, legend_of(segmenter))
            case pb.LAYER_MASK | pb.LAYER_UNCERTAINTY:
                try:
                    prediction = self._workshop.prediction(segmenter, canvas)
                except FailedPrecondition as error:
                    return pb.Tile(step=view.step, untaught=str(error))
                doubt = request.layer == pb.LAYER_UNCERTAINTY
                return tiles.judged_tile(view, prediction, uncertainty=doubt)
        raise InvalidArgument("there is no such layer; choose image, labels, mask or uncertainty")

    def segment(self, request: pb.SegmentRequest) -> Iterator[pb.MaskUpdate]:
        if request.subject.HasField("canvas"):
            segmenter, canvas = self._canvas(request.segmenter, request.subject.canvas)
            self._check(request.mask, Geometry.from_json(canvas.geometry))
            yield from self._follow(
                segmenter, canvas, self._workshop.revision(canvas), request.mask
            )
            return
        with self._prediction(self._segmenter(request.segmenter), request.subject) as prediction:
            self._check(request.mask, prediction.specimen.geometry)
            yield from messages.mask_updates(prediction, request.mask, None)

    def export_results(self, request: pb.ExportResultsRequest) -> Iterator[pb.ResultPiece]:
        outputs.wanted_files(request.results)
        subject, segmenter = request.subject, self._segmenter(request.segmenter)
        name = subject.canvas or next((file.name for file in subject.image.files), "")
        with (
            self._prediction(segmenter, subject) as prediction,
            self.runtime.scratch.folder() as folder,
        ):
            results = outputs.Results(prediction, request.results, folder, self._settings)
            for file in results.write(name, check=lambda: None):
                about = {"output": file.output, "suffix": file.suffix, "name": file.path.name}
                yield from messages.file_pieces(file.path, **about)

    def export_model(self, request: pb.ExportModelRequest) -> Iterator[pb.ResultPiece]:
        data = self._workshop.trained(self._segmenter(request.segmenter)).model.to_bytes()
        for piece in wire.slices(data, wire.MESSAGE_BYTES):
            yield pb.ResultPiece(suffix=".safetensors", data=bytes(piece))

    def evaluate_segmenter(self, request: pb.EvaluateSegmenterRequest) -> pb.SegmenterReport:
        segmenter = self._segmenter(request.segmenter)
        trained = self._workshop.trained(segmenter)
        if request.cases:
            background = request.background if request.HasField("background") else None
            pairs = (
                self._compare(segmenter, trained.model, case, background) for case in request.cases
            )
            scores = assessment.Scores.of(itertools.chain.from_iterable(pairs))
        else:
            scores = assessment.hold_out_strokes(trained.model, trained.lessons)
        error = assessment.out_of_bag_error(trained.model, trained.lessons)
        return messages.describe_scores(scores, trained.model, error)

    def start_batch(self, request: pb.StartBatchRequest) -> jobs_pb2.Job:
        outputs.wanted_files(request.results)
        segmenter = self._segmenter(request.segmenter)
        model = self._workshop.trained(segmenter).model
        return batches.start_batch(self.runtime, request, segmenter, model)

    def add_to_batch(self, request: pb.AddToBatchRequest) -> pb.AddToBatchResponse:
        return batches.add_to_batch(self.runtime, request)

    def get_batch_results(self, request: pb.GetBatchResultsRequest) -> Iterator[pb.ResultPiece]:
        return batches.batch_results(self.runtime, request)

    def _paint(
        self,
        request: pb.AddStrokeRequest | pb.UndoStrokeRequest,
        segmenter: Segmenter,
        canvas: Canvas,
        change: Callable[[sa.Connection], int],
    ) -> Iterator[pb.MaskUpdate]:
        def commit(connection: sa.Connection) -> Receipt:
            number = change(connection)
            return Receipt(stroke=number, revision=store.history(connection, canvas).revision)

        self._check(request.mask, Geometry.from_json(canvas.geometry))
        receipt = self._strokes.write_once(request, Receipt, commit)
        yield pb.MaskUpdate(receipt=receipt)
        if request.HasField("mask"):
            yield from self._follow(segmenter, canvas, receipt.revision, request.mask)

    def _follow(
        self, segmenter: Segmenter, canvas: Canvas, revision: int, options: pb.MaskOptions
    ) -> Iterator[pb.MaskUpdate]:
        """The canvas's mask, for as long as the canvas stays at that revision."""

        def is_stale() -> bool:
            return self._workshop.revision(canvas) != revision

        if is_stale():
            yield messages.SUPERSEDED
        else:
            yield from messages.mask_updates(
                self._workshop.prediction(segmenter, canvas), options, is_stale
            )

    @contextmanager
    def _prediction(self, segmenter: Segmenter, subject: pb.Subject) -> Iterator[Prediction]:
        if subject.HasField("canvas"):
            yield self._workshop.prediction(*self._canvas(segmenter.name, subject.canvas))
            return
        model = self._workshop.trained(segmenter).model
        with request_files(self.runtime, segmenter.owner) as files:
            yield Prediction.of_image(model, files.image(subject.image.files, subject.image.layout))

    def _compare(
        self,
        segmenter: Segmenter,
        model: Model,
        case: pb.EvaluateSegmenterRequest.Case,
        background: int | None,
    ) -> Iterator[tuple[Codes, Codes]]:
        with request_files(self.runtime, segmenter.owner) as files:
            raster = files.image(case.image.files, case.image.layout)
            truth = files.labels(
                case.truth, raster.geometry.mask_axes, raster.geometry.mask_shape, background or 0
            )
            numbered = assessment.classes_in_truth(truth, model)
            zeros = (
                model.background if background is None and model.background not in numbered else 0
            )
            for piece in Prediction.of_image(model, raster).pieces():
                labels = truth[piece.frame, *piece.window.slices]
                yield np.where(labels, labels, zeros), piece.labels

    def _check(self, options: pb.MaskOptions, geometry: Geometry) -> None:
        outputs.check_size(options.min_size, "min_size")
        if options.min_size:
            outputs.check_whole_frames(geometry, self._settings)
        if options.HasField("visible") or options.only_visible:
            read_region(options.visible, geometry)

    def _segmenter(self, name: str) -> Segmenter:
        with self._catalog.read() as connection:
            return find_segmenter(connection, name)

    def _canvas(self, segmenter_name: str, name: str) -> tuple[Segmenter, Canvas]:
        with self._catalog.read() as connection:
            segmenter = find_segmenter(connection, segmenter_name)
            return segmenter, find_canvas(connection, segmenter, name)

    def _describe(self, canvas: Canvas) -> pb.Canvas:
        with self._strokes.read() as connection:
            return messages.describe_canvas(canvas, store.history(connection, canvas))

    def _write_segmenter(
        self, request: object, write: Callable[[sa.Connection], Segmenter]
    ) -> pb.Segmenter:
        return self._catalog.write_once(
            request,
            pb.Segmenter,
            lambda each: messages.describe_segmenter(write(each), self._settings),
        )

    def _delete(self, request: object, delete: Callable[[sa.Connection], None]) -> Empty:
        def commit(connection: sa.Connection) -> Empty:
            delete(connection)
            return Empty()

        self._catalog.write_once(request, Empty, commit)
        self._workshop.forget_deleted()
        return Empty()
