"""Spreading kernels that release the GIL over the cores."""

import functools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import joblib

Task = TypeVar("Task")
Result = TypeVar("Result")

core_count: Callable[[], int] = functools.cache(joblib.cpu_count)


def in_parallel(
    work: Callable[[Task], Result], tasks: Iterable[Task], most_ahead: float = math.inf
) -> Iterator[Result]:
    """Like `map`. It runs only a little ahead, so memory is bounded and callers take turns."""
    started: deque[tuple[Future[Result], Task]] = deque()

    def oldest() -> Result:
        future, task = started.popleft()
        # Doing it here if no thread has begun it is what makes nested calls safe.
        return work(task) if future.cancel() else future.result()

    try:
        for task in tasks:
            started.append((_pool().submit(work, task), task))
            if len(started) >= min(2 * core_count(), most_ahead):
                yield oldest()
        while started:
            yield oldest()
    finally:
        for future, _ in started:
            future.cancel()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), "core")
