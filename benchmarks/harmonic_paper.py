"""The experiments of the paper on harmonic dual learning, on Corel5k with its keywords.

A page has 22 questions: 20 images and 2 keywords, unless a row divides them otherwise.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np
from harness import make_parser, paired_difference, print_table, serving

from pathwood_learning.arrays import Matrix
from pathwood_services.evaluation.baselines import Space
from pathwood_services.evaluation.comparison import SVM_SETTINGS, Comparison
from pathwood_services.evaluation.metrics import R_PRECISION, Metric
from pathwood_services.evaluation.simulation import Method, Protocol, Scores, served, simulate

_RETURNED = (20, 40, 60, 80, 100)
_METRICS = [*map(Metric, _RETURNED), R_PRECISION]
_SHARES = (0, 0.1, 0.3, 0.5, 0.9)
_SAMPLINGS = ("certainty", "uncertainty", "random")
_PSEUDO_MARKS = {"None": "none", "Method 1": "graph_score", "Method 2": "family_agreement"}


class Experiments:
    """Each run gives (metrics, queries, 1 + rounds) scores, and is played only once."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._session = cache(self._play_session)

    def dual(self, wrong: float = 0.0, /, **changes: object) -> Scores:
        """The paper's preferred form before it adds pseudo-marks, with these options changed."""
        paper = {
            "image_sampling": "certainty",
            "keyword_sampling": "certainty",
            "pseudo_marks": "none",
        }
        return self._session("harmonic", frozenset((paper | changes).items()), wrong)

    def with_baselines(self, wrong: float) -> dict[str, Scores]:
        vectors = self._comparison.vectors
        return {
            "Dual learning": self.dual(wrong),
            "SVM-active": self._best_svm([vectors.embedding], wrong),
            "SVM-active on our views": self._best_svm((mix for _, mix in vectors.mixes()), wrong),
            "Keywords only": self.dual(wrong, keywords_only=True),
            "Dual learning, method 2": self.dual(wrong, pseudo_marks="family_agreement"),
            "`auto`": self._session("auto", frozenset(), wrong),
        }

    def _best_svm(self, choices: Iterable[Matrix], wrong: float) -> Scores:
        spaces = (Space(self._comparison.vectors.ids, vectors) for vectors in choices)
        methods = (space.method(each) for space in spaces for each in SVM_SETTINGS.values())
        runs = (self._play(method, wrong) for method in methods)
        return max(runs, key=lambda scores: scores[0, :, 1:].mean())

    def _play_session(
        self, method: str, options: frozenset[tuple[str, object]], wrong: float
    ) -> Scores:
        return self._play(served(self._comparison.collection, method, dict(options)), wrong)

    def _play(self, method: Method, wrong: float) -> Scores:
        protocol = dataclasses.replace(self._comparison.protocol, wrong=wrong)
        return simulate(
            method, self._comparison.truth, self._comparison.queries, protocol, _METRICS
        )


def print_runs(title: str, runs: Mapping[str, Scores]) -> None:
    """Precision in the top 20 by round, and each run's lead over the first through all rounds."""
    first = next(iter(runs.values()))

    def row(name: str, scores: Scores) -> Sequence[object]:
        top, whole = (
            paired_difference(scores[at, :, 1:].mean(axis=1), first[at, :, 1:].mean(axis=1))
            for at in (0, -1)
        )
        return [name, *scores[0, :, 1:].mean(axis=0), top, scores[-1, :, -1].mean(), whole]

    rounds = range(1, first.shape[-1])
    print_table(
        title, ["", *rounds, "Lead", "R-precision", "Lead"], (row(*run) for run in runs.items())
    )


def report(experiments: Experiments) -> None:
    dual = experiments.dual
    print(f"Precision in the top 20 before any mark: {dual()[0, :, 0].mean():.3f}\n")
    print_runs("Beside the baselines.", experiments.with_baselines(wrong=0))
    pseudo_marks = {name: dual(pseudo_marks=kind) for name, kind in _PSEUDO_MARKS.items()}
    print_runs("Pseudo-marks.", pseudo_marks)
    print_table(
        "Precision by the number of images returned.",
        ["Round", "Pseudo-marks", *_RETURNED],
        (
            [number, name, *np.mean(scores[: len(_RETURNED), :, number], axis=1)]
            for number in (2, 4)
            for name, scores in pseudo_marks.items()
        ),
    )
    print_runs(
        "Sampling of images, with keywords by certainty.",
        {name: dual(image_sampling=name) for name in _SAMPLINGS},
    )
    print_runs(
        "Sampling of keywords, with images at random.",
        {name: dual(image_sampling="random", keyword_sampling=name) for name in _SAMPLINGS},
    )
    for sampling in ("random", "certainty"):
        both = {"image_sampling": sampling, "keyword_sampling": sampling}
        shares = sorted(_SHARES, key=lambda share: share != 0.1)
        print_runs(
            f"Modes and the share of keywords, with {sampling} sampling.",
            {
                **{f"III, {share:g}": dual(keyword_share=share, **both) for share in shares},
                "I, keywords first": dual(mode="keywords_first", **both),
                "II, images first": dual(mode="images_first", **both),
            },
        )
    print_runs("With 10% of the marks wrong.", experiments.with_baselines(wrong=0.1))


def main() -> None:
    arguments = make_parser(__doc__, queries=100).parse_args()
    with serving(arguments.work) as server:
        collection, truth = server.labelled(arguments.data / "corel5k", tagged=True)
        queries = truth.queries(arguments.queries, arguments.seed)
        protocol = Protocol(page_size=20, seed=arguments.seed)
        report(Experiments(Comparison(server.client, collection, truth, queries, protocol)))


if __name__ == "__main__":
    main()
