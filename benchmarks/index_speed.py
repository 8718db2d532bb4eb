"""The index beside qdrant-edge-py, engine against engine: building, memory, searches and filters.

Each engine takes the cheapest of its settings that reaches the recall, and they are timed by turns.
"""

import functools
import itertools
import shutil
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import faiss
import numpy as np
from engines import Condition, Hosted, Pathwood, Qdrant
from grown import Catalogue, Real
from harness import make_parser, print_table

_RECALL = 0.98
_TURNS = 5
_FILTERED_QUERIES = 200
_FILTERS = {
    **{
        f"A price range, {share:.2%}": Condition((0, share))
        for share in (1e-4, 1e-3, 0.01, 0.1, 0.5, 1)
    },
    "One class, 2%": Condition(classes=[7]),
    "Ten classes, 20%": Condition(classes=range(0, 50, 5)),
}


def true_hits(catalogue: Catalogue, queries: np.ndarray, condition: Condition | None) -> np.ndarray:
    if condition is None:
        return faiss.knn(queries, catalogue.vectors, 10, faiss.METRIC_INNER_PRODUCT)[1]
    rows = np.flatnonzero(condition.mask(catalogue))
    return rows[
        faiss.knn(queries, catalogue.vectors[rows], min(10, len(rows)), faiss.METRIC_INNER_PRODUCT)[
            1
        ]
    ]


def recall_of(found: Sequence, truth: np.ndarray) -> float:
    return float(np.mean([np.isin(true, own) for own, true in zip(found, truth, strict=True)]))


def tuned(
    engine: Hosted, queries: np.ndarray, condition: Condition | None, truth: np.ndarray
) -> tuple[object, float]:
    for setting in engine.settings:
        found = engine.search(queries, [condition] * len(queries), setting)[1]
        if (recall := recall_of(found, truth)) >= _RECALL:
            break
    return setting, recall


def race(engines: Sequence[Hosted], catalogue: Catalogue, condition: Condition | None) -> list[str]:
    queries = catalogue.queries[: _FILTERED_QUERIES if condition else None]
    truth = true_hits(catalogue, queries, condition)
    chosen = [tuned(engine, queries, condition, truth) for engine in engines]

    def by_turns(conditions: Callable[[], list[Condition | None]]) -> Iterator[float]:
        turns = [
            [
                engine.search(queries, conditions(), setting)[0]
                for engine, (setting, _) in zip(engines, chosen, strict=True)
            ]
            for _ in range(_TURNS)
        ]
        return map(statistics.median, zip(*turns, strict=True))

    ours, theirs = by_turns(lambda: [condition] * len(queries))
    cells = [
        f"{1000 * seconds:.3f} ms at {recall:.3f} ({setting})"
        for seconds, (setting, recall) in zip((ours, theirs), chosen, strict=True)
    ]
    cells.append(f"{theirs / ours:.1f}×")
    if condition and condition.prices:
        # Bounds that differ in the last places match the same rows, but nothing is remembered.
        high, numbers = condition.prices[1], itertools.count(1)
        ours, theirs = by_turns(lambda: [Condition((-1e-9 * next(numbers), high)) for _ in queries])
        cells.append(f"{1000 * ours:.3f} / {1000 * theirs:.3f} ms, {theirs / ours:.1f}×")
    return cells


def unfiltered(real: Real, count: int, work: Path) -> None:
    make, built = functools.partial(Catalogue.of, real, count), []
    for kind in (Pathwood, Qdrant):
        shutil.rmtree(work / kind.__name__, ignore_errors=True)
        with Hosted(kind, work / kind.__name__) as engine:
            built.append(engine.build(make, filtered=False))
    with Hosted(Pathwood, work / "Pathwood") as ours, Hosted(Qdrant, work / "Qdrant") as theirs:
        catalogue, engines, memory = make(), (ours, theirs), []
        for engine, setting in zip(engines, (0.99, 64), strict=True):
            before = engine.megabytes()
            engine.call("load")
            engine.search(catalogue.queries, [None] * len(catalogue.queries), setting)
            memory.append((engine.megabytes() - before, engine.megabytes()))
        grown, whole = zip(*memory, strict=True)
        default = ours.search(catalogue.queries, [None] * len(catalogue.queries), 0.99)
        recall = recall_of(default[1], true_hits(catalogue, catalogue.queries, None))
        print_table(
            f"{count:,} × 384, unfiltered",
            ["", "Pathwood", "Qdrant", "Ratio"],
            [
                ["A search (its setting)", *race(engines, catalogue, None)],
                ["… at the default recall", f"{1000 * default[0]:.3f} ms at {recall:.3f}", "", ""],
                ["Building", *(f"{each:.1f} s" for each in built), f"{built[1] / built[0]:.1f}×"],
                [
                    "Memory that loading and 1,000 queries add",
                    *(f"{each:.0f} MB" for each in grown),
                    f"{grown[0] / grown[1]:.2f}",
                ],
                [
                    "… with Python and the libraries",
                    *(f"{each:.0f} MB" for each in whole),
                    f"{whole[0] / whole[1]:.2f}",
                ],
            ],
        )


def prepare_filters(real: Real, count: int, work: Path) -> None:
    """Nothing is timed here, so what an earlier run built is kept."""
    for kind in (Pathwood, Qdrant):
        folder = work / f"{kind.__name__}-filtered"
        if not (done := folder.with_suffix(".done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            with Hosted(kind, folder) as engine:
                engine.build(functools.partial(Catalogue.of, real, count), filtered=True)
            done.touch()


def filters(real: Real, count: int, work: Path) -> None:
    prepare_filters(real, count, work)
    with (
        Hosted(Pathwood, work / "Pathwood-filtered") as ours,
        Hosted(Qdrant, work / "Qdrant-filtered") as theirs,
    ):
        catalogue = Catalogue.of(real, count)
        ours.call("load")
        theirs.call("load")
        print_table(
            f"{count:,} × 384, filtered",
            ["Filter", "Pathwood", "Qdrant", "Ratio", "With a new filter each time"],
            (
                [name, *race((ours, theirs), catalogue, each), ""][:5]
                for name, each in _FILTERS.items()
            ),
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (unfiltered, prepare_filters, filters)}
    parser = make_parser(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200_000, 1_000_000])
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--set", default="corel5k", help="whose embeddings are grown")
    arguments = parser.parse_args()
    real = Real.of(arguments.data / arguments.set, arguments.work)
    for count in arguments.sizes:
        for name in arguments.only or ("unfiltered", "filters"):
            parts[name](real, count, arguments.work / f"{arguments.set}-{count}")
