"""Typed stubs for other services: a direct call within a process, and gRPC between processes."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pathwood.channel import Channel
from pathwood_runtime.calls import seconds_left
from pathwood_runtime.settings import Settings

Stub = TypeVar("Stub")


class _DirectChannel:
    def __init__(self, handlers: Mapping[str, Callable[[Any], Any]]) -> None:
        self._handlers = handlers

    def unary_unary(self, method: str, **_codec: object) -> Callable[[Any], Any]:
        return self._handlers[method]

    unary_stream = stream_unary = unary_unary


class Stubs:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._hosted: dict[str, _DirectChannel] = {}
        self._remote: list[Channel] = []
        self._made: dict[object, Any] = {}
        self._lock = threading.Lock()

    def host(self, service: str, handlers: Mapping[str, Callable[[Any], Any]]) -> None:
        self._hosted[service] = _DirectChannel(handlers)

    def get(self, stub_type: Callable[[Any], Stub]) -> Stub:
        """A stub, given its generated class. Either way, its calls raise Pathwood's errors."""
        with self._lock:
            if stub_type not in self._made:
                service = stub_type.__name__.removesuffix("ServiceStub").lower()
                self._made[stub_type] = stub_type(
                    self._hosted.get(service) or self._connect(service)
                )
            stub: Stub = self._made[stub_type]
            return stub

    def close(self) -> None:
        for channel in self._remote:
            channel.close()

    def _connect(self, service: str) -> Channel:
        key = self._settings.api_key
        address = self._settings.address_of(service)
        channel = Channel(address, key.get_secret_value() if key else None, seconds_left)
        self._remote.append(channel)
        return channel
