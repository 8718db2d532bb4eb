"""Errors over HTTP: one shape, and one mapping to status codes."""

from starlette.responses import JSONResponse

from pathwood import errors
from pathwood_runtime.calls import MESSAGE_CHARACTERS


class Forbidden(errors.PathwoodError):
    """The request names a foreign host, or another web site sent it."""

    reason = "FORBIDDEN"


class MethodNotAllowed(errors.PathwoodError):
    """The path exists, but not with this verb."""

    reason = "METHOD_NOT_ALLOWED"


class UnsupportedMediaType(errors.PathwoodError):
    """The body is of a type that the route does not take."""

    reason = "UNSUPPORTED_MEDIA_TYPE"


_STATUSES: dict[type, int] = {
    errors.InvalidArgument: 400,
    errors.Unauthenticated: 401,
    Forbidden: 403,
    errors.NotFound: 404,
    MethodNotAllowed: 405,
    # Only a caller sets a deadline, so passing it is no fault of the server's.
    errors.DeadlineExceeded: 408,
    errors.AlreadyExists: 409,
    errors.FailedPrecondition: 409,
    errors.Conflict: 409,
    errors.Cancelled: 409,
    errors.LimitExceeded: 413,
    UnsupportedMediaType: 415,
    errors.Internal: 500,
    errors.PathwoodError: 502,
    errors.Unavailable: 503,
    errors.ResourceExhausted: 507,
}


def reasons(kind: type[errors.PathwoodError] = errors.PathwoodError) -> set[str]:
    return {kind.reason}.union(*map(reasons, kind.__subclasses__()))


def describe(error: errors.PathwoodError) -> dict[str, object]:
    return {"error": {"reason": error.reason, "message": str(error)[:MESSAGE_CHARACTERS]}}


def refusal(error: errors.PathwoodError, **headers: str) -> JSONResponse:
    if isinstance(error, errors.Unauthenticated):
        headers["WWW-Authenticate"] = "Bearer"
    status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    return JSONResponse(describe(error), status, headers)
