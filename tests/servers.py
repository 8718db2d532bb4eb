"""Real servers on loopback: `pathwood serve` as a child process, or one within the test's own."""

import functools
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import sqlalchemy as sa

import pathwood
from pathwood.connection import SERVICES
from pathwood_runtime.catalog.schema import chunks
from pathwood_runtime.jobs.work import run_chunk
from pathwood_runtime.runtime import Runtime
from pathwood_runtime.server import Server
from pathwood_runtime.settings import Settings
from pathwood_services.cli.assembly import job_kinds, make_servicer
from pathwood_services.gateway.server import Gateway, listen

PATHWOOD = [sys.executable, "-m", "pathwood_services.cli"]


def environment(**settings):
    """This process's environment, with these settings and none of the user's own."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PATHWOOD_") or name == "PATHWOOD_MODEL_DIR"
    }
    return kept | {f"PATHWOOD_{name.upper()}": str(value) for name, value in settings.items()}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


class InlineServer:
    """Starts at once and has no worker, so a test decides when each chunk of a job runs."""

    def __init__(self, data_dir, services=SERVICES, **settings):
        self._settings = {"data_dir": data_dir, "port": 0, "stop_seconds": 5} | settings
        self._services = services
        self.kinds = {kind.name: kind for kind in job_kinds()}

    def __enter__(self):
        with ExitStack() as stack:
            # Settings would otherwise take the user's own from the environment.
            self.runtime = Runtime(Settings(_env_prefix="PATHWOOD_TEST_", **self._settings))
            stack.callback(self.runtime.close)
            self.servicers = {name: make_servicer(name, self.runtime) for name in self._services}
            self.server = Server(self.runtime, self.servicers)
            self.server.start()
            stack.callback(self.server.stop)
            self.address = self.server.address
            key = self._settings.get("api_key")
            self.client = stack.enter_context(pathwood.Client(self.address, key))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_exception):
        self._stack.close()

    @functools.cached_property
    def url(self):
        """Of its gateway, which starts when this is first asked for."""
        settings = self.runtime.settings
        gateway = Gateway(settings, self.runtime.stubs, self._stack.enter_context(listen(settings)))
        gateway.start()
        self._stack.callback(gateway.stop)
        self._stack.callback(self.runtime.stopping.set)
        return gateway.url

    def column(self, column):
        with self.runtime.catalog.read() as connection:
            return connection.scalars(sa.select(column).order_by(column)).all()

    def run_jobs(self, *, newest_first=False):
        """Give each waiting chunk one attempt."""
        for chunk_id in sorted(self.column(chunks.c.id), reverse=newest_first):
            run_chunk(self.runtime, self.kinds, chunk_id)


class ServerProcess:
    """Keeps its data in `folder / "data"`, and its log beside that. It restarts on its port."""

    def __init__(self, folder, *arguments, command=PATHWOOD, **settings):
        self.data_dir = folder / "data"
        self.log = folder / "server.log"
        self.port = 0
        self._command = [*command, "serve", *arguments, "--data-dir", str(self.data_dir)]
        self._environment = environment(**settings)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_exception):
        self.stop()

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @functools.cached_property
    def url(self):
        """Of its gateway, which has a new port after each start."""
        return self.process.stdout.readline().split()[-1]

    def worker(self):
        return wait_until(psutil.Process(self.process.pid).children)[0]

    def start(self):
        vars(self).pop("url", None)
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, "--port", str(self.port)],
                env=self._environment,
                cwd=self.log.parent,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        try:
            ready = re.search(r":(\d+), with data", self.process.stdout.readline())
            assert ready, self.log.read_text()
        except BaseException:
            self.kill()
            raise
        self.port = int(ready[1])
        return self

    def stop(self):
        self.process.terminate()
        return self._reap()

    def kill(self):
        self.process.kill()
        return self._reap()

    def _reap(self):
        self.process.stdout.close()
        return self.process.wait(60)
