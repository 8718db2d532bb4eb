"""Bounded threads for each service, so that a busy one, or its long calls, hold up no other."""

from concurrent.futures import ThreadPoolExecutor

from google.protobuf.descriptor import MethodDescriptor

from pathwood.v1 import options_pb2

_STREAMS_PER_THREAD = 8


class Executors:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._made: dict[str, ThreadPoolExecutor] = {}

    def of(self, method: MethodDescriptor) -> ThreadPoolExecutor:
        name, threads = method.containing_service.name, self._threads
        streamed = method.client_streaming or method.server_streaming
        if streamed or method.GetOptions().Extensions[options_pb2.lengthy]:
            name, threads = f"{name}-streams", threads * _STREAMS_PER_THREAD
        if name not in self._made:
            self._made[name] = ThreadPoolExecutor(threads, name)
        return self._made[name]

    def close(self) -> None:
        for executor in self._made.values():
            executor.shutdown(wait=False, cancel_futures=True)
