"""Carrying streams between the event loop and the threads on which servicers run."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import asynccontextmanager, closing
from typing import Generic, Self, TypeVar

from pathwood.errors import Cancelled, DeadlineExceeded

T = TypeVar("T")

STALL_SECONDS = 60
"""How long a caller that neither sends nor reads can keep a thread."""
_AHEAD = 2


@asynccontextmanager
async def until(deadline: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(None if deadline is None else deadline - time.monotonic()):
            yield
    except TimeoutError:
        raise DeadlineExceeded("the time in Request-Timeout ran out; allow more") from None


class Relay(Generic[T]):
    """Runs a generator a little ahead of its reader, and closes it when the reader leaves.

    It stays on one thread throughout, since it may hold a transaction or a lock between items.
    """

    def __init__(
        self, executor: Executor, produce: Callable[[], Generator[T]], deadline: float | None
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._deadline = deadline
        self._items = asyncio.Queue[T | Exception]()
        self._room = threading.Semaphore(_AHEAD)
        self._left = False
        self._work = executor.submit(self._run, produce)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._left = True
        self._work.cancel()
        self._room.release()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        async with until(self._deadline):
            item = await self._items.get()
        self._room.release()
        if isinstance(item, Exception):
            raise item
        return item

    def _run(self, produce: Callable[[], Generator[T]]) -> None:
        try:
            with closing(produce()) as items:
                for item in items:
                    if not self._room.acquire(timeout=STALL_SECONDS) or self._left:
                        raise Cancelled("the reply was left unread for too long")
                    self._send(item)
        except Exception as error:
            self._send(error)
        else:
            self._send(StopAsyncIteration())

    def _send(self, item: T | Exception) -> None:
        if not self._left:
            self._loop.call_soon_threadsafe(self._items.put_nowait, item)


def pulled(pieces: AsyncIterator[bytes], loop: asyncio.AbstractEventLoop) -> Iterator[bytes]:
    """For a thread: the pieces, each read from the connection only when it is asked for."""

    async def following() -> bytes | None:
        return await anext(pieces, None)

    while True:
        future = asyncio.run_coroutine_threadsafe(following(), loop)
        try:
            piece = future.result(STALL_SECONDS)
        except (TimeoutError, CancelledError):
            future.cancel()
            raise Cancelled("the upload stalled; send it again") from None
        if piece is None:
            return
        yield piece
