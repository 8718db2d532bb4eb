"""Typed stubs for other services: a direct call within a process, and gRPC between processes."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor

from pathwood.channel import Channel
from pathwood_runtime.calls import method_path, seconds_left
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
        self._remote: dict[str, Channel] = {}
        self._made: dict[object, Any] = {}
        self._lock = threading.Lock()

    def host(self, service: str, handlers: Mapping[str, Callable[[Any], Any]]) -> None:
        self._hosted[service] = _DirectChannel(handlers)

    def get(self, stub_type: Callable[[Any], Stub]) -> Stub:
        """A stub, given its generated class. Either way, its calls raise Pathwood's errors."""
        with self._lock:
            if stub_type not in self._made:
                service = stub_type.__name__.removesuffix("ServiceStub").lower()
                self._made[stub_type] = stub_type(self._channel(service))
            stub: Stub = self._made[stub_type]
            return stub

    def call(self, method: MethodDescriptor) -> Callable[[Any], Any]:
        """What a stub's method would be, for a caller that knows only the descriptor."""
        with self._lock:
            channel = self._channel(method.containing_service.name.removesuffix("Service").lower())
        sides = (method.client_streaming, method.server_streaming)
        make = getattr(channel, "_".join("stream" if each else "unary" for each in sides))
        call: Callable[[Any], Any] = make(
            method_path(method),
            request_serializer=lambda request: request.SerializeToString(),
            response_deserializer=message_factory.GetMessageClass(method.output_type).FromString,
        )
        return call

    def close(self) -> None:
        for channel in self._remote.values():
            channel.close()

    def _channel(self, service: str) -> _DirectChannel | Channel:
        if service in self._hosted:
            return self._hosted[service]
        if (address := self._settings.address_of(service)) not in self._remote:
            key = self._settings.api_key
            secret = key.get_secret_value() if key else None
            self._remote[address] = Channel(address, secret, seconds_left)
        return self._remote[address]
