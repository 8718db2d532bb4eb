"""`pathwood serve` as a child process."""

import os
import re
import subprocess
import sys

PATHWOOD = [sys.executable, "-m", "pathwood_services.cli"]


def environment(**settings):
    """This process's environment, with these settings and none of the user's own."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PATHWOOD_") or name == "PATHWOOD_MODEL_DIR"
    }
    return kept | {f"PATHWOOD_{name.upper()}": str(value) for name, value in settings.items()}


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

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, "--port", str(self.port)],
                env=self._environment,
                cwd=self.log.parent,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        ready = re.search(r":(\d+), with data", self.process.stdout.readline())
        assert ready, self.log.read_text()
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
