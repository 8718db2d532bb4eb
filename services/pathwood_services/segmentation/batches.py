"""Starting a batch, handing it images and fetching its files. The work is in `tasks`."""

from collections.abc import Iterator

import sqlalchemy as sa

from pathwood import rules
from pathwood.errors import InvalidArgument, quote
from pathwood.segmentation.result_names import ResultNames
from pathwood.v1 import jobs_pb2
from pathwood.v1 import segmentation_pb2 as pb
from pathwood_runtime.blobs import BlobKind, blob_key, segmenter_owner, upload_key
from pathwood_runtime.catalog import schema
from pathwood_runtime.catalog.items import check_keeps_originals
from pathwood_runtime.catalog.segmenters import Segmenter, find_segmenter
from pathwood_runtime.jobs.queue import describe_job, find_job
from pathwood_runtime.runtime import Runtime
from pathwood_services.segmentation import messages, outputs, tasks
from pathwood_services.segmentation.model import Model


def start_batch(
    runtime: Runtime, request: pb.StartBatchRequest, segmenter: Segmenter, model: Model
) -> jobs_pb2.Job:
    collection = runtime.collection(request.collection) if request.collection else None
    if collection and not request.previews:
        check_keeps_originals(collection)
    outputs.object_classes(request.results, model)
    data = model.to_bytes()
    batch = tasks.freeze(request, segmenter.id, data, collection.name if collection else "")
    runtime.blobs.put({upload_key(segmenter.owner, batch.model): data})

    def start(connection: sa.Connection) -> jobs_pb2.Job:
        find_segmenter(connection, segmenter.name)
        return describe_job(
            runtime.jobs.open(connection, tasks.SEGMENT, segmenter, batch, request.total)
        )

    return runtime.catalog.write_once(request, jobs_pb2.Job, start)


def add_to_batch(runtime: Runtime, request: pb.AddToBatchRequest) -> pb.AddToBatchResponse:
    rules.check_distinct(image.id for image in request.images)

    def add(connection: sa.Connection) -> pb.AddToBatchResponse:
        job = find_job(connection, request.job, tasks.SEGMENT)
        batch = tasks.frozen_batch(connection, job.id)
        chunk, needed = pb.AddToBatchRequest(), []
        for image in request.images:
            given = image.files or image.failure or batch.options.collection
            if given or tasks.earlier_results(connection, batch, image):
                chunk.images.append(image)
            else:
                needed.append(image.id)
        if needed and request.last:
            raise InvalidArgument(f"image {quote(needed[0])} has no files; send them with it")
        stored = chunk.SerializeToString()
        queued = runtime.jobs.add_chunk(connection, job, stored, as_of=0, last=request.last)
        return pb.AddToBatchResponse(job=queued, needed=needed)

    return runtime.catalog.write_once(request, pb.AddToBatchResponse, add)


def batch_results(runtime: Runtime, request: pb.GetBatchResultsRequest) -> Iterator[pb.ResultPiece]:
    with runtime.catalog.read() as connection:
        job = find_job(connection, request.job, tasks.SEGMENT)
        own = schema.results.select().where(schema.results.c.job_id == job.id)
        rows = connection.execute(own.order_by(schema.results.c.id)).all()
    names = ResultNames(row.image for row in rows)
    for row in rows:
        key = blob_key(segmenter_owner(job.segmenter_id), BlobKind.RESULT, row.blob)
        about = {"id": row.image, "output": row.output, "suffix": row.suffix}
        name = names.of(row.image, row.output, row.suffix)
        yield from messages.file_pieces(runtime.blobs.path(key), name=name, **about)
