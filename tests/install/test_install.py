"""Both routes install what is committed."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.samples import write_photos
from tests.servers import ServerProcess, environment

pytestmark = [pytest.mark.install, pytest.mark.timeout(1200)]

CHECKOUT = Path(__file__).parents[2]
SESSION = """
import sys, pathwood
assert pathwood.__file__.startswith(sys.prefix), pathwood.__file__
with pathwood.Client(sys.argv[1]) as client:
    for method in ("auto", "opf", "harmonic"):
        session = client.collection("photos").start_session(item="red/0.png", method=method)
        print(session.mark(relevant="red/1.png", irrelevant="blue/0.png").results[0].id)
"""


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_a_fresh_installation_runs_the_main_job(tmp_path, route):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment(), text=True)

    package = f"git+{CHECKOUT.as_uri()}"
    if route == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", package)
        [package] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "venv")
    python, pathwood = (tmp_path / "venv/bin" / name for name in ("python", "pathwood"))
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", package)
    write_photos(tmp_path / "pictures", each=3)
    with ServerProcess(tmp_path, command=[pathwood]) as server:
        options = "--encoder", "classic", "--address", server.address
        run(pathwood, "ingest", "photos", "pictures", *options)
        assert run(python, "-c", SESSION, server.address).split() == ["red/2.png"] * 3
