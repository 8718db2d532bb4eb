"""What `auto` loses to its pool, and to views that are kept current and not refitted.

To learn on everything, the server scans exactly and its pool is widened to the whole collection.
"""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import harness
import numpy as np
from grown import Real, grow
from harness import make_parser, paired_difference, print_table

import pathwood
from pathwood.tables import read_labels
from pathwood_runtime import ranking
from pathwood_runtime.settings import Settings
from pathwood_services.cli.assembly import serving
from pathwood_services.evaluation.simulation import Protocol, Scores, served, simulate
from pathwood_services.evaluation.truth import Truth
from pathwood_services.harmonic import auto
from pathwood_services.index.replication.upkeep import Upkeep

_GROWN = 40_000
_STEP = 100


@contextmanager
def hosting(folder: Path, *, everything: bool = False) -> Iterator[pathwood.Client]:
    """Nothing is built in the background, so views are refitted only when that is waited for."""
    exact = {"exact_rows": 10**6} if everything else {}
    settings = Settings(
        _env_prefix="PATHWOOD_BENCH_", data_dir=folder, port=0, max_results=_GROWN, **exact
    )
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(Upkeep, "tick"))
        for module in (ranking, auto) if everything else ():
            stack.enter_context(mock.patch.object(module, "LEADING_CANDIDATES", _GROWN))
        addresses = stack.enter_context(
            serving(settings, ("index", "harmonic", "sessions"), with_worker=False)
        )
        yield stack.enter_context(pathwood.Client(addresses.grpc))


def play(collection: pathwood.Collection, labels: dict[str, str]) -> Scores:
    truth = Truth.read(collection, labels)
    queries = truth.queries(arguments.queries, arguments.seed)
    return simulate(served(collection, "auto"), truth, queries, Protocol())[0, :, -1]


def of_vectors(
    vectors: np.ndarray, classes: np.ndarray, *, first: int = 0, everything: bool = False
) -> Scores:
    """With `first`, the views are fitted on so many, and the rest are placed a few at a time."""
    ids = list(map(str, range(len(vectors))))
    with (
        tempfile.TemporaryDirectory() as folder,
        hosting(Path(folder), everything=everything) as client,
    ):
        collection, fitted = client.create_collection("vectors", dimensions=384), first or len(ids)
        collection.upsert(ids[:fitted], vectors=vectors[:fitted])
        collection.wait_indexed()
        for start in range(fitted, len(ids), _STEP):
            collection.upsert(ids[start : start + _STEP], vectors=vectors[start : start + _STEP])
        return play(collection, dict(zip(ids, map(str, classes), strict=True)))


def of_photos(folder: Path, *, everything: bool) -> Scores:
    with hosting(arguments.work / "data", everything=everything) as client:
        return play(client.collection(folder.name), read_labels(folder / "classes.csv"))


def compared(name: str, scores: Scores, reference: Scores) -> list[object]:
    share = f"{scores.mean() / reference.mean():.1%}"
    return [
        name,
        float(scores.mean()),
        float(reference.mean()),
        share,
        paired_difference(scores, reference),
    ]


def rows() -> Iterator[list[object]]:
    corel5k = arguments.data / "corel5k"
    with harness.serving(arguments.work) as server:
        server.labelled(corel5k)
    yield compared(
        "Corel5k: the pool", *(of_photos(corel5k, everything=each) for each in (False, True))
    )
    real = Real.of(corel5k, arguments.work)
    order = np.random.default_rng(0).permutation(len(real.vectors))
    shuffled = real.vectors[order], real.classes[order]
    yield compared(
        "Corel5k's embeddings: views kept current",
        of_vectors(*shuffled, first=len(order) // 2 + 1),
        of_vectors(*shuffled),
    )
    for name in ("corel5k", "clothing"):
        real = Real.of(arguments.data / name, arguments.work)
        vectors, sources = grow(real.vectors, _GROWN, seed=0)
        grown = vectors, real.classes[sources]
        title, usual = (
            f"{_GROWN:,} from {name}, classes of {_GROWN // len(set(real.classes)):,}",
            of_vectors(*grown),
        )
        yield compared(f"{title}: the pool", usual, of_vectors(*grown, everything=True))
        if name == "corel5k":
            # Just past the size at which a collection is indexed.
            yield compared(f"{title}: views kept current", of_vectors(*grown, first=20_001), usual)


if __name__ == "__main__":
    arguments = make_parser(__doc__, queries=100).parse_args()
    print_table(
        f"R-precision after five rounds, over {arguments.queries} queries",
        ["What is tested", "With it", "On everything, or refitted", "Kept", "Difference"],
        rows(),
    )
