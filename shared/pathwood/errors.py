"""Every way in which a call can fail.

An error travels as a gRPC status, with its stable `reason` in the trailing metadata, and is
raised as the same class on the other side.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import grpc

REASON_KEY = "pathwood-reason"
_QUOTED_CHARACTERS = 200
_JSON = json.JSONEncoder(ensure_ascii=False)


class PathwoodError(Exception):
    """The base of all errors. Its message names the thing, the cause and the fix."""

    code: ClassVar[grpc.StatusCode] = grpc.StatusCode.UNKNOWN
    reason: ClassVar[str] = "UNKNOWN"


class InvalidArgument(PathwoodError):
    """The request is wrong, whatever the server holds."""

    code = grpc.StatusCode.INVALID_ARGUMENT
    reason = "INVALID_ARGUMENT"


class LimitExceeded(InvalidArgument):
    """The request is past one of the server's limits."""

    reason = "LIMIT_EXCEEDED"


class AmbiguousAxes(InvalidArgument):
    """An image's file does not say what its axes are. The message offers the likely ones."""

    reason = "AMBIGUOUS_AXES"


class NotFound(PathwoodError):
    """The request names something that does not exist."""

    code = grpc.StatusCode.NOT_FOUND
    reason = "NOT_FOUND"


class AlreadyExists(PathwoodError):
    """The name is taken."""

    code = grpc.StatusCode.ALREADY_EXISTS
    reason = "ALREADY_EXISTS"


class FailedPrecondition(PathwoodError):
    """The request is sound, but something else has to happen first."""

    code = grpc.StatusCode.FAILED_PRECONDITION
    reason = "FAILED_PRECONDITION"


class Conflict(PathwoodError):
    """Another call changed the same thing at the same time. Read it again and retry."""

    code = grpc.StatusCode.ABORTED
    reason = "CONFLICT"


class Unauthenticated(PathwoodError):
    """The API key is missing or wrong."""

    code = grpc.StatusCode.UNAUTHENTICATED
    reason = "UNAUTHENTICATED"


class ResourceExhausted(PathwoodError):
    """The server is out of disk space, or a message is larger than it accepts."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED
    reason = "RESOURCE_EXHAUSTED"


class Unavailable(PathwoodError):
    """The server, or something that it needs, cannot be reached. Retrying is safe."""

    code = grpc.StatusCode.UNAVAILABLE
    reason = "UNAVAILABLE"


class DeadlineExceeded(PathwoodError):
    """The time allowed ran out. A write may still have happened."""

    code = grpc.StatusCode.DEADLINE_EXCEEDED
    reason = "DEADLINE_EXCEEDED"


class Cancelled(PathwoodError):
    """The call or the job was cancelled."""

    code = grpc.StatusCode.CANCELLED
    reason = "CANCELLED"


class Internal(PathwoodError):
    """A fault in Pathwood. The server's log has the details."""

    code = grpc.StatusCode.INTERNAL
    reason = "INTERNAL"


class JobFailed(PathwoodError):
    """The job that was waited for ended without finishing its work."""

    reason = "JOB_FAILED"


_GENERAL = PathwoodError.__subclasses__()
_BY_REASON = {error.reason: error for error in (*_GENERAL, *InvalidArgument.__subclasses__())}
_BY_CODE = {error.code: error for error in _GENERAL if error.code != PathwoodError.code}


def from_status(code: grpc.StatusCode, reason: str, message: str) -> PathwoodError:
    """Rebuild an error. A status made by gRPC itself has a code but no reason."""
    return _BY_REASON.get(reason, _BY_CODE.get(code, PathwoodError))(message)


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Put `subject` before the message of an InvalidArgument raised within, keeping its class."""
    try:
        yield
    except InvalidArgument as error:
        raise type(error)(f"{subject}: {error}") from None


def quote(text: object) -> str:
    """Put a user's text into a message: in quotes, on one line, and cut if it is long."""
    whole = str(text).encode(errors="backslashreplace").decode()
    shown = whole if len(whole) <= _QUOTED_CHARACTERS else whole[:_QUOTED_CHARACTERS] + "…"
    return _JSON.encode(shown)
