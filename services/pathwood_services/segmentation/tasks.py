"""Batch jobs: many images, one frozen model, and an outcome for each image."""

import functools
import hashlib
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from pathwood.errors import FailedPrecondition, InvalidArgument, NotFound, blaming, quote
from pathwood.v1 import jobs_pb2
from pathwood.v1 import segmentation_pb2 as pb
from pathwood_runtime.blobs import BlobKind, blob_key, segmenter_owner, upload_key
from pathwood_runtime.catalog.collections import find_collection
from pathwood_runtime.catalog.items import kept_image, read_item
from pathwood_runtime.catalog.schema import jobs, results
from pathwood_runtime.imaging.reading import Raster
from pathwood_runtime.jobs.queue import JobKind
from pathwood_runtime.jobs.work import Work
from pathwood_services.segmentation.files import Files, request_files
from pathwood_services.segmentation.model import Model
from pathwood_services.segmentation.outputs import Results
from pathwood_services.segmentation.prediction import Prediction

Rows = Sequence[Mapping[str, Any]]


def freeze(
    request: pb.StartBatchRequest, segmenter_id: int, model: bytes, collection: str
) -> pb.FrozenBatch:
    """What the job keeps. Equal models and options give equal fingerprints."""
    options = pb.StartBatchRequest()
    options.CopyFrom(request)
    options.total, options.request_id = 0, ""
    # The request may name an alias, which may be repointed while the job runs.
    options.collection = collection
    digest = hashlib.sha256(
        b"%d %b" % (segmenter_id, options.SerializeToString(deterministic=True))
    )
    digest.update(model)
    return pb.FrozenBatch(options=options, model=uuid.uuid4().hex, fingerprint=digest.hexdigest())


def frozen_batch(connection: sa.Connection, job_id: int) -> pb.FrozenBatch:
    stored = connection.execute(sa.select(jobs.c.request).where(jobs.c.id == job_id))
    return pb.FrozenBatch.FromString(stored.scalar_one())


def earlier_results(connection: sa.Connection, batch: pb.FrozenBatch, image: pb.BatchImage) -> Rows:
    """The files that some job has already made of this image, in this way."""
    same = results.c.fingerprint == (_fingerprint(batch, image) or "")
    found = sa.select(*results.c["output", "suffix", "blob"]).where(same).order_by(results.c.id)
    return list({row.output: row._asdict() for row in connection.execute(found)}.values())


def segment(work: Work) -> None:
    """Segment a chunk's images, then commit their files and their outcomes together."""
    batch, owner = pb.FrozenBatch.FromString(work.request), segmenter_owner(work.segmenter_id)
    images = pb.AddToBatchRequest.FromString(work.chunk).images
    # A chunk whose results are all reused needs no model.
    model = functools.cache(
        lambda: Model.read(work.runtime.blobs.path(upload_key(owner, batch.model)))
    )
    outcomes, rows = [], []
    for image in images:
        work.check()
        with work.runtime.catalog.read() as connection:
            made = earlier_results(connection, batch, image)
        status = jobs_pb2.OUTCOME_STATUS_UNCHANGED if made else jobs_pb2.OUTCOME_STATUS_ADDED
        outcome = jobs_pb2.Outcome(id=image.id, status=status)
        try:
            made = made or _make_results(work, batch.options, model(), image)
        except (InvalidArgument, NotFound, FailedPrecondition) as error:
            outcome.status, outcome.message = jobs_pb2.OUTCOME_STATUS_FAILED, str(error)
        outcomes.append(outcome)
        known_by = {
            "job_id": work.job_id,
            "image": image.id,
            "fingerprint": _fingerprint(batch, image),
        }
        rows += [{**each, **known_by} for each in made]
    with work.finish() as connection:
        if rows:
            connection.execute(results.insert(), rows)
        work.record(connection, outcomes, len(images))
    for upload in (file.upload for image in images for file in image.files if file.upload):
        with suppress(InvalidArgument):  # A malformed id is already in its image's outcome.
            work.runtime.blobs.delete([upload_key(owner, upload)])


def _make_results(
    work: Work, options: pb.StartBatchRequest, model: Model, image: pb.BatchImage
) -> Rows:
    if image.failure:
        raise InvalidArgument(image.failure)
    runtime, owner = work.runtime, segmenter_owner(work.segmenter_id)
    with request_files(runtime, owner) as files:
        raster = _read(work, options, image, files)
        with blaming(f"image {quote(image.id)}"):
            prediction = Prediction.of_image(model, raster)
            made = Results(prediction, options.results, files.folder, runtime.settings).write(
                image.id, work.check
            )
        named = {uuid.uuid4().hex: file for file in made}
        runtime.blobs.put(
            {blob_key(owner, BlobKind.RESULT, name): file.path for name, file in named.items()}
        )
    return [
        {"output": file.output, "suffix": file.suffix, "blob": name} for name, file in named.items()
    ]


def _read(work: Work, options: pb.StartBatchRequest, image: pb.BatchImage, files: Files) -> Raster:
    if not options.collection:
        return files.image(image.files, options.layout)
    with work.runtime.catalog.read() as connection:
        collection = find_collection(connection, options.collection)
        item = read_item(connection, collection, image.id)
    key = kept_image(collection, item, original=not options.previews)
    return files.decode([(image.id, work.runtime.blobs.path(key))], options.layout)


def _fingerprint(batch: pb.FrozenBatch, image: pb.BatchImage) -> str | None:
    parts = repr((batch.fingerprint, image.id, image.checksum)).encode()
    return hashlib.sha256(parts).hexdigest() if image.checksum else None


SEGMENT = JobKind("segment", "training", segment)
KINDS = (SEGMENT,)
