"""A gRPC server for any set of services, with health checks, reflection and a graceful stop."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from pathwood import errors
from pathwood_runtime import calls
from pathwood_runtime.executors import Executors
from pathwood_runtime.listening import endpoint_of
from pathwood_runtime.runtime import Runtime
from pathwood_runtime.servicer import Chore, Servicer

logger = logging.getLogger(__name__)

# gRPC reports "no deadline" as one that is centuries away.
_NO_DEADLINE_SECONDS = 1e8
_HANDLER_TYPES: Mapping[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
}


class Server:
    """Listens as soon as it is made, and answers once started."""

    def __init__(self, runtime: Runtime, servicers: Mapping[str, Servicer]) -> None:
        self._runtime = runtime
        self._servicers = servicers
        self._chores: list[threading.Thread] = []
        # Probes get the server's own threads, so they never wait behind a busy service.
        self._probes = ThreadPoolExecutor(4, "probes")
        self._executors = Executors(runtime.settings.threads)
        self._server = grpc.server(
            self._probes,
            options=[
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", runtime.settings.max_request_bytes),
            ],
        )
        for name, servicer in servicers.items():
            self._add(name, servicer)
        self._contracts = [servicer.contract.full_name for servicer in servicers.values()]
        self._health = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection(
            [*self._contracts, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )
        self.address = self._listen()

    def start(self) -> None:
        for servicer in self._servicers.values():
            self._chores += [
                threading.Thread(target=self._repeat, args=(chore,), name="chore", daemon=True)
                for chore in servicer.chores()
            ]
        for thread in self._chores:
            thread.start()
        for contract in self._contracts:
            self._health.set(contract, health_pb2.HealthCheckResponse.SERVING)
        self._server.start()

    def stop(self) -> None:
        """Refuse new calls, and give those under way time to finish."""
        seconds = self._runtime.settings.stop_seconds
        self._health.enter_graceful_shutdown()
        self._runtime.stopping.set()
        self._server.stop(seconds).wait()
        self._probes.shutdown(wait=False, cancel_futures=True)
        self._executors.close()
        for thread in self._chores:
            thread.join(seconds)
        for servicer in self._servicers.values():
            servicer.close()

    def _listen(self) -> str:
        settings = self._runtime.settings
        wanted = endpoint_of(settings, settings.port)
        try:
            return endpoint_of(settings, self._server.add_insecure_port(wanted))
        except RuntimeError:
            raise errors.FailedPrecondition(
                f"cannot listen on {wanted}; "
                "stop what is using that port, or choose another with --port"
            ) from None

    def _add(self, name: str, servicer: Servicer) -> None:
        handlers = calls.bind(servicer.contract, servicer)
        self._runtime.stubs.host(name, handlers)
        methods = {
            method.name: self._over_grpc(method, handlers[calls.method_path(method)])
            for method in servicer.contract.methods
        }
        generic = grpc.method_handlers_generic_handler(servicer.contract.full_name, methods)
        self._server.add_generic_rpc_handlers([generic])

    def _over_grpc(self, method: MethodDescriptor, handler: Callable[[Any], Any]) -> Any:
        def with_one_reply(request: Any, context: grpc.ServicerContext) -> Any:
            with self._answering(context):
                return handler(request)

        def with_stream(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._answering(context):
                yield from handler(request)

        behaviour: Any = with_stream if method.server_streaming else with_one_reply
        behaviour.experimental_thread_pool = self._executors.of(method)
        return _HANDLER_TYPES[method.client_streaming, method.server_streaming](
            behaviour,
            request_deserializer=message_factory.GetMessageClass(method.input_type).FromString,
            response_serializer=lambda reply: reply.SerializeToString(),
        )

    @contextmanager
    def _answering(self, context: grpc.ServicerContext) -> Iterator[None]:
        seconds = context.time_remaining()
        try:
            self._authenticate(context)
            with calls.deadline_in(seconds if seconds < _NO_DEADLINE_SECONDS else None):
                yield
        except errors.PathwoodError as error:
            context.set_trailing_metadata(((errors.REASON_KEY, error.reason),))
            context.abort(error.code, str(error)[: calls.MESSAGE_CHARACTERS])

    def _authenticate(self, context: grpc.ServicerContext) -> None:
        if self._runtime.settings.api_key:
            metadata: dict[str, Any] = dict(context.invocation_metadata())
            offered = str(metadata.get("authorization", "")).encode()
            calls.authenticate(
                self._runtime.settings, offered, "pass api_key= or set PATHWOOD_API_KEY"
            )

    def _repeat(self, chore: Chore) -> None:
        while True:
            try:
                chore.run()
            except Exception:
                logger.exception("upkeep failed, and will be tried again")
            if self._runtime.stopping.wait(chore.seconds):
                return
