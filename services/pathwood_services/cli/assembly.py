"""Putting services together into a server or a worker."""

import importlib
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from pydantic import SecretStr
from threadpoolctl import threadpool_limits

from pathwood_runtime.jobs.queue import JobKind
from pathwood_runtime.runtime import Runtime
from pathwood_runtime.server import Server
from pathwood_runtime.servicer import Servicer
from pathwood_runtime.settings import Settings
from pathwood_runtime.stubs import Stubs
from pathwood_services.gateway.server import Gateway, listen

logger = logging.getLogger(__name__)

_SERVICES_WITH_JOBS = ("index", "opf", "harmonic", "tags", "segmentation", "sessions")
_RESTART_SECONDS = 1


def job_kinds() -> list[JobKind]:
    modules = (
        importlib.import_module(f"pathwood_services.{name}.tasks") for name in _SERVICES_WITH_JOBS
    )
    return [kind for module in modules for kind in module.KINDS]


class Addresses(NamedTuple):
    """Each is empty if nothing is hosted there."""

    grpc: str
    http: str


@contextmanager
def serving(
    settings: Settings, services: Sequence[str], *, with_worker: bool, with_gateway: bool = False
) -> Iterator[Addresses]:
    """Host services while the block runs. A gateway alone needs no data folder."""
    with ExitStack() as stack:
        # A busy port is reported at once, and not after the services have warmed up.
        listener = stack.enter_context(listen(settings)) if with_gateway else None
        address, url, stopping = "", "", threading.Event()
        if services:
            runtime = stack.enter_context(closing(Runtime(settings)))
            server = Server(runtime, {name: make_servicer(name, runtime) for name in services})
            # Calls already run side by side. Threads within each would only fight over the cores.
            stack.enter_context(threadpool_limits(1, "blas"))
            server.start()
            stack.callback(server.stop)
            address, stubs, stopping = server.address, runtime.stubs, runtime.stopping
        else:
            stubs = stack.enter_context(closing(Stubs(settings)))
        if listener:
            gateway = Gateway(settings, stubs, listener)
            gateway.start()
            stack.callback(gateway.stop)
            # This ends the streams that would otherwise keep the gateway from stopping.
            stack.callback(stopping.set)
            url = gateway.url
        if with_worker:
            stack.enter_context(_supervised_worker(settings, services, address))
        yield Addresses(address, url)


def stop_with_parent() -> None:
    """The supervisor holds the other end of standard input, so it closes however that dies."""

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=watch, name="parent", daemon=True).start()


def make_servicer(name: str, runtime: Runtime) -> Servicer:
    module = importlib.import_module(f"pathwood_services.{name}.servicer")
    servicer: Servicer = getattr(module, f"{name.title()}Servicer")(runtime)
    return servicer


@contextmanager
def _supervised_worker(settings: Settings, services: Sequence[str], address: str) -> Iterator[None]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("PATHWOOD_")
    }
    hosted = {f"PATHWOOD_{name.upper()}_ADDRESS": address for name in services}
    environment = inherited | _as_environment(settings) | hosted
    command = [sys.executable, "-P", "-m", "pathwood_services.cli", "worker", "--supervised"]
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            # Its own process group keeps Ctrl-C from reaching it ahead of the orderly stop.
            with subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                process_group=0,
            ) as worker:
                while worker.poll() is None and not stopping.wait(0.1):
                    pass
                if stopping.is_set():
                    _stop(worker, settings.stop_seconds)
                    return
            logger.warning("the worker exited with code %d; starting another", worker.returncode)
            stopping.wait(_RESTART_SECONDS)

    supervisor = threading.Thread(target=supervise, name="supervisor")
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()


def _stop(worker: subprocess.Popen[bytes], seconds: float) -> None:
    worker.terminate()
    try:
        worker.wait(seconds)
    except subprocess.TimeoutExpired:
        worker.kill()


def _as_environment(settings: Settings) -> dict[str, str]:
    return {
        f"PATHWOOD_{name.upper()}": value.get_secret_value()
        if isinstance(value, SecretStr)
        else str(value)
        for name, value in settings
        if value is not None
    }
