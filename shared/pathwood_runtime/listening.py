"""Where a server may listen."""

import ipaddress
import socket

from pathwood import errors
from pathwood_runtime.settings import Settings


def endpoint_of(settings: Settings, port: int) -> str:
    """The host with this port. Without an API key, any host but loopback is refused."""
    if not settings.api_key and not _is_loopback(settings.host):
        raise errors.FailedPrecondition(
            f"{settings.host} is open to other machines; set PATHWOOD_API_KEY to listen on it"
        )
    return f"[{settings.host}]:{port}" if ":" in settings.host else f"{settings.host}:{port}"


def _is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None)
    except OSError as error:
        raise errors.InvalidArgument(f"cannot listen on {errors.quote(host)}: {error}") from None
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)
