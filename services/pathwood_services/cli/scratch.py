"""A server of one's own, for as long as a command needs it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pathwood
from pathwood.connection import SERVICES
from pathwood_runtime.settings import Settings
from pathwood_services.cli.assembly import serving


@contextmanager
def scratch_server(settings: Settings) -> Iterator[pathwood.Client]:
    """A client of a server with its own port, data folder and broker, which all go at the end."""
    with tempfile.TemporaryDirectory(prefix="pathwood-") as folder:
        # This skips the environment, whose settings could point at a real installation.
        own = Settings.model_construct(
            data_dir=Path(folder), port=0, model_dir=settings.model_dir, log_level="warning"
        )
        with (
            serving(own, SERVICES, with_worker=True) as addresses,
            pathwood.Client(addresses.grpc) as client,
        ):
            yield client
