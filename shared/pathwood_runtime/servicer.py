"""The base of every servicer."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from google.protobuf.descriptor import ServiceDescriptor

from pathwood_runtime.runtime import Runtime

HOURLY = 3600


class Chore(NamedTuple):
    """Upkeep that runs at the start and then every so many `seconds`, on every replica."""

    seconds: float
    run: Callable[[], None]


class Servicer:
    """Answers a contract, with a method for each call: the request in, the reply out.

    A streamed side is an iterator. A method refuses by raising one of `pathwood.errors`.
    """

    contract: ClassVar[ServiceDescriptor]

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def chores(self) -> Sequence[Chore]:
        return ()

    def close(self) -> None:
        """Let go of whatever this servicer opened."""
