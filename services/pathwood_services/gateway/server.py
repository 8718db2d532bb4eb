"""The gateway's HTTP server, on a thread of its own."""

import math
import socket
import threading

import uvicorn

from pathwood.errors import FailedPrecondition
from pathwood_runtime.executors import Executors
from pathwood_runtime.listening import endpoint_of
from pathwood_runtime.settings import Settings
from pathwood_runtime.stubs import Stubs
from pathwood_services.gateway.app import make_app

_USUAL_PORT = 7780
# Room for a long filter in the query string.
_HEADER_BYTES = 1 << 20
# Longer than proxies keep an idle connection, so that they are the ones to close it.
_KEEP_ALIVE_SECONDS = 75


def listen(settings: Settings) -> socket.socket:
    """Take the port. Callers wait there until a Gateway starts on it."""
    port = settings.http_port
    if port is None:
        # Someone who moves the gRPC port may be starting a second server beside the usual one.
        port = _USUAL_PORT if settings.port == Settings.model_fields["port"].default else 0
    endpoint = endpoint_of(settings, port)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, port), family=family)
    except OSError:
        raise FailedPrecondition(
            f"cannot listen on {endpoint}; "
            "stop what is using that port, or choose another with --http-port"
        ) from None


class Gateway:
    """Make it once `stubs` knows which services this process hosts."""

    def __init__(self, settings: Settings, stubs: Stubs, listener: socket.socket) -> None:
        self.url = f"http://{endpoint_of(settings, listener.getsockname()[1])}"
        self._executors = Executors(settings.threads)
        config = uvicorn.Config(
            make_app(settings, stubs, self._executors),
            loop="uvloop",
            # httptools is a little faster, but would take headers of any size.
            http="h11",
            h11_max_incomplete_event_size=_HEADER_BYTES,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=math.ceil(settings.stop_seconds),
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="gateway")

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Refuse new requests, and give those under way time to finish."""
        self._server.should_exit = True
        self._thread.join()
        self._executors.close()
