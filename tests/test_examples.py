"""Each example, run as its own header says, against a real server."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.samples import COLOURS, picture

pytestmark = pytest.mark.examples

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


def printed(*command, cwd=None):
    return subprocess.check_output(command, cwd=cwd, text=True).splitlines()


def test_the_shop(server):
    assert printed(sys.executable, EXAMPLES / "shop.py", server.url) == [
        "coral-sandal: $30 (shoe)",
        "blue-runner: $45 (blue, shoe)",
    ]


def test_curl(server, tmp_path):
    (folder := tmp_path / "my photos").mkdir()
    for seed, colour in enumerate(list(COLOURS) * 3):
        picture(colour, seed).save(folder / f"{colour} {seed}.png")
    ingest, search, feedback, _ = printed(EXAMPLES / "curl.sh", folder, server.url, cwd=tmp_path)
    assert ingest == "JOB_STATE_SUCCEEDED: 9 added"
    found = search.removeprefix("like blue 2.png: "), feedback.removeprefix("after round 1: ")
    assert sorted(found) == ["blue 5.png", "blue 8.png"]
    with Image.open(tmp_path / "thumbnail.jpg") as thumbnail:
        assert thumbnail.size == (32, 24)


def test_grpcurl(server):
    assert printed(EXAMPLES / "grpcurl.sh", server.address) == [
        "5 added",
        "nearest: red-bag",
        "after marks: blue-boot",
    ]


def test_a_node_client_generated_from_the_contracts(server, tmp_path):
    shutil.copytree(ROOT / "protos", tmp_path / "protos")
    made = shutil.ignore_patterns("node_modules", "generated")
    folder = shutil.copytree(EXAMPLES / "node", tmp_path / "examples/node", ignore=made)
    printed("npm", "ci", "--no-audit", "--no-fund", cwd=folder)
    printed("npm", "run", "generate", cwd=folder)
    assert printed("node", "session.js", server.address, cwd=folder) == [
        "nearest: red-bag",
        "after marks: blue-boot, blue",
        "once deleted: NOT_FOUND",
    ]
