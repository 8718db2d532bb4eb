"""Time `pathwood ingest` beside transformers with PyTorch, and watch its memory. Linux only.

Both sides are warm, read the same files and use every core that this process may; `taskset` gives
them fewer. Pathwood's time runs from starting the command to the answer of a first search. The
peer only decodes and embeds, in whichever arrangement a trial finds fastest.
"""

import itertools
import os
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
import psutil
from harness import Server, make_parser, print_table, sample_files, serving
from pytorch_peer import DINOV2, Arrangement, Peer

from pathwood_learning.arrays import Matrix, unit

_TRIAL_IMAGES = 64
_BATCH_SIZES = (1, 4, 16)
_SAMPLE_SECONDS = 0.05


def describe_cpu() -> str:
    details = Path("/proc/cpuinfo").read_text()
    (name, *_) = re.findall(r"model name\s*: (.*)", details) or [os.uname().machine]
    return f"{name}, {'with' if 'vnni' in details else 'without'} VNNI"


def copy_into(folder: Path, files: Sequence[Path]) -> list[Path]:
    folder.mkdir()
    return [Path(shutil.copy(file, folder)) for file in files]


def run_peer(peer: Peer, files: Sequence[Path], arrangement: Arrangement) -> tuple[float, Matrix]:
    start = time.perf_counter()
    embeddings = peer.embed_files(files, arrangement)
    return len(files) / (time.perf_counter() - start), embeddings


def run_pathwood(server: Server, name: str, files: Sequence[Path]) -> tuple[float, Matrix]:
    start = time.perf_counter()
    collection = server.ingest(name, files[0].parent)
    collection.search(item=files[0].name)
    rate = len(files) / (time.perf_counter() - start)
    return rate, unit(np.array([item.vector for item in collection.get(f.name for f in files)]))


def compare_speed(scratch: Path, source: Sequence[Path], repeats: int) -> None:
    threads = len(os.sched_getaffinity(0))
    files = copy_into(scratch / "timed", source)
    trial = copy_into(scratch / "trial", source[:_TRIAL_IMAGES])
    peer = Peer(DINOV2)
    peer.embed_files(trial[:4])
    arrangements = itertools.product(_BATCH_SIZES, [threads], [True, False])
    best = max(
        itertools.starmap(Arrangement, arrangements),
        key=lambda arrangement: run_peer(peer, trial, arrangement)[0],
    )
    ours, theirs = [], []
    with serving(scratch / "speed") as server:
        run_pathwood(server, "warm-up", trial)
        for repeat in range(repeats):
            rate, embeddings = run_pathwood(server, f"run-{repeat}", files)
            ours.append(rate)
            rate, reference = run_peer(peer, files, best)
            theirs.append(rate)
    cosines = np.sum(embeddings * reference, axis=1)

    def row(name: str, rates: list[float]) -> list[str]:
        ratio = statistics.median(np.divide(rates, theirs))
        spread = f"{min(rates):.1f} to {max(rates):.1f}"
        return [name, f"{statistics.median(rates):.1f}", spread, f"{ratio:.2f}"]

    print_table(
        f"{len(files):,} photos, the median of {repeats} interleaved runs, on {threads} threads of "
        f"{describe_cpu()}. The peer ran {best}. The cosine between the two sides' embeddings is "
        f"{cosines.mean():.4f} on average and {cosines.min():.4f} at least.",
        ["", "Images a second", "Range", "× peer"],
        [
            row("`pathwood ingest`", ours),
            row(f"transformers {version('transformers')}, PyTorch {version('torch')}", theirs),
        ],
    )


def peak_memory(scratch: Path, source: Sequence[Path]) -> list[str]:
    """The highest resident size of each process, while a fresh server takes in these files."""
    folder = scratch / f"images-{len(source)}"
    copy_into(folder, source)
    with serving(scratch / f"memory-{len(source)}") as server:
        host, command = psutil.Process(server.pid), server.start_ingest("photos", folder)
        client = psutil.Process(command.pid)

        def samples() -> Iterator[list[int]]:
            while command.poll() is None:
                groups = [host], host.children(recursive=True), [client]
                yield [sum(each.memory_info().rss for each in group) for group in groups]
                time.sleep(_SAMPLE_SECONDS)

        peaks = np.max(list(samples()), axis=0)
        stored = server.client.collection("photos").count()
    return [f"{stored:,}", *(f"{peak / 1e6:.0f}" for peak in peaks)]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--set", default="corel5k", help="the data set whose images are used")
    parser.add_argument("--images", type=int, default=400, help="photos in each timed run")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each side")
    parser.add_argument(
        "--memory-images", type=int, default=150, help="memory is taken at this and ten times this"
    )
    arguments = parser.parse_args()

    folder = arguments.data / arguments.set
    arguments.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.work) as name:
        scratch = Path(name)
        compare_speed(scratch, sample_files(folder, arguments.images), arguments.repeats)
        print_table(
            "Peak resident memory during an ingest, in MB.",
            ["Photos", "Server", "Worker", "Client"],
            (
                peak_memory(scratch, sample_files(folder, arguments.memory_images * factor))
                for factor in (1, 10)
            ),
        )


if __name__ == "__main__":
    main()
