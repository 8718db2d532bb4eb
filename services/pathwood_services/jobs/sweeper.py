"""Removing what nothing points to any more."""

import sqlalchemy as sa

from pathwood_runtime.blobs import BlobKind, segmenter_owner, split_key
from pathwood_runtime.catalog.schema import (
    canvases,
    encoder_files,
    items,
    jobs,
    models,
    outcomes,
    results,
    segmenters,
)
from pathwood_runtime.database import NOW
from pathwood_runtime.jobs.queue import UNFINISHED
from pathwood_runtime.runtime import Runtime

# A blob is written before the record that points to it, so a young one may be about to be used.
GRACE_SECONDS = 3600
_ROWS_AT_ONCE = 5000


def sweep(runtime: Runtime) -> None:
    runtime.catalog.forget_old_replies()
    for table in (outcomes, results):
        _forget_old_reports(runtime, table)
    runtime.scratch.sweep()
    for keys in runtime.blobs.older_than(GRACE_SECONDS):
        if runtime.stopping.is_set():
            return
        with runtime.catalog.read() as connection:
            unused = _unused(connection, keys)
        runtime.blobs.delete(unused)


def _unused(connection: sa.Connection, keys: list[str]) -> list[str]:
    parts = {key: split for key in keys if (split := split_key(key))}
    names = [name for _, _, name in parts.values()]
    used = {
        name
        for table in (items, models, segmenters, canvases, results, encoder_files)
        for name in connection.scalars(sa.select(table.c.blob).where(table.c.blob.in_(names)))
    }
    running = sa.select(*jobs.c["collection_id", "segmenter_id"]).where(
        jobs.c.state.in_(UNFINISHED)
    )
    busy = {
        str(collection_id or segmenter_owner(segmenter_id))
        for collection_id, segmenter_id in connection.execute(running)
    }
    # A batch commits its results together, which may be long after it wrote the first.
    in_flight = (BlobKind.UPLOAD, BlobKind.RESULT)
    return [
        key
        for key, (owner, kind, name) in parts.items()
        if name not in used and not (kind in in_flight and owner in busy)
    ]


def _forget_old_reports(runtime: Runtime, table: sa.Table) -> None:
    cutoff = NOW - runtime.settings.report_days * 86400
    old_jobs = sa.select(jobs.c.id).where(jobs.c.ended_at < cutoff)
    batch = sa.select(table.c.id).where(table.c.job_id.in_(old_jobs)).limit(_ROWS_AT_ONCE)
    while not runtime.stopping.is_set():
        with runtime.catalog.write() as connection:
            if not connection.execute(table.delete().where(table.c.id.in_(batch))).rowcount:
                return
