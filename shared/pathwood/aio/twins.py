"""Making an awaitable twin of a method, with its signature and its docstring."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from functools import partial, update_wrapper
from operator import attrgetter
from types import GenericAlias
from typing import (
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
    overload,
)

from pathwood.aio.bridge import run_in_thread, run_on_loop

Sync = TypeVar("Sync")
Held = TypeVar("Held", covariant=True)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Wrapped = TypeVar("Wrapped")
Own = TypeVar("Own", bound="Twin[Any]")

Method: TypeAlias = Callable[Concatenate[Sync, Arguments], Result]
AsyncMethod: TypeAlias = Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]]
AsyncIterating: TypeAlias = Callable[Concatenate[Any, Arguments], AsyncIterator[Result]]

_END = object()


class Twin(Generic[Held]):
    """Holds a sync handle. Each field that a subclass annotates is read from that handle."""

    def __init__(self, sync: Held) -> None:
        self._sync = sync

    def __init_subclass__(cls) -> None:
        for name in inspect.get_annotations(cls):
            if not name.startswith("_"):
                setattr(cls, name, property(attrgetter(f"_sync.{name}"), doc="Makes no call."))

    def __repr__(self) -> str:
        if type(self._sync).__repr__ is object.__repr__:
            return super().__repr__()
        return repr(self._sync).replace("<", "<Async", 1)


class _Twinner:
    """Twins a method. If that returns a handle or a list of them, `twin` is the class for those."""

    def __init__(self, run: Callable[[Callable[[], Any]], Awaitable[Any]]) -> None:
        self._run = run

    @overload
    def __call__(
        self, method: Method[Sync, Arguments, Result]
    ) -> AsyncMethod[Arguments, Result]: ...
    @overload
    def __call__(
        self, method: Method[Sync, Arguments, list[Result]], twin: Callable[[Result], Wrapped]
    ) -> AsyncMethod[Arguments, list[Wrapped]]: ...
    @overload
    def __call__(
        self, method: Method[Sync, Arguments, Result], twin: Callable[[Result], Wrapped]
    ) -> AsyncMethod[Arguments, Wrapped]: ...
    def __call__(self, method: Any, twin: Any = None) -> Any:
        returns = method.__annotations__["return"]
        several = get_origin(returns) is list

        async def call(own: Twin[Any], /, *arguments: Any, **named: Any) -> Any:
            result = await self._run(partial(method, own._sync, *arguments, **named))
            if twin is None:
                return result
            return list(map(twin, result)) if several else twin(result)

        if twin is not None:
            returns = GenericAlias(list, twin) if several else twin
        return _described(call, method, returns)


on_loop = _Twinner(run_on_loop)
"""For a call that does little besides waiting."""
in_thread = _Twinner(run_in_thread)
"""For a call that reads or writes files, or works through large arrays."""


def chained(method: Callable[[Sync], Sync]) -> Callable[[Own], Coroutine[Any, Any, Own]]:
    """Twin a method that brings its handle up to date and returns it."""

    async def call(own: Own) -> Own:
        await run_on_loop(partial(method, own._sync))
        return own

    return _described(call, method, method.__annotations__["return"])


@overload
def iterated(
    method: Method[Sync, Arguments, Iterator[Result]],
) -> AsyncIterating[Arguments, Result]: ...
@overload
def iterated(
    method: Method[Sync, Arguments, Iterator[Result]], twin: Callable[[Result], Wrapped]
) -> AsyncIterating[Arguments, Wrapped]: ...
def iterated(method: Any, twin: Any = None) -> Any:
    """Twin a method that returns a lazy iterator."""

    async def call(own: Twin[Any], /, *arguments: Any, **named: Any) -> AsyncIterator[Any]:
        values = await run_on_loop(partial(method, own._sync, *arguments, **named))
        advance = partial(next, values, _END)
        while (value := await run_on_loop(advance)) is not _END:
            yield value if twin is None else twin(value)

    yields = twin or get_args(method.__annotations__["return"])
    return _described(call, method, GenericAlias(AsyncIterator, yields))


def _described(call: Result, method: Any, returns: Any) -> Result:
    described: Any = call
    update_wrapper(described, method, ("__name__", "__qualname__", "__doc__"))
    described.__annotations__ = {**method.__annotations__, "return": returns}
    described.__signature__ = inspect.signature(method).replace(return_annotation=returns)
    return call
