"""grpc.aio in the shape of a blocking channel, so that errors and retries are written once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import grpc

from pathwood.aio.bridge import run_in_thread, wait
from pathwood.errors import Cancelled
from pathwood.waiting import Waiting

T = TypeVar("T")


class Awaiting(Waiting):
    def open_channel(self, address: str, options: Sequence[tuple[str, Any]]) -> Any:
        return _Channel(address, options)

    def sleep(self, seconds: float) -> None:
        wait(partial(asyncio.sleep, seconds))

    def aside(self, work: Callable[[], T]) -> T:
        return wait(partial(run_in_thread, work))


class _Channel:
    """Opens on first use, so that a client can be made before its loop and outlive it."""

    def __init__(self, address: str, options: Sequence[tuple[str, Any]]) -> None:
        self._open = partial(grpc.aio.insecure_channel, address, options)
        self._by_loop: dict[asyncio.AbstractEventLoop, grpc.aio.Channel] = {}
        # grpc.aio would read an upload's file on the loop. This one does so in a thread.
        self._uploads = grpc.insecure_channel(address, options)
        self._closed = False

    def close(self) -> None:
        self._closed = True
        self._uploads.close()
        wait(self._close)

    def unary_unary(self, method: str, **codec: Any) -> Callable[..., Any]:
        def start(request: Any, **options: Any) -> Awaitable[Any]:
            return self._reply(self._here().unary_unary(method, **codec)(request, **options))

        return lambda request, **options: wait(partial(start, request, **options))

    def unary_stream(self, method: str, **codec: Any) -> Callable[..., "_Replies"]:
        async def start(request: Any, **options: Any) -> _Replies:
            return _Replies(
                self._here().unary_stream(method, **codec)(request, **options), self._reply
            )

        return lambda request, **options: wait(partial(start, request, **options))

    def stream_unary(self, method: str, **codec: Any) -> Callable[..., Any]:
        send = self._uploads.stream_unary(method, **codec)

        async def upload(requests: Iterator[Any], **options: Any) -> Any:
            loop, ended = asyncio.get_running_loop(), asyncio.Event()
            call = send.future(requests, **options)
            call.add_done_callback(lambda _: _soon(loop, ended.set))
            try:
                await ended.wait()
            finally:
                call.cancel()
            return call.result()

        return lambda requests, **options: wait(partial(upload, requests, **options))

    def _here(self) -> grpc.aio.Channel:
        if self._closed:
            raise ValueError("Cannot invoke RPC on closed channel!")
        if (loop := asyncio.get_running_loop()) not in self._by_loop:
            alive = {each: own for each, own in self._by_loop.items() if not each.is_closed()}
            self._by_loop = alive | {loop: self._open()}
        return self._by_loop[loop]

    async def _close(self) -> None:
        if channel := self._by_loop.pop(asyncio.get_running_loop(), None):
            await channel.close()

    async def _reply(self, pending: Awaitable[T]) -> T:
        try:
            return await pending
        except asyncio.CancelledError:
            # grpc.aio ends a closed channel's calls as if their tasks had been cancelled.
            if self._closed and (task := asyncio.current_task()) and not task.cancelling():
                raise Cancelled("the client was closed during the call") from None
            raise


class _Replies:
    def __init__(
        self,
        call: "grpc.aio.UnaryStreamCall[Any, Any]",
        receive: Callable[[Awaitable[Any]], Awaitable[Any]],
    ) -> None:
        self._call, self._receive = call, receive
        self._loop = asyncio.get_running_loop()

    def __iter__(self) -> Iterator[Any]:
        while (reply := wait(lambda: self._receive(self._call.read()))) is not grpc.aio.EOF:
            yield reply

    def cancel(self) -> None:
        """Also called from outside any task, when a stream is dropped half read."""
        if not self._call.done():
            _soon(self._loop, self._call.cancel)


def _soon(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    if not loop.is_closed():
        loop.call_soon_threadsafe(callback)
