"""Spreading kernels that release the GIL over the cores."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import joblib

Task = TypeVar("Task")
Result = TypeVar("Result")

_NAME = "segmentation-core"
core_count: Callable[[], int] = functools.cache(joblib.cpu_count)


def in_parallel(work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """Like `map`. It runs only a little ahead, so memory is bounded and callers take turns."""
    if threading.current_thread().name.startswith(_NAME):
        # Waiting for the pool from within it could wait for ever.
        yield from map(work, tasks)
        return
    started: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            started.append(_pool().submit(work, task))
            if len(started) >= 2 * core_count():
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        for future in started:
            future.cancel()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), _NAME)
