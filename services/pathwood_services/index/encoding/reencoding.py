"""Changing a collection's encoder: a backfill of the pending feature set, then one switch.

A pass deals the items that lack new features to a few lanes. Each chunk encodes the next batch of
its lane and queues the one after. The last chunk of a pass looks at what was written since the
pass began, and either starts another pass or switches, in the transaction that ends it.
"""

import json
from dataclasses import replace
from typing import Any, NamedTuple

import sqlalchemy as sa
from google.protobuf.empty_pb2 import Empty

from pathwood.errors import FailedPrecondition, quote
from pathwood.v1 import encoders_pb2 as pb
from pathwood.v1 import jobs_pb2
from pathwood_runtime.catalog import feature_sets
from pathwood_runtime.catalog.collections import Collection, collection_by_id, find_collection
from pathwood_runtime.catalog.items import read_items
from pathwood_runtime.catalog.schema import chunks, features, items, jobs
from pathwood_runtime.database import insert_rows
from pathwood_runtime.jobs.queue import UNFINISHED, JobKind, JobRow
from pathwood_runtime.jobs.work import LeaseLost, Work
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.encoding.pictures import Pictures

BATCH = 64
_NAMES_SHOWN = 5


class _Lane(NamedTuple):
    number: int
    of: int
    since: int
    """Items last written at this version or before have their new features already."""
    after: str = ""

    def pack(self) -> bytes:
        return json.dumps(self).encode()


def start(runtime: Runtime, request: pb.ChangeEncoderRequest) -> jobs_pb2.Job:
    encoder = runtime.encoder(request.encoder)
    with runtime.catalog.read() as connection:
        if earlier := runtime.catalog.earlier_reply(connection, request, jobs_pb2.Job):
            return earlier
        collection = find_collection(connection, request.collection)
        _check_images(connection, collection)
    if not (collection.keeps_originals or request.from_previews):
        raise FailedPrecondition(
            f"collection {quote(collection.name)} keeps only previews, whose vectors differ from "
            "the files'; ask for from_previews, or ingest into a new collection"
        )
    encoder.fetch()

    def commit(connection: sa.Connection) -> jobs_pb2.Job:
        current = collection_by_id(connection, collection.id)
        if running := _unfinished(connection, current, jobs.c.kind == BACKFILL.name):
            raise FailedPrecondition(
                f"job {quote(running[0].name)} is already changing the encoder of collection "
                f"{quote(current.name)}; wait for it, or cancel it"
            )
        pending = feature_sets.pending_of(connection, current)
        chosen = (encoder.name, encoder.revision)
        if pending is None or (pending.encoder, pending.encoder_revision) != chosen:
            _drop_pending(runtime, connection, current)
            wanted = replace(
                current,
                encoder=encoder.name,
                encoder_revision=encoder.revision,
                layout=encoder.layout,
            )
            feature_sets.add_pending(connection, wanted)
        # The first chunk has no lane. It counts the work, which would hold up writers here.
        return runtime.jobs.start(connection, BACKFILL, current, request)

    return runtime.catalog.write_once(request, jobs_pb2.Job, commit)


def discard(runtime: Runtime, request: pb.DiscardEncoderChangeRequest) -> Empty:
    def commit(connection: sa.Connection) -> Empty:
        collection = find_collection(connection, request.collection)
        for job in _unfinished(connection, collection, jobs.c.kind == BACKFILL.name):
            runtime.jobs.end(connection, job.id, jobs_pb2.JOB_STATE_CANCELLED)
        _drop_pending(runtime, connection, collection)
        return Empty()

    return runtime.catalog.write_once(request, Empty, commit)


def backfill(work: Work) -> None:
    with work.runtime.catalog.read() as connection:
        pending = feature_sets.pending_of(
            connection, collection_by_id(connection, work.collection_id)
        )
    if pending is None:  # The change was discarded.
        raise LeaseLost
    if work.chunk:
        _encode_batch(work, pending, _Lane(*json.loads(work.chunk)))
        return
    with work.runtime.catalog.read() as connection:
        count = _count(connection, feature_sets.lacking(pending))
    with work.finish() as connection:
        _start_pass(work, connection, count, since=0, as_of=pending.version)


def purge_features(work: Work) -> None:
    after: str | None = ""
    while after is not None:
        work.check()
        with work.commit() as connection:
            after = feature_sets.purge_dropped(connection, work.collection_id, after)
    with work.finish():
        pass


def _start_pass(work: Work, connection: sa.Connection, count: int, since: int, as_of: int) -> None:
    lanes = max(1, min(work.runtime.settings.job_window, -(-count // BATCH)))
    work.runtime.jobs.update(connection, work.job_id, total=jobs.c.done + count)
    for number in range(lanes):
        lane = _Lane(number, lanes, since)
        work.runtime.jobs.queue_chunk(connection, work.job_id, lane.pack(), as_of)


def _encode_batch(work: Work, pending: Collection, lane: _Lane) -> None:
    ahead = feature_sets.lacking(pending, lane.since).where(
        items.c.id % lane.of == lane.number, items.c.name > lane.after
    )
    with work.runtime.catalog.read() as connection:
        names = connection.scalars(ahead.order_by(items.c.name).limit(BATCH)).all()
        batch = read_items(connection, pending, names)
        if any(item.blob is None for item in batch.values()):
            _check_images(connection, pending)
    pictures, encoded = Pictures(work.runtime, pending), {}
    for item in batch.values():
        work.check()
        encoded[item.id, item.blob] = pictures.encode_kept(item)
    with work.finish() as connection:
        ids = [item.id for item in batch.values()]
        now = connection.execute(sa.select(items.c.id, items.c.blob).where(items.c.id.in_(ids)))
        rows = [
            {"item_id": item_id, "feature_set_id": pending.feature_set_id, **packed._asdict()}
            for item_id, blob in now
            # An item that got another image meanwhile is left to the next pass.
            if (packed := encoded.get((item_id, blob)))
        ]
        insert_rows(connection, features, rows)
        work.record(connection, [], len(rows))
        if len(names) == BATCH:
            following = lane._replace(after=names[-1]).pack()
            work.runtime.jobs.queue_chunk(connection, work.job_id, following, work.as_of)
        elif _ends_a_whole_pass(work, connection):
            _catch_up_or_switch(work, connection, pending)


def _ends_a_whole_pass(work: Work, connection: sa.Connection) -> bool:
    """A job has an error once the reaper has given up one of its lanes."""
    error = connection.scalar(sa.select(jobs.c.error).where(jobs.c.id == work.job_id))
    left = _count(connection, sa.select(chunks.c.id).where(chunks.c.job_id == work.job_id))
    return left == 1 and not error


def _catch_up_or_switch(work: Work, connection: sa.Connection, pending: Collection) -> None:
    if count := _count(connection, feature_sets.lacking(pending, work.as_of)):
        version = collection_by_id(connection, pending.id).version
        _start_pass(work, connection, count, since=work.as_of, as_of=version)
        return
    feature_sets.switch_to(connection, pending)
    # These jobs have read the old vectors, and would publish what they learned from them.
    for job in _unfinished(connection, pending, jobs.c.queue == "training"):
        error = "the collection's encoder changed before the job ended; start it again"
        work.runtime.jobs.end(connection, job.id, jobs_pb2.JOB_STATE_FAILED, error)
    work.runtime.jobs.start(connection, PURGE_FEATURES, pending, Empty())


def _drop_pending(runtime: Runtime, connection: sa.Connection, collection: Collection) -> None:
    if pending := feature_sets.pending_of(connection, collection):
        feature_sets.drop_pending(connection, pending)
        runtime.jobs.start(connection, PURGE_FEATURES, collection, Empty())


def _check_images(connection: sa.Connection, collection: Collection) -> None:
    bare = sa.select(items.c.name).where(
        items.c.collection_id == collection.id, items.c.blob.is_(None)
    )
    if names := connection.scalars(bare.order_by(items.c.name).limit(_NAMES_SHOWN)).all():
        raise FailedPrecondition(
            f"collection {quote(collection.name)} has items with no image to encode "
            f"({_count(connection, bare)} in all): {', '.join(map(quote, names))}; "
            "give them images or delete them, then change the encoder"
        )


def _unfinished(
    connection: sa.Connection, collection: Collection, condition: sa.ColumnElement[bool]
) -> list[JobRow]:
    own = sa.select(jobs.c.id, jobs.c.name).where(jobs.c.collection_id == collection.id)
    return list(connection.execute(own.where(jobs.c.state.in_(UNFINISHED), condition)))


def _count(connection: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(query.subquery())).scalar_one()


BACKFILL = JobKind("change_encoder", "ingest", backfill)
PURGE_FEATURES = JobKind("purge_features", "ingest", purge_features)
KINDS = (BACKFILL, PURGE_FEATURES)
