"""The index's jobs: ingesting a batch of files, and purging a deleted collection."""

from dataclasses import dataclass

import sqlalchemy as sa

from pathwood.errors import Conflict, quote
from pathwood.v1 import index_pb2, jobs_pb2, types_pb2
from pathwood_runtime.blobs import upload_key
from pathwood_runtime.catalog.collections import Collection, purge_some
from pathwood_runtime.catalog.items import read_items
from pathwood_runtime.catalog.writes import (
    Change,
    Writer,
    delete_items,
    rename_item,
    superseded,
    write_items,
)
from pathwood_runtime.jobs.queue import JobKind
from pathwood_runtime.jobs.work import Work
from pathwood_services.index.encoding import reencoding
from pathwood_services.index.encoding.pictures import Pictures
from pathwood_services.index.items.changes import ITEM_ERRORS, failure, read_annotations


@dataclass
class _Entry:
    file: index_pb2.IngestFile
    change: Change | None = None
    outcome: jobs_pb2.Outcome | None = None

    def settle(self, status: jobs_pb2.OutcomeStatus.ValueType, message: str = "") -> None:
        self.outcome = jobs_pb2.Outcome(id=self.file.id, status=status, message=message)


def ingest(work: Work) -> None:
    try:
        _ingest(work)
    except Conflict:
        # The encoder changed after the batch was encoded.
        ingest(work)


def _ingest(work: Work) -> None:
    """Encode a batch, then commit its items and their outcomes together."""
    collection = work.collection()
    files = index_pb2.AddFilesRequest.FromString(work.chunk).files
    source = index_pb2.StartIngestRequest.FromString(work.request).source
    pictures = Pictures(work.runtime, collection)
    entries = []
    for file in files:
        work.check()
        entries.append(_prepare(file, source, pictures, work.runtime.settings.item_limits))
    pictures.save()
    with work.finish() as connection:
        _commit(connection, collection, [each for each in entries if not each.outcome], work.as_of)
        work.record(connection, [each.outcome for each in entries if each.outcome], len(entries))
    uploads = {file.upload.upload for file in files if file.HasField("upload")}
    work.runtime.blobs.delete([upload_key(collection.id, upload) for upload in uploads])


def _prepare(
    file: index_pb2.IngestFile, source: str, pictures: Pictures, limits: index_pb2.ItemLimits
) -> _Entry:
    entry = _Entry(file)
    if file.HasField("failure"):
        entry.outcome = failure(file.id, file.failure)
    elif file.HasField("skipped"):
        entry.settle(jobs_pb2.OUTCOME_STATUS_SKIPPED, file.skipped)
    elif not file.gone:
        try:
            change = read_annotations(file, limits)
            change.source = source
            if file.HasField("upload"):
                image = types_pb2.Image(upload=file.upload)
                change.features, change.image = pictures.prepare(image, f"file {quote(file.id)}")
            entry.change = change
        except ITEM_ERRORS as error:
            entry.outcome = failure(file.id, error)
    return entry


def _commit(
    connection: sa.Connection, collection: Collection, entries: list[_Entry], as_of: int
) -> None:
    names = [name for each in entries for name in {each.file.id, each.file.same_as} if name]
    newer = superseded(connection, collection, names, as_of)
    stored = read_items(connection, collection, names)
    writes: list[tuple[_Entry, Change]] = []
    for entry in entries:
        name, twin = entry.file.id, entry.file.same_as
        moved = bool(twin) and twin != name
        if {name, twin} & newer or (twin and twin not in stored) or (moved and name in stored):
            message = "it was changed or deleted during the ingest; ingest again to overwrite that"
            entry.settle(jobs_pb2.OUTCOME_STATUS_SKIPPED, message)
        elif entry.change is None:
            delete_items(connection, collection, [name], as_of)
            entry.settle(jobs_pb2.OUTCOME_STATUS_PRUNED)
        else:
            if moved:
                rename_item(connection, collection, stored.pop(twin), name, as_of)
                entry.settle(jobs_pb2.OUTCOME_STATUS_MOVED, f"from {quote(twin)}")
            writes.append((entry, entry.change))
    statuses = write_items(
        connection, collection, [change for _, change in writes], Writer.INGEST, as_of
    )
    for (entry, _), status in zip(writes, statuses, strict=True):
        if not entry.outcome:
            entry.settle(status)


def purge(work: Work) -> None:
    """Remove a deleted collection's records, in short transactions. The sweeper takes its blobs."""
    while True:
        work.check()
        with work.commit() as connection:
            if not purge_some(connection, work.collection_id):
                return


INGEST = JobKind("ingest", "ingest", ingest)
PURGE = JobKind("purge", "ingest", purge)
KINDS = (INGEST, PURGE, *reencoding.KINDS)
