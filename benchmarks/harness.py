"""What the benchmarks share: their arguments, a server of their own, the data sets and tables.

A data set is a folder that holds `images/`, `classes.csv` (id,class) and perhaps `tags.csv`.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from scipy import stats

import pathwood
from pathwood.tables import read_labels
from pathwood_services.evaluation.simulation import Scores
from pathwood_services.evaluation.truth import Truth

_PATHWOOD = [sys.executable, "-m", "pathwood_services.cli"]


def make_parser(description: str | None, queries: int | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds corel5k/ and clothing/")
    parser.add_argument(
        "--work", type=Path, default=Path("build/bench"), help="what is kept between runs"
    )
    if queries is not None:
        parser.add_argument("--queries", type=int, default=queries, help="searches for each row")
        parser.add_argument("--seed", type=int, default=0, help="picks the queries")
    return parser


def _environment() -> dict[str, str]:
    """Without the user's own settings, which could point at a real installation."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PATHWOOD_") or name == "PATHWOOD_MODEL_DIR"
    }


@dataclass(frozen=True)
class Server:
    client: pathwood.Client
    address: str
    pid: int
    url: str
    """Of its gateway. Empty if it has none."""

    def start_ingest(self, name: str, folder: Path, *options: str) -> subprocess.Popen[bytes]:
        command = [*_PATHWOOD, "ingest", name, str(folder), f"--address={self.address}", *options]
        return subprocess.Popen(command, stdout=sys.stderr, env=_environment())

    def ingest(self, name: str, folder: Path, *options: str) -> pathwood.Collection:
        if self.start_ingest(name, folder, *options).wait():
            sys.exit(f"could not ingest {folder}")
        return self.client.collection(name)

    def labelled(
        self, folder: Path, encoder: str | None = None, *, tagged: bool = False
    ) -> tuple[pathwood.Collection, Truth]:
        """A data set, with or without its tags. Its images are encoded only the first time."""
        name, options = folder.name, []
        if encoder:
            name, options = f"{name}-{encoder}", [f"--encoder={encoder}"]
        if tagged:
            options.append(f"--tags={folder / 'tags.csv'}")
        collection = self.ingest(name, folder / "images", *options)
        if not tagged and (carriers := [item.id for item in collection.items() if item.tags]):
            collection.upsert(carriers, tags=[[]] * len(carriers))
        collection.wait_indexed()
        return collection, Truth.read(collection, read_labels(folder / "classes.csv"))


@contextmanager
def serving(work: Path, *services: str, **addresses: str) -> Iterator[Server]:
    """Run `pathwood serve` on a free port, with default settings but for others' addresses."""
    command = [*_PATHWOOD, "serve", *services, f"--data-dir={work / 'data'}", "--port=0"]
    quiet = _environment() | {"PATHWOOD_LOG_LEVEL": "warning"}
    quiet |= {f"PATHWOOD_{name.upper()}_ADDRESS": each for name, each in addresses.items()}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=quiet) as process:
        try:
            assert process.stdout
            if not (ready := re.search(r" on (\S+), with data", process.stdout.readline())):
                sys.exit("the server did not start")
            url = "" if services else process.stdout.readline().split()[-1]
            with pathwood.Client(ready[1]) as client:
                yield Server(client, ready[1], process.pid, url)
        finally:
            process.terminate()


@contextmanager
def fresh_server() -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as work, serving(Path(work)) as server:
        # The worker's start would take a core from whatever is timed first.
        children = psutil.Process(server.pid).children
        while not children() or children()[0].cpu_percent(1) > 10:
            time.sleep(0.1)
        yield server


def timed(work: Callable, *arguments: object) -> tuple[float, object]:
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def peak_megabytes(pid: int) -> float:
    """The most that a process has had resident, mapped pages included. It needs Linux."""
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert peak
    return int(peak[1]) * 1024 / 1e6


def sample_files(folder: Path, count: int) -> list[Path]:
    """A seeded sample of a data set's images, by name."""
    files = sorted((folder / "images").iterdir())
    chosen = np.random.default_rng(0).choice(len(files), min(count, len(files)), replace=False)
    return [files[position] for position in np.sort(chosen)]


def paired_difference(scores: Scores, others: Scores) -> str:
    """The mean lead over `others` on the same queries, with its 95% interval."""
    leads = scores - others
    if not leads.any():
        return "0"
    return f"{leads.mean():+.3f} ± {1.96 * stats.sem(leads):.3f}"


def print_table(title: str, headings: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, with each row as soon as it is known."""

    def show(cells: Iterable[object]) -> None:
        texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"| {' | '.join(texts)} |", flush=True)

    print(f"{title}\n")
    show(headings)
    print("|---" * len(headings) + "|")
    for row in rows:
        show(row)
    print()
