"""The OPF paper's clothing search: 5 results and 5 images to judge a round, on SIFT words."""

from collections.abc import Mapping, Sequence

import numpy as np
from harness import make_parser, paired_difference, print_table, serving

from pathwood_services.evaluation.metrics import Metric
from pathwood_services.evaluation.simulation import Protocol, Scores, served, simulate

_PROTOCOL = Protocol(rounds=10, page_size=5)
_METRICS = [Metric(5, unmarked_only=True), Metric(50)]
_SHOWN_ROUNDS = [0, 1, 2, 3, 4, 5, 10]
_SETTLED_WITHIN = 0.03

_PAPER = {"forest": "semi_supervised", "feedback": "planned", "irrelevance": "direct"}
_VARIANTS = {
    "The paper's": {},
    "Supervised forest": {"forest": "supervised"},
    "Plan B": {"plan": "cheapest_class"},
    "Local optimisation": {"optimisation": "local"},
    "Greedy feedback": {"feedback": "greedy"},
    "Cosine distance": {"distance": "cosine"},
    "Irrelevance by path cost": {"irrelevance": "path_cost"},
    "Our defaults": {"forest": "supervised", "feedback": "greedy", "irrelevance": "path_cost"},
}


def settling_round(means: Scores) -> int:
    """The first round from which the mean stays close to its last value."""
    unsettled = np.flatnonzero(np.abs(means - means[-1]) > _SETTLED_WITHIN)
    return int(unsettled.max(initial=-1)) + 1


def row(name: str, scores: Scores) -> Sequence[object]:
    results, top = scores
    means = results.mean(axis=0)
    gain = paired_difference(results[:, 5], results[:, 0])
    return [name, *means[_SHOWN_ROUNDS], gain, settling_round(means), top[:, -1].mean()]


def main() -> None:
    parser = make_parser(__doc__, queries=100)
    parser.add_argument(
        "--views", action="store_true", help="learn on the default encoder's views, not on SIFT"
    )
    arguments = parser.parse_args()

    encoder, features = (None, "") if arguments.views else ("classic", "sift")
    with serving(arguments.work) as server:
        collection, truth = server.labelled(arguments.data / "clothing", encoder)
        queries = truth.queries(arguments.queries, arguments.seed)

        def play(changes: Mapping[str, str]) -> Scores:
            method = served(collection, "opf", {"features": features, **_PAPER, **changes})
            return simulate(method, truth, queries, _PROTOCOL, _METRICS)

        print_table(
            f"Precision of the 5 results by round, over {len(queries)} queries.",
            ["", *_SHOWN_ROUNDS, "Gain by round 5", "Settles at", "Top 50, round 10"],
            (row(name, play(changes)) for name, changes in _VARIANTS.items()),
        )


if __name__ == "__main__":
    main()
