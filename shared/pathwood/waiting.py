"""Every place at which the client's logic waits, so that one logic serves both clients."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import grpc

T = TypeVar("T")


class Waiting:
    """Waits by blocking the caller's thread. The asyncio client has a subclass that does not."""

    def open_channel(self, address: str, options: Sequence[tuple[str, Any]]) -> Any:
        return grpc.insecure_channel(address, options)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def aside(self, work: Callable[[], T]) -> T:
        """Run the part of an otherwise light call that reads a file or encodes an image."""
        return work()


BLOCKING = Waiting()
