"""Keeping what is dear to compute, within a budget of bytes. All of it can be made again."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

import cachetools

_ENTRY_BYTES = 1024


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Value = TypeVar("Value", bound=Sized)


class Cache:
    """What was used longest ago goes first. Threads that want the same thing make it once."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._lock = threading.Condition()
        self._values: cachetools.LRUCache[Hashable, Any] = cachetools.LRUCache(
            budget, lambda value: value.nbytes + _ENTRY_BYTES
        )
        memoised = cachetools.cached(self._values, lambda key, _: key, condition=self._lock)
        self._get = memoised(lambda _key, make: make())

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        value: Value = self._get(key, make)
        return value

    def peek(self, key: Hashable) -> Any:
        """None if it is not there."""
        with self._lock:
            return self._values.get(key)
