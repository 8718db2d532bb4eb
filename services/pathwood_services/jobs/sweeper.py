"""Removing what nothing points to any more."""

import sqlalchemy as sa

from pathwood_runtime.blobs import BlobKind, split_key
from pathwood_runtime.catalog.schema import items, jobs, models, outcomes
from pathwood_runtime.database import NOW
from pathwood_runtime.jobs.queue import UNFINISHED
from pathwood_runtime.runtime import Runtime

# A blob is written before the record that points to it, so a young one may be about to be used.
GRACE_SECONDS = 3600
_OUTCOMES_AT_ONCE = 5000


def sweep(runtime: Runtime) -> None:
    runtime.catalog.forget_old_replies()
    _forget_old_outcomes(runtime)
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
        for column in (items.c.blob, models.c.blob)
        for name in connection.scalars(sa.select(column).where(column.in_(names)))
    }
    busy = set(
        connection.scalars(sa.select(jobs.c.collection_id).where(jobs.c.state.in_(UNFINISHED)))
    )
    return [
        key
        for key, (collection_id, kind, name) in parts.items()
        if name not in used and not (kind is BlobKind.UPLOAD and collection_id in busy)
    ]


def _forget_old_outcomes(runtime: Runtime) -> None:
    cutoff = NOW - runtime.settings.report_days * 86400
    old_jobs = sa.select(jobs.c.id).where(jobs.c.ended_at < cutoff)
    batch = sa.select(outcomes.c.id).where(outcomes.c.job_id.in_(old_jobs)).limit(_OUTCOMES_AT_ONCE)
    while not runtime.stopping.is_set():
        with runtime.catalog.write() as connection:
            if not connection.execute(outcomes.delete().where(outcomes.c.id.in_(batch))).rowcount:
                return
