"""A handle on long work."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Self

from pathwood import wire
from pathwood.connection import Connection, pages
from pathwood.errors import Cancelled, DeadlineExceeded, JobFailed, PathwoodError, Unavailable
from pathwood.results import Outcome
from pathwood.v1 import index_pb2, jobs_pb2

_STATES = wire.enum_names(jobs_pb2.JobState.DESCRIPTOR)
_OUTAGE_SECONDS = 30
_RECONNECT_SECONDS = 0.2
_BACKLOG_BYTES = 2 << 30
_POLL_SECONDS = 0.5


class Job:
    """Its fields are as of the last `refresh`, `wait` or `cancel`."""

    def __init__(self, connection: Connection, message: jobs_pb2.Job) -> None:
        self._connection = connection
        self.id = message.id
        self.kind = message.kind
        self.collection = message.collection
        self.segmenter = message.segmenter
        self._take(message)

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.kind}: {self.state}, {self.done} of {self.total}>"

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    @property
    def failures(self) -> list[Outcome]:
        """The items that were bad, each with the cause."""
        return list(self.outcomes("failed"))

    def outcomes(self, status: str | None = None) -> Iterator[Outcome]:
        """What became of each item so far."""
        request = jobs_pb2.ListOutcomesRequest(job=self.id)
        if status is not None:
            request.status = wire.enum_number(jobs_pb2.OutcomeStatus.DESCRIPTOR, status, "status")
        replies = pages(self._connection.jobs.ListOutcomes, request)
        return (Outcome.read(outcome) for reply in replies for outcome in reply.outcomes)

    def refresh(self) -> Self:
        return self._take(self._connection.jobs.GetJob(jobs_pb2.GetJobRequest(job=self.id)))

    def wait(
        self, timeout: float | None = None, progress: Callable[[Self], None] | None = None
    ) -> Self:
        """Block until the job ends, through a restart of the server, calling `progress` on the way.

        Raises JobFailed or Cancelled unless it succeeded. Single bad items are in `failures`.
        """
        started = heard_at = time.monotonic()
        while not self.ended:
            left = None if timeout is None else timeout - (time.monotonic() - started)
            if left is not None and left <= 0:
                raise DeadlineExceeded(
                    f"job {self.id} is still {self.state} after {timeout:g} seconds"
                )
            try:
                with closing(self._news(left)) as news:
                    for message in news:
                        heard_at = time.monotonic()
                        self._take(message)
                        if progress is not None:
                            progress(self)
            except (DeadlineExceeded, Unavailable):
                if time.monotonic() - heard_at > _OUTAGE_SECONDS:
                    raise
                self._connection.waiting.sleep(_RECONNECT_SECONDS)
        if self.state == "failed":
            raise JobFailed(f"job {self.id} failed: {self.error}")
        if self.state == "cancelled":
            raise Cancelled(f"job {self.id} was cancelled")
        return self

    def cancel(self) -> Self:
        """Stop the job. What it has written stays."""
        return self._take(self._connection.jobs.CancelJob(jobs_pb2.CancelJobRequest(job=self.id)))

    def revert_tags(self) -> int:
        """Take back the machine tags that the job wrote, and count them."""
        return self._connection.index.RevertTags(index_pb2.RevertTagsRequest(job=self.id)).count

    def _news(self, seconds: float | None) -> Generator[jobs_pb2.Job, None, None]:
        """Watch the job, or poll it once if so many are watched that others would be shut out."""
        connection = self._connection
        if connection.watches.acquire(blocking=False):
            try:
                request = jobs_pb2.WatchJobRequest(job=self.id)
                yield from connection.jobs.WatchJob(request, timeout=seconds)
            finally:
                connection.watches.release()
        else:
            connection.waiting.sleep(min(seconds or _POLL_SECONDS, _POLL_SECONDS))
            yield connection.jobs.GetJob(jobs_pb2.GetJobRequest(job=self.id))

    def _take(self, message: jobs_pb2.Job) -> Self:
        self.state = _STATES[message.state]
        """queued, running, succeeded, failed or cancelled."""
        self.done = message.done
        self.total = message.total
        self.counts = dict(sorted(message.counts.items()))
        self.metrics = dict(sorted(message.metrics.items()))
        self.error = message.error
        return self


class Backlog:
    """Holds a job's sender back, since uploads wait on the server's disk until they are used."""

    def __init__(self, progress: Callable[[Job], None]) -> None:
        self._progress = progress
        self._batches: deque[tuple[int, int]] = deque()

    def add(self, steps_so_far: int, size: int) -> None:
        self._batches.append((steps_so_far, size))

    def wait_for_room(self, job: Job) -> None:
        while True:
            while self._batches and self._batches[0][0] <= job.done:
                self._batches.popleft()
            if job.ended or job.error or sum(size for _, size in self._batches) < _BACKLOG_BYTES:
                return
            job._connection.waiting.sleep(_POLL_SECONDS)
            self._progress(job.refresh())


@contextmanager
def cancelled_on_error(job: Job) -> Iterator[None]:
    """For a job that would otherwise wait for the rest of its input."""
    try:
        yield
    except BaseException:
        with suppress(PathwoodError):
            job.cancel()
        raise
