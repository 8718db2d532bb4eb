"""R-precision by round for Pathwood's methods and the baselines, and `auto` against Qdrant."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness import make_parser, print_table, serving

from pathwood_services.evaluation.comparison import Comparison, Result
from pathwood_services.evaluation.simulation import Protocol

_RUNS = {
    "corel5k": ("corel5k", False),
    "corel5k-tags": ("corel5k", True),
    "clothing": ("clothing", False),
}
_SUMMARISED = ["auto", "qdrant", "qdrant-views"]
_METHODS = [*_SUMMARISED, "no-feedback", "svm-active", "opf", "harmonic", "keywords-only"]


def compare(comparison: Comparison, methods: Sequence[str]) -> Iterator[Result]:
    tagged = bool(comparison.truth.carriers)
    for method in methods:
        if tagged or method != "keywords-only":
            yield from comparison.run(method)
        if tagged and method == "auto":
            silent = replace(comparison.protocol, keywords=0)
            (result,) = replace(comparison, protocol=silent).run(method)
            yield replace(result, method="auto, keywords unanswered")


def summarise(results: Sequence[Result]) -> dict[str, str]:
    by_name = {result.name: result for result in results}
    auto, qdrant, on_views = (by_name[name].means for name in ("auto", "qdrant", "qdrant-views"))
    summary = {
        "`auto` after 1 round / Qdrant after 5": f"{auto[1]:.3f} / {qdrant[5]:.3f}",
        "`auto` after 5 rounds": f"{auto[5]:.3f}",
        "That, × Qdrant's": f"{auto[5] / qdrant[5]:.2f}",
        "That, × Qdrant's on our views": f"{auto[5] / on_views[5]:.2f}",
        "Its misses, × Qdrant's": f"{(1 - auto[5]) / max(1 - qdrant[5], 1e-9):.2f}",
        "Queries made worse, `auto` / Qdrant": " / ".join(
            f"{by_name[name].made_worse:.1%}" for name in ("auto", "qdrant")
        ),
    }
    if "opf" in by_name:
        summary["`opf` after 5 rounds, × Qdrant's"] = f"{by_name['opf'].means[5] / qdrant[5]:.2f}"
    return summary


def main() -> None:
    parser = make_parser(__doc__, queries=300)
    parser.add_argument("--runs", nargs="+", choices=_RUNS, default=list(_RUNS), help="data sets")
    parser.add_argument("--methods", nargs="+", choices=_METHODS, default=_METHODS, help="rows")
    arguments = parser.parse_args()

    summaries = {}
    with serving(arguments.work) as server:
        for run in arguments.runs:
            name, tagged = _RUNS[run]
            collection, truth = server.labelled(arguments.data / name, tagged=tagged)
            queries = truth.queries(arguments.queries, arguments.seed)
            protocol = Protocol(seed=arguments.seed)
            comparison = Comparison(server.client, collection, truth, queries, protocol)
            results = list(compare(comparison, arguments.methods))
            print_table(
                f"{run}: R-precision by round, over {len(queries)} queries.",
                ["Method", *range(protocol.rounds + 1), "Made worse", "Tuned to"],
                ([r.name, *r.means, f"{r.made_worse:.1%}", r.setting] for r in results),
            )
            if set(_SUMMARISED) <= set(arguments.methods):
                summaries[run] = summarise(results)
    if summaries:
        measures = next(iter(summaries.values()))
        print_table(
            "Against the best of Qdrant's strategies.",
            ["", *summaries],
            ([measure, *(each[measure] for each in summaries.values())] for measure in measures),
        )


if __name__ == "__main__":
    main()
