"""Commands that measure Pathwood, and its peers, on your own labels."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pathwood
from pathwood.errors import quote
from pathwood.tables import read_labels
from pathwood_services.cli.options import FILE, Command, with_client
from pathwood_services.cli.output import Output, table

if TYPE_CHECKING:
    from pathwood_services.evaluation.comparison import Result

_METHODS = (
    "auto",
    "opf",
    "harmonic",
    "no-feedback",
    "qdrant",
    "qdrant-views",
    "svm-active",
    "keywords-only",
)
_TAG_MODELS = ("funksvd", "bpr", "ease", "auto")
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


@click.group()
def evaluate() -> None:
    """Measure quality on your own labels."""


def _check_plot(
    _context: click.Context, _option: click.Parameter, path: Path | None
) -> Path | None:
    """Refuse now what would fail only after minutes of work."""
    if path is not None and path.suffix.lower() not in _PLOT_SUFFIXES:
        raise click.BadParameter(f"end the name with one of {', '.join(_PLOT_SUFFIXES)}")
    if path is not None and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {quote(str(path.parent))}; create it")
    return path


def _count(name: str, least: int, default: int, text: str) -> Callable[[Command], Command]:
    kind = click.IntRange(least)
    return click.option(name, type=kind, default=default, show_default=True, help=text)


@evaluate.command()
@click.argument("collection")
@click.option("--labels", type=FILE, required=True, help="A table of id and class.")
@click.option(
    "--method",
    "methods",
    multiple=True,
    type=click.Choice(_METHODS),
    help="Repeat for more.  [default: all that apply]",
)
@click.option(
    "--metric", default="r-precision", show_default=True, help="Or precision@K, or unmarked@K."
)
@_count("--queries", 1, 100, "Searches, each from another item.")
@_count("--rounds", 1, 5, "Rounds of marks in a search.")
@_count("--page-size", 1, 10, "Items marked in a round.")
@_count("--keywords", 0, 2, "Tags marked in a round, at most.")
@click.option(
    "--wrong", type=click.FloatRange(0, 1), default=0.0, help="The share of marks that are wrong."
)
@_count("--seed", 0, 0, "Picks the queries and the wrong marks.")
@click.option("--plot", type=FILE, callback=_check_plot, help="Draw curves: PNG, SVG or PDF.")
@with_client
def feedback(
    client: pathwood.Client,
    output: Output,
    collection: str,
    labels: Path,
    methods: Sequence[str],
    metric: str,
    queries: int,
    plot: Path | None,
    **rules: Any,
) -> None:
    """Let a simulated user search COLLECTION by Pathwood's methods and by the baselines."""
    from pathwood_services.evaluation.comparison import Comparison
    from pathwood_services.evaluation.metrics import Metric
    from pathwood_services.evaluation.simulation import Protocol
    from pathwood_services.evaluation.truth import Truth

    protocol, measure, items = (
        Protocol(**rules),
        Metric.parse(metric),
        client.collection(collection),
    )
    truth = Truth.read(items, read_labels(labels))
    drawn = truth.queries(queries, protocol.seed)
    methods = _choose_methods(methods, bool(truth.carriers and protocol.keywords))
    if truth.unmatched:
        output.note(f"{truth.unmatched} labels name no item and are left out.")
    if truth.unlabelled:
        output.note(f"{truth.unlabelled} items have no class and count as irrelevant.")

    items.wait_indexed()
    comparison = Comparison(client, items, truth, drawn, protocol, measure)
    results: list[Result] = []
    for method in methods:
        output.note(f"Running {method}")
        results += comparison.run(method)
    title = f"{items.name}, {len(drawn)} queries"
    output.result(
        {
            "collection": items.name,
            "metric": metric,
            "queries": len(drawn),
            **dataclasses.asdict(protocol),
            "results": list(map(_describe, results)),
        },
        [f"{measure} by round: {title}", *table(list(_rows(results, protocol.rounds)))],
    )
    if plot is not None:
        from pathwood_services.evaluation.curves import draw_curves

        draw_curves(results, title, str(measure), plot)


def _choose_methods(asked: Sequence[str], with_keywords: bool) -> list[str]:
    if "keywords-only" in asked and not with_keywords:
        raise pathwood.FailedPrecondition(
            "keywords-only needs a collection with tags, and --keywords of 1 or more"
        )
    applicable = [method for method in _METHODS if with_keywords or method != "keywords-only"]
    return list(dict.fromkeys(asked)) or applicable


def _describe(result: "Result") -> dict[str, object]:
    fields = ("method", "strategy", "setting", "means", "made_worse")
    return {name: getattr(result, name) for name in fields}


def _rows(results: Sequence["Result"], rounds: int) -> Iterator[Sequence[object]]:
    yield ["method", *range(rounds + 1), "made worse", "tuned to"]
    for result in results:
        name = f"  {result.strategy}" if result.strategy else result.method
        means = (f"{mean:.3f}" for mean in result.means)
        yield [name, *means, f"{result.made_worse:.1%}", result.setting]


@evaluate.command()
@click.argument("collection")
@click.option(
    "--model",
    "models",
    multiple=True,
    type=click.Choice(_TAG_MODELS),
    help="Repeat for more.  [default: all]",
)
@click.option("--sample", type=click.IntRange(1), help="Use only this many of the tagged items.")
@_count("--seed", 0, 0, "Picks the hidden tags.")
@with_client
def tags(
    client: pathwood.Client,
    output: Output,
    collection: str,
    models: Sequence[str],
    sample: int | None,
    seed: int,
) -> None:
    """Hide a fifth of COLLECTION's tags, and see how well each model finds them again."""
    from pathwood_services.evaluation.tag_completion import TagTrial

    source = client.collection(collection)
    trial = TagTrial(client, source, seed, sample)
    output.note(
        f"{len(trial.ids)} items, {len(trial.tags)} tags, {trial.split.hidden.nnz} uses hidden"
    )
    results = {"popularity": trial.popularity()}
    with trial.copy(with_vectors=False) as copy:
        for model in models or _TAG_MODELS:
            output.note(f"Training {model}")
            results[model] = trial.score(copy, model)
    if source.dimensions and "auto" in results:
        output.note("Training auto with vectors")
        with trial.copy(with_vectors=True) as copy:
            results["auto with vectors"] = trial.score(copy, "auto")
    rows = ({"model": model, **scores._asdict()} for model, scores in results.items())
    output.records(rows, ["model", "precision", "recall", "auc", "ndcg"])
