"""One worker's turn at one chunk, under a lease."""

import logging
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from pathwood import errors, wire
from pathwood.v1 import jobs_pb2
from pathwood_runtime.catalog.collections import Collection, collection_by_id
from pathwood_runtime.catalog.schema import chunks, jobs, outcomes
from pathwood_runtime.database import NOW
from pathwood_runtime.jobs.queue import JobKind, JobRow
from pathwood_runtime.runtime import Runtime

logger = logging.getLogger(__name__)

_STATUS_NAMES = wire.enum_names(jobs_pb2.OutcomeStatus.DESCRIPTOR)
_REPORT_SECONDS = 0.1
_PASSING_ERRORS = (errors.Unavailable, errors.DeadlineExceeded, errors.Internal)


class LeaseLost(Exception):
    """The job was cancelled, or the chunk has gone to another worker."""


class Interrupted(Exception):
    """The worker is stopping."""


class Work:
    """What a job's function is given. It must end with `finish`."""

    def __init__(self, runtime: Runtime, chunk: JobRow, job: JobRow) -> None:
        self.runtime = runtime
        self.job_id: int = job.id
        self.collection_id: int = job.collection_id
        self.segmenter_id: int = job.segmenter_id
        self.request: bytes = job.request
        """The serialised request that started the job."""
        self.chunk: bytes = chunk.input
        self.as_of: int = chunk.as_of
        self._name: str = job.name
        self._chunk_id: int = chunk.id
        self._attempt: int = chunk.attempts
        self._held = (chunks.c.id == chunk.id) & (chunks.c.lease == chunk.lease)
        self._lost = False
        self._next_report = 0.0

    def collection(self) -> Collection:
        with self.runtime.catalog.read() as connection:
            return collection_by_id(connection, self.collection_id)

    def check(self) -> None:
        """Raise if there is no point in going on. Cheap enough to call for every item."""
        if self._lost:
            raise LeaseLost
        if self.runtime.stopping.is_set():
            raise Interrupted

    @contextmanager
    def commit(self) -> Iterator[sa.Connection]:
        """A transaction that commits only while this worker holds the lease, and renews it."""
        deadline = NOW + self.runtime.settings.lease_seconds
        with self.runtime.catalog.write() as connection:
            renewed = connection.execute(
                chunks.update().where(self._held).values(deadline=deadline)
            )
            if not renewed.rowcount:
                self._lost = True
                raise LeaseLost
            yield connection

    @contextmanager
    def finish(self, metrics: Mapping[str, float] | None = None) -> Iterator[sa.Connection]:
        """The last `commit`, which also retires the chunk."""
        with self.commit() as connection:
            yield connection
            if metrics is not None:
                self.runtime.jobs.update(
                    connection, self.job_id, metrics=metrics, done=jobs.c.total
                )
            self.runtime.jobs.retire_chunk(connection, self.job_id, self._chunk_id)

    def report(self, done: int, total: int) -> None:
        """Set the progress of a job of one chunk. Calls in quick succession are only checks."""
        self.check()
        if time.monotonic() >= self._next_report:
            with self.commit() as connection:
                self.runtime.jobs.update(connection, self.job_id, done=done, total=total)
            self._next_report = time.monotonic() + _REPORT_SECONDS

    def record(
        self, connection: sa.Connection, results: Sequence[jobs_pb2.Outcome], steps: int = 0
    ) -> None:
        """Add outcomes to the job's report, and `steps` to its progress."""
        if results:
            rows = [
                {"status": each.status, "outcome": each.SerializeToString()} for each in results
            ]
            connection.execute(outcomes.insert().values(job_id=self.job_id), rows)
        counts = Counter(
            connection.scalar(sa.select(jobs.c.counts).where(jobs.c.id == self.job_id))
        )
        counts.update(_STATUS_NAMES[each.status] for each in results)
        self.runtime.jobs.update(connection, self.job_id, counts=counts, done=jobs.c.done + steps)

    def clear_record(self, connection: sa.Connection) -> None:
        """Forget what an earlier attempt reported."""
        connection.execute(outcomes.delete().where(outcomes.c.job_id == self.job_id))
        self.runtime.jobs.update(connection, self.job_id, counts={})

    def attempt(self, kind: JobKind) -> None:
        """Run the chunk. An error that a retry would only repeat fails the whole job at once."""
        try:
            with self._renewing():
                self.check()
                kind.run(self)
        except LeaseLost:
            logger.info("job %s: dropped a chunk that was cancelled or taken over", self._name)
        except Interrupted:
            self._give_back(counts_as_attempt=False)
        except Exception as error:
            if isinstance(error, errors.PathwoodError) and not isinstance(error, _PASSING_ERRORS):
                logger.warning("job %s failed: %s", self._name, error)
                with suppress(LeaseLost), self.commit() as connection:
                    failed = jobs_pb2.JOB_STATE_FAILED
                    self.runtime.jobs.end(connection, self.job_id, failed, str(error))
            else:
                logger.exception("job %s: attempt %d at a chunk failed", self._name, self._attempt)
                pause = self.runtime.settings.lease_seconds * self._attempt / 10
                self._give_back(counts_as_attempt=True, after_seconds=pause)

    def _give_back(self, *, counts_as_attempt: bool, after_seconds: float = 0) -> None:
        attempts = chunks.c.attempts - (0 if counts_as_attempt else 1)
        with self.runtime.catalog.write() as connection:
            freed = chunks.update().where(self._held)
            connection.execute(
                freed.values(lease=None, deadline=NOW + after_seconds, attempts=attempts)
            )

    @contextmanager
    def _renewing(self) -> Iterator[None]:
        over = threading.Event()

        def renew() -> None:
            while not self._lost and not over.wait(self.runtime.settings.lease_seconds / 5):
                try:
                    with self.commit():
                        pass
                except LeaseLost:
                    return
                except Exception:
                    logger.exception("could not renew a lease")

        threading.Thread(target=renew, name="lease", daemon=True).start()
        try:
            yield
        finally:
            over.set()


def run_chunk(runtime: Runtime, kinds: Mapping[str, JobKind], chunk_id: int) -> None:
    """Do a chunk, unless it is taken or gone."""
    if not runtime.stopping.is_set() and (claimed := _claim(runtime, chunk_id)) is not None:
        chunk, job = claimed
        Work(runtime, chunk, job).attempt(kinds[job.kind])


def _claim(runtime: Runtime, chunk_id: int) -> tuple[JobRow, JobRow] | None:
    settings = runtime.settings
    free = chunks.update().where(
        chunks.c.id == chunk_id, chunks.c.lease.is_(None), chunks.c.attempts < settings.max_attempts
    )
    taken = free.values(
        lease=uuid.uuid4().hex,
        deadline=NOW + settings.lease_seconds,
        attempts=chunks.c.attempts + 1,
    )
    with runtime.catalog.write() as connection:
        if (chunk := connection.execute(taken.returning(chunks)).first()) is None:
            return None
        runtime.jobs.update(connection, chunk.job_id, state=jobs_pb2.JOB_STATE_RUNNING)
        return chunk, connection.execute(jobs.select().where(jobs.c.id == chunk.job_id)).one()
