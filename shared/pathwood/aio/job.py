"""Jobs, for asyncio."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeVar

from pathwood.aio.bridge import run_on_loop, wait
from pathwood.aio.twins import Twin, chained, in_thread, iterated, on_loop
from pathwood.job import Job
from pathwood.results import Outcome
from pathwood.segmentation.batch import Batch

Reported = TypeVar("Reported")


class AsyncJob(Twin[Job]):
    """Its fields are as of the last `refresh`, `wait` or `cancel`."""

    id: str
    kind: str
    collection: str
    segmenter: str
    state: str
    ended: bool
    done: int
    total: int
    counts: dict[str, int]
    metrics: dict[str, float]
    error: str

    outcomes = iterated(Job.outcomes)
    refresh = chained(Job.refresh)
    cancel = chained(Job.cancel)
    revert_tags = on_loop(Job.revert_tags)

    async def failures(self) -> list[Outcome]:
        """The items that were bad, each with the cause."""
        return await run_on_loop(lambda: self._sync.failures)

    async def wait(
        self, timeout: float | None = None, progress: Callable[[Self], object] | None = None
    ) -> Self:
        """As `Job.wait`. `progress` may be async. Cancelling the wait leaves the job running."""
        await run_on_loop(partial(self._sync.wait, timeout, relayed(progress, lambda _: self)))
        return self


class AsyncBatch(AsyncJob):
    """A segmentation job, whose results can be saved."""

    save = in_thread(Batch.save)


def relayed(
    progress: Callable[[Reported], object] | None, twin: Callable[[Any], Reported]
) -> Callable[[Job], None] | None:
    """A callback for the sync logic, which runs `progress` in the caller's task."""
    if progress is None:
        return None

    async def report(job: Job) -> None:
        if inspect.isawaitable(reporting := progress(twin(job))):
            await reporting

    return lambda job: wait(partial(report, job))
