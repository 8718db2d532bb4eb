"""Starting, feeding, ending and reaping jobs."""

import logging
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import sqlalchemy as sa
from celery import Celery
from google.protobuf.message import Message

from pathwood import wire
from pathwood.errors import FailedPrecondition, InvalidArgument, NotFound, quote
from pathwood.v1 import jobs_pb2
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.schema import chunks, collections, jobs, segmenters
from pathwood_runtime.catalog.segmenters import Segmenter
from pathwood_runtime.database import NOW, Database, after_commit
from pathwood_runtime.jobs.broker import TASK, make_celery
from pathwood_runtime.settings import Settings

if TYPE_CHECKING:
    from pathwood_runtime.jobs.work import Work

logger = logging.getLogger(__name__)

JobRow: TypeAlias = sa.Row[*tuple[Any, ...]]

# The largest count that JSON keeps exactly.
_MOST_STEPS = 2**53
UNFINISHED = (jobs_pb2.JOB_STATE_QUEUED, jobs_pb2.JOB_STATE_RUNNING)
VISIBLE_JOBS = (
    sa.select(*(column for column in jobs.c if column is not jobs.c.request))
    .add_columns(collections.c.name.label("collection"), segmenters.c.name.label("segmenter"))
    .select_from(jobs.outerjoin(collections).outerjoin(segmenters))
    .where(collections.c.name.is_not(None) | segmenters.c.name.is_not(None))
)
_ABANDONED_SECONDS = 600


@dataclass(frozen=True)
class JobKind:
    name: str
    queue: str
    run: Callable[["Work"], None]
    """Does one chunk. It may be called again for the same chunk if it did not finish."""


def find_job(connection: sa.Connection, name: str, kind: JobKind | None = None) -> JobRow:
    if (row := connection.execute(VISIBLE_JOBS.where(jobs.c.name == name)).first()) is None:
        raise NotFound(
            f"job {quote(name)} does not exist; `pathwood jobs list` shows those that do"
        )
    if kind is not None and row.kind != kind.name:
        raise FailedPrecondition(f"job {quote(name)} is of the kind {row.kind}, not {kind.name}")
    return row


def describe_job(row: JobRow) -> jobs_pb2.Job:
    return jobs_pb2.Job(
        id=row.name,
        kind=row.kind,
        collection=row.collection,
        segmenter=row.segmenter,
        state=row.state,
        done=row.done,
        total=row.total,
        counts=row.counts,
        metrics=row.metrics,
        error=row.error,
        create_time=wire.pack_time(row.created_at),
        end_time=wire.pack_time(row.ended_at),
    )


class JobQueue:
    """Methods that take a connection act within that write transaction."""

    def __init__(self, catalog: Database, settings: Settings) -> None:
        self._catalog = catalog
        self._settings = settings

    @cached_property
    def celery(self) -> Celery:
        return make_celery(self._settings)

    def open(
        self,
        connection: sa.Connection,
        kind: JobKind,
        owner: Collection | Segmenter,
        request: Message,
        total: int = 0,
    ) -> JobRow:
        """Create a job that takes chunks until it is closed."""
        if total > _MOST_STEPS:
            raise InvalidArgument(f"a total of {total} is too large; give the number to come, or 0")
        name = uuid.uuid4().hex
        connection.execute(
            jobs.insert().values(
                collection_id=owner.id if isinstance(owner, Collection) else None,
                segmenter_id=owner.id if isinstance(owner, Segmenter) else None,
                name=name,
                kind=kind.name,
                queue=kind.queue,
                request=request.SerializeToString(),
                state=jobs_pb2.JOB_STATE_QUEUED,
                open=True,
                done=0,
                total=total,
                counts={},
                metrics={},
                error="",
                created_at=NOW,
                touched_at=NOW,
            )
        )
        return find_job(connection, name)

    def add_chunk(
        self, connection: sa.Connection, job: JobRow, chunk: bytes, *, as_of: int, last: bool
    ) -> jobs_pb2.Job:
        if not job.open:
            cause = "has had its last batch" if job.state in UNFINISHED else "has ended"
            raise FailedPrecondition(
                f"job {quote(job.name)} {cause}; start another. {job.error}".strip()
            )
        self.queue_chunk(connection, job.id, chunk, as_of)
        self.update(connection, job.id, open=not last)
        self._send_waiting(connection, job.id, job.queue)
        return describe_job(find_job(connection, job.name))

    def queue_chunk(self, connection: sa.Connection, job_id: int, chunk: bytes, as_of: int) -> None:
        """Add a chunk that is sent when the next one is added or retired."""
        connection.execute(
            chunks.insert().values(job_id=job_id, input=chunk, as_of=as_of, attempts=0)
        )

    def start(
        self,
        connection: sa.Connection,
        kind: JobKind,
        collection: Collection,
        request: Message,
        chunk: bytes = b"",
    ) -> jobs_pb2.Job:
        """Create a job of one chunk."""
        job = self.open(connection, kind, collection, request)
        return self.add_chunk(connection, job, chunk, as_of=collection.version, last=True)

    def update(self, connection: sa.Connection, job_id: int, **values: object) -> None:
        connection.execute(
            jobs.update().where(jobs.c.id == job_id).values(touched_at=NOW, **values)
        )

    def retire_chunk(self, connection: sa.Connection, job_id: int, chunk_id: int) -> None:
        """Remove a chunk that is done or given up, and move its job along."""
        connection.execute(chunks.delete().where(chunks.c.id == chunk_id))
        job = connection.execute(
            sa.select(*jobs.c["queue", "open", "error"]).where(jobs.c.id == job_id)
        ).one()
        if connection.scalar(sa.select(sa.exists().where(chunks.c.job_id == job_id))):
            self._send_waiting(connection, job_id, job.queue)
        elif not job.open:
            state = jobs_pb2.JOB_STATE_FAILED if job.error else jobs_pb2.JOB_STATE_SUCCEEDED
            self.end(connection, job_id, state, job.error)

    def end(
        self,
        connection: sa.Connection,
        job_id: int,
        state: jobs_pb2.JobState.ValueType,
        error: str = "",
    ) -> None:
        """End a job, unless it has ended. With its chunks gone, no worker can commit for it."""
        connection.execute(chunks.delete().where(chunks.c.job_id == job_id))
        # Until then, the total is an estimate.
        total = jobs.c.done if state == jobs_pb2.JOB_STATE_SUCCEEDED else jobs.c.total
        connection.execute(
            jobs.update()
            .where(jobs.c.id == job_id, jobs.c.state.in_(UNFINISHED))
            .values(state=state, error=error, open=False, ended_at=NOW, total=total)
        )

    def cancel_all(self, connection: sa.Connection, collection: Collection) -> None:
        running = sa.select(jobs.c.id).where(
            jobs.c.collection_id == collection.id, jobs.c.state.in_(UNFINISHED)
        )
        for job_id in connection.scalars(running).all():
            self.end(connection, job_id, jobs_pb2.JOB_STATE_CANCELLED)

    def reap(self) -> None:
        """Send overdue chunks again, and fail jobs whose sender has gone."""
        overdue = (
            sa.select(*chunks.c["id", "job_id", "attempts"], jobs.c.queue)
            .join(jobs)
            .where(chunks.c.deadline < NOW)
        )
        abandoned = sa.select(jobs.c.id).where(
            jobs.c.state.in_(UNFINISHED),
            jobs.c.touched_at < NOW - _ABANDONED_SECONDS,
            ~sa.exists().where(chunks.c.job_id == jobs.c.id),
        )
        with self._catalog.read() as connection:
            if not (connection.execute(overdue).first() or connection.execute(abandoned).first()):
                return
        with self._catalog.write() as connection:
            for chunk in connection.execute(overdue).all():
                if chunk.attempts < self._settings.max_attempts:
                    self._send(connection, [chunk.id], chunk.queue)
                else:
                    error = (
                        f"a part of the job was started {chunk.attempts} times and never "
                        "finished; the worker's log says why"
                    )
                    self.update(connection, chunk.job_id, error=error)
                    self.retire_chunk(connection, chunk.job_id, chunk.id)
            for job_id in connection.scalars(abandoned).all():
                error = "the sender stopped before its last batch; run it again to finish"
                self.end(connection, job_id, jobs_pb2.JOB_STATE_FAILED, error)

    def _send_waiting(self, connection: sa.Connection, job_id: int, queue: str) -> None:
        """Keep a window of the job's chunks with the broker, so that jobs take turns."""
        own = chunks.c.job_id == job_id
        sent = sa.select(sa.func.count()).where(own, chunks.c.deadline.is_not(None))
        room = max(0, self._settings.job_window - connection.execute(sent).scalar_one())
        waiting = sa.select(chunks.c.id).where(own, chunks.c.deadline.is_(None))
        if ids := connection.scalars(waiting.order_by(chunks.c.id).limit(room)).all():
            self._send(connection, ids, queue)

    def _send(self, connection: sa.Connection, chunk_ids: Sequence[int], queue: str) -> None:
        sent = chunks.update().where(chunks.c.id.in_(chunk_ids))
        connection.execute(sent.values(lease=None, deadline=NOW + self._settings.lease_seconds))

        def publish() -> None:
            try:
                for chunk_id in chunk_ids:
                    self.celery.send_task(TASK, (chunk_id,), queue=queue)
            except Exception as error:
                logger.warning("the broker took no message, so the reaper will retry: %s", error)

        after_commit(connection, publish)
