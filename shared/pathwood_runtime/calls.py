"""The one path by which a call reaches a servicer, over gRPC or HTTP or from the same process."""

import contextvars
import hmac
import logging
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor

from pathwood import errors
from pathwood.v1 import options_pb2
from pathwood_runtime.settings import Settings

logger = logging.getLogger(__name__)

MESSAGE_CHARACTERS = 1500
"""An error is cut to this length. gRPC would put an error of its own in place of a long one."""

_deadline: contextvars.ContextVar[float | None] = contextvars.ContextVar("deadline", default=None)


def seconds_left() -> float | None:
    """The time left to the call being answered, which calls made on its behalf inherit."""
    deadline = _deadline.get()
    return None if deadline is None else deadline - time.monotonic()


@contextmanager
def deadline_in(seconds: float | None) -> Iterator[None]:
    token = _deadline.set(None if seconds is None else time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def authenticate(settings: Settings, authorization: bytes, fix: str) -> None:
    key = settings.api_key
    if key and not hmac.compare_digest(authorization, f"Bearer {key.get_secret_value()}".encode()):
        raise errors.Unauthenticated(f"the API key is missing or wrong; {fix}")


def method_path(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


def bind(contract: ServiceDescriptor, servicer: object) -> dict[str, Callable[[Any], Any]]:
    """Each call of the contract, by path: `GetItems` is answered by `servicer.get_items`."""
    handlers = {}
    for method in contract.methods:
        if not method.GetOptions().Extensions[options_pb2.access].level:
            raise TypeError(f"{method.full_name} declares no access level")
        answer = getattr(servicer, re.sub(r"(?<=[a-z])(?=[A-Z])", "_", method.name).lower())
        handlers[method_path(method)] = _guarded(method, answer)
    return handlers


def _guarded(method: MethodDescriptor, answer: Callable[[Any], Any]) -> Callable[[Any], Any]:
    name = method.name

    def with_one_reply(request: Any) -> Any:
        with _guard(name):
            return answer(request)

    def with_stream(request: Any) -> Iterator[Any]:
        with _guard(name):
            yield from answer(request)

    return with_stream if method.server_streaming else with_one_reply


@contextmanager
def _guard(name: str) -> Iterator[None]:
    if (left := seconds_left()) is not None and left <= 0:
        raise errors.DeadlineExceeded(f"the deadline passed before {name} started; allow more time")
    started = time.perf_counter()
    try:
        with concealing_faults(name):
            yield
    except errors.PathwoodError as error:
        logger.info("%s refused (%s): %s", name, error.reason, error)
        raise
    logger.debug("%s took %.1f ms", name, 1000 * (time.perf_counter() - started))


@contextmanager
def concealing_faults(name: str) -> Iterator[None]:
    """Let only Pathwood's own errors out: any other's text may hold what callers must not see."""
    try:
        yield
    except errors.PathwoodError:
        raise
    except Exception:
        incident = uuid.uuid4().hex[:12]
        logger.exception("%s failed, incident %s", name, incident)
        raise errors.Internal(f"{name} failed; look for {incident} in the server's log") from None
