"""A gRPC channel that retries safely and raises Pathwood's errors."""

import json
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from pathwood import errors
from pathwood.waiting import BLOCKING, Waiting

DEFAULT_ADDRESS = "127.0.0.1:7700"

_PAUSES = (0.1, 0.2, 0.4, 0.8)
_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        {
            "name": [{}],
            "retryPolicy": {
                "maxAttempts": 1 + len(_PAUSES),
                "initialBackoff": f"{_PAUSES[0]}s",
                "maxBackoff": "1s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE"],
            },
        }
    ],
}
_OPTIONS = [
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.max_receive_message_length", -1),
    ("grpc.per_rpc_retry_buffer_size", 8 << 20),
    ("grpc.enable_http_proxy", 0),
    # Find a restarted server within the retries, whatever other channels have been through.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
]


class Channel:
    """What a generated stub needs of a channel. `timeout` is asked for each call's seconds."""

    def __init__(
        self,
        address: str,
        api_key: str | None,
        timeout: Callable[[], float | None],
        waiting: Waiting = BLOCKING,
    ) -> None:
        self._address = address
        self._waiting = waiting
        self._channel = waiting.open_channel(address, _OPTIONS)
        # When gRPC's own retries run out on a server that died, a streamed reply waits for ever.
        self._streams = waiting.open_channel(address, [*_OPTIONS, ("grpc.enable_retries", 0)])
        self._metadata = (("authorization", f"Bearer {api_key}"),) if api_key else None
        self._timeout = timeout

    def close(self) -> None:
        self._channel.close()
        self._streams.close()

    def unary_unary(self, method: str, **codec: Any) -> Callable[[Any], Any]:
        return self._with_one_reply(self._channel.unary_unary(method, **codec))

    def stream_unary(self, method: str, **codec: Any) -> Callable[[Any], Any]:
        return self._with_one_reply(self._channel.stream_unary(method, **codec))

    def unary_stream(self, method: str, **codec: Any) -> Callable[..., Iterator[Any]]:
        send = self._streams.unary_stream(method, **codec)

        def call(request: Any, timeout: float | None = None) -> Iterator[Any]:
            _identify(request)
            for pause in (*_PAUSES, None):
                replies = send(request, timeout=timeout or self._timeout(), metadata=self._metadata)
                begun = False
                try:
                    for reply in replies:
                        begun = True
                        yield reply
                    return
                except grpc.RpcError as error:
                    if begun or pause is None or error.code() is not grpc.StatusCode.UNAVAILABLE:
                        raise self._translate(error) from None
                finally:
                    replies.cancel()
                self._waiting.sleep(pause)

        return call

    def _with_one_reply(self, send: Callable[..., Any]) -> Callable[[Any], Any]:
        def call(request: Any) -> Any:
            _identify(request)
            try:
                return send(request, timeout=self._timeout(), metadata=self._metadata)
            except grpc.RpcError as error:
                raise self._translate(error) from None

        return call

    def _translate(self, error: grpc.RpcError) -> errors.PathwoodError:
        trailers: dict[str, Any] = dict(error.trailing_metadata() or ())  # type: ignore[arg-type]
        reason = trailers.get(errors.REASON_KEY, "")
        message = error.details() or error.code().name
        if not reason and error.code() is grpc.StatusCode.UNAVAILABLE:
            message = (
                f"cannot reach Pathwood at {self._address}; "
                f"check the address, or start it with `pathwood serve` ({message})"
            )
        elif not reason and error.code() is grpc.StatusCode.UNIMPLEMENTED:
            message = f"the server at {self._address} does not host the service that was called"
            return errors.FailedPrecondition(message)
        return errors.from_status(error.code(), reason, message)


def _identify(request: Any) -> None:
    # gRPC sends the same bytes on each attempt, so the server can tell a repeat.
    if getattr(request, "request_id", None) == "":
        request.request_id = secrets.token_hex(16)
