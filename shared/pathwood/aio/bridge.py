"""Running the client's blocking logic from a coroutine, without blocking the loop.

Whenever the logic has to wait it calls `wait`, and the task that started it does the awaiting.
The task's cancellation thus reaches the RPC, and then unwinds the logic like any exception. Light
logic runs on the loop, in a greenlet. Logic that works on files runs in a thread of its own.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Step: TypeAlias = Callable[[], Awaitable[Any]]

_hand_over: ContextVar[Callable[[Step], Any]] = ContextVar("hand_over")


def wait(step: Callable[[], Awaitable[T]]) -> T:
    """Have the task call `step` and await it. Only for logic under one of the runners below."""
    result: T = _hand_over.get()(step)
    return result


async def run_on_loop(work: Callable[[], T]) -> T:
    from greenlet import getcurrent, greenlet

    logic = greenlet(work)
    logic.gr_context = context = copy_context()
    context.run(_hand_over.set, getcurrent().switch)
    step_or_result = logic.switch()
    while not logic.dead:
        try:
            value = await step_or_result()
        except (Exception, asyncio.CancelledError) as error:
            step_or_result = logic.throw(error)
        else:
            step_or_result = logic.switch(value)
    result: T = step_or_result
    return result


async def run_in_thread(work: Callable[[], T]) -> T:
    """A cancellation takes effect at the thread's next wait, so no work outlives the call."""
    loop = asyncio.get_running_loop()
    asked: asyncio.Queue[tuple[Step, Future[Any]] | None] = asyncio.Queue()
    outcome: Future[T] = Future()

    def hand_over(step: Step) -> Any:
        answer: Future[Any] = Future()
        loop.call_soon_threadsafe(asked.put_nowait, (step, answer))
        return answer.result()

    def run() -> None:
        _hand_over.set(hand_over)
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        loop.call_soon_threadsafe(asked.put_nowait, None)

    # Not from a pool, where long ingests would keep other calls from starting.
    threading.Thread(target=copy_context().run, args=(run,), name="pathwood", daemon=True).start()
    while True:
        request, cancellation = await _next_despite_cancelling(asked)
        if request is None:
            if cancellation:
                raise cancellation
            return outcome.result()
        step, answer = request
        try:
            if cancellation:
                raise cancellation
            answer.set_result(await step())
        except (Exception, asyncio.CancelledError) as error:
            answer.set_exception(error)


async def _next_despite_cancelling(
    queue: asyncio.Queue[T],
) -> tuple[T, asyncio.CancelledError | None]:
    cancellation = None
    while True:
        try:
            return await queue.get(), cancellation
        except asyncio.CancelledError as error:
            cancellation = error
