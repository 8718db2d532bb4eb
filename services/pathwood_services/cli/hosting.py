"""Commands that run a server or a worker. They load server code only when they run."""

import gc
import signal
import threading
from pathlib import Path

import click

from pathwood.connection import SERVICES

_GATEWAY = "gateway"

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where everything is kept.  [default: pathwood-data]",
)


@click.command()
@click.argument(
    "services", nargs=-1, type=click.Choice([*SERVICES, _GATEWAY]), metavar="[SERVICE]..."
)
@data_dir_option
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option(
    "--port", type=int, help="The port to listen on; 0 picks a free one.  [default: 7700]"
)
@click.option(
    "--http-port",
    type=int,
    help="The gateway's port.  [default: 7780, or a free one if --port is not 7700]",
)
@click.option(
    "--worker/--no-worker",
    default=None,
    help="Also run a worker.  [default: if no SERVICE is named]",
)
def serve(
    services: tuple[str, ...],
    data_dir: Path | None,
    host: str | None,
    port: int | None,
    http_port: int | None,
    worker: bool | None,
) -> None:
    """Host services: all of them, or those named. `gateway` is HTTP and the web page."""
    from pathwood_runtime.logs import configure_logs
    from pathwood_runtime.settings import load_settings
    from pathwood_services.cli.assembly import serving

    settings = load_settings(data_dir=data_dir, host=host, port=port, http_port=http_port)
    configure_logs(settings.log_level)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    hosted = [name for name in services or SERVICES if name != _GATEWAY]
    with serving(
        settings,
        hosted,
        with_worker=not services if worker is None else worker,
        with_gateway=not services or _GATEWAY in services,
    ) as addresses:
        _exempt_libraries_from_collection()
        lines = []
        if addresses.grpc:
            names = ", ".join(hosted)
            lines.append(f"Serving {names} on {addresses.grpc}, with data in {settings.data_dir}")
        if addresses.http:
            lines.append(f"The web page and HTTP are at {addresses.http}")
        click.echo("\n".join(lines))
        # A signal that lands on another thread is handled only when this one next wakes.
        while not stop.wait(0.2):
            pass


@click.command()
@data_dir_option
@click.option(
    "--queue",
    "queues",
    multiple=True,
    type=click.Choice(["ingest", "training"]),
    help="Take only these jobs.",
)
@click.option("--supervised", is_flag=True, hidden=True)
def worker(data_dir: Path | None, queues: tuple[str, ...], supervised: bool) -> None:
    """Run jobs. `pathwood serve` starts one of these itself."""
    from pathwood_runtime.jobs.broker import QUEUES
    from pathwood_runtime.jobs.worker import run_worker
    from pathwood_runtime.logs import configure_logs
    from pathwood_runtime.runtime import Runtime
    from pathwood_runtime.settings import load_settings
    from pathwood_services.cli.assembly import job_kinds, stop_with_parent

    settings = load_settings(data_dir=data_dir)
    configure_logs(settings.log_level)
    if supervised:
        stop_with_parent()
    kinds = job_kinds()
    _exempt_libraries_from_collection()
    run_worker(Runtime(settings), kinds, queues or QUEUES)


def _exempt_libraries_from_collection() -> None:
    """Otherwise each full garbage collection stalls all calls while it walks what was imported."""
    gc.freeze()
