"""Answering one route by making its call."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from concurrent.futures import Executor
from contextlib import closing
from typing import Any, TypeVar

from google.protobuf.message import Message
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Send

from pathwood.errors import InvalidArgument, PathwoodError, quote
from pathwood.v1 import options_pb2
from pathwood_runtime import calls
from pathwood_runtime.settings import Settings
from pathwood_services.gateway import downloads
from pathwood_services.gateway.relay import Relay, pulled, until
from pathwood_services.gateway.replies import NDJSON, PROTOBUF, JsonForm, ProtobufForm
from pathwood_services.gateway.requests import body_pieces, check_body_type, read_request
from pathwood_services.gateway.routes import Route

logger = logging.getLogger(__name__)

T = TypeVar("T")

TIMEOUT_HEADER = "Request-Timeout"
_LONGEST_TIMEOUT = 1e7


class Endpoint:
    """Parsing, the call and encoding all run on `executor`, so the event loop only moves bytes."""

    def __init__(
        self, route: Route, call: Callable[[Any], Any], executor: Executor, settings: Settings
    ) -> None:
        self.route = route
        self.call = call
        self.executor = executor
        self.settings = settings

    async def answer(self, request: Request, send: Send) -> None:
        """Raises Pathwood's errors only while nothing has been sent."""
        check_body_type(self.route, request)
        limit = self.route.upload_limit or "max_request_bytes"
        pieces = body_pieces(request, self.settings, limit)
        exchange = _Exchange(self, request, send)
        if self.route.method.client_streaming:
            await exchange.upload(pieces)
            return
        body = b"".join([piece async for piece in pieces])
        accept = request.headers.get("accept", "")
        if not self.route.method.server_streaming:
            await exchange.reply_once(body)
        elif not self.route.download or NDJSON in accept or PROTOBUF in accept:
            await exchange.stream_messages(body)
        elif self.route.download == options_pb2.DOWNLOAD_FILE:
            await exchange.send_file(body, iter)
        elif downloads.BYTES in accept:
            await exchange.send_file(body, downloads.only_file)
        else:
            await exchange.send_archive(body)


class _Exchange:
    def __init__(self, endpoint: Endpoint, request: Request, send: Send) -> None:
        self._endpoint = endpoint
        self._request = request
        self._send = send
        self._loop = asyncio.get_running_loop()
        self._deadline = _deadline(request)
        binary = PROTOBUF in request.headers.get("accept", "")
        self._form = ProtobufForm() if binary else JsonForm()

    async def reply_once(self, body: bytes) -> None:
        await self._reply(lambda: self._endpoint.call(self._message(body)))

    async def upload(self, pieces: AsyncIterator[bytes]) -> None:
        first: Any = self._message(b"")
        broken: list[PathwoodError] = []

        def requests() -> Iterator[Message]:
            yield first
            try:
                for piece in pulled(pieces, self._loop):
                    yield type(first)(data=piece)
            except PathwoodError as error:
                broken.append(error)
                raise

        try:
            await self._reply(lambda: self._endpoint.call(requests()))
        except PathwoodError as error:
            # gRPC puts an error of its own in place of one from the stream that it was sending.
            raise (broken[0] if broken else error) from None

    async def stream_messages(self, body: bytes) -> None:
        async def reporting_failure(first: bytes) -> AsyncIterator[bytes]:
            yield first
            try:
                async for part in relay:
                    yield part
            except PathwoodError as error:
                yield self._form.failure(error)

        with self._relay(body, lambda replies: map(self._form.streamed, replies)) as relay:
            parts = reporting_failure(first) if (first := await anext(relay, None)) else ()
            # Proxies would otherwise hold progress back until they have a buffer's worth.
            headers = {"Content-Type": self._form.stream_type, "X-Accel-Buffering": "no"}
            await self._respond(StreamingResponse(parts, headers=headers))

    async def send_archive(self, body: bytes) -> None:
        with self._relay(body, downloads.zipped) as relay:
            await self._download([await anext(relay)], relay, downloads.ZIP_HEADERS)

    async def send_file(self, body: bytes, pick: Callable[[Iterator[Any]], Iterator[Any]]) -> None:
        with self._relay(body, pick) as relay:
            first = await anext(relay)
            headers = downloads.file_headers(first)
            if (second := await anext(relay, None)) is not None:
                rest = (piece.data async for piece in relay)
                await self._download([first.data, second.data], rest, headers)
            else:
                unchanged = "ETag" in headers and not first.data
                await self._respond(Response(first.data, 304 if unchanged else 200, headers))

    async def _download(
        self, start: list[bytes], rest: AsyncIterator[bytes], headers: dict[str, str]
    ) -> None:
        async def whole() -> AsyncIterator[bytes]:
            for part in start:
                yield part
            async for part in rest:
                yield part

        try:
            await self._respond(StreamingResponse(whole(), headers=headers))
        except PathwoodError as error:
            # The connection is dropped unfinished, so nobody takes the part for the whole file.
            logger.warning("%s broke off: %s", self._endpoint.route.method.name, error)

    async def _reply(self, call: Callable[[], Message]) -> None:
        def work() -> bytes:
            with calls.deadline_in(self._seconds_left()):
                return self._form.single(call())

        async with until(self._deadline):
            data = await self._loop.run_in_executor(self._endpoint.executor, work)
        await self._respond(Response(data, media_type=self._form.media_type))

    def _relay(self, body: bytes, convert: Callable[[Iterator[Any]], Iterator[T]]) -> Relay[T]:
        def produce() -> Generator[T]:
            with (
                calls.deadline_in(self._seconds_left()),
                closing(self._endpoint.call(self._message(body))) as replies,
            ):
                yield from convert(replies)

        return Relay(self._endpoint.executor, produce, self._deadline)

    def _message(self, body: bytes) -> Message:
        message = read_request(self._endpoint.route, self._request, body)
        self._endpoint.settings.enforce("max_request_bytes", message.ByteSize(), "bytes")
        return message

    def _seconds_left(self) -> float | None:
        return None if self._deadline is None else self._deadline - time.monotonic()

    async def _respond(self, response: Response) -> None:
        await response(self._request.scope, self._request.receive, self._send)


def _deadline(request: Request) -> float | None:
    if (given := request.headers.get(TIMEOUT_HEADER)) is None:
        return None
    try:
        seconds = float(given)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise InvalidArgument(f"{TIMEOUT_HEADER} is {quote(given)}; give seconds, above 0")
    return time.monotonic() + min(seconds, _LONGEST_TIMEOUT)
