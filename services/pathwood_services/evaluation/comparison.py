"""Our methods beside the baselines, each baseline at the settings that suit it best."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pathwood import Client, Collection, InvalidArgument
from pathwood.errors import quote
from pathwood_learning.arrays import Matrix
from pathwood_services.evaluation import baselines
from pathwood_services.evaluation.baselines import Space, Strategy
from pathwood_services.evaluation.metrics import R_PRECISION, Metric
from pathwood_services.evaluation.simulation import Method, Protocol, Scores, served, simulate
from pathwood_services.evaluation.truth import Query, Truth
from pathwood_services.evaluation.vectors import Vectors

WORSE_BY = 0.05

_QDRANT: Mapping[str, Mapping[str, Strategy]] = {
    "average_vector": {"": baselines.average_vector},
    "best_score": {"": baselines.best_score},
    "sum_scores": {"": baselines.sum_scores},
    "relevance_feedback": {
        f"weight {weight:g}": baselines.rocchio(weight) for weight in (0, 0.2, 0.4, 0.6, 0.8, 1)
    },
}
SVM_SETTINGS = {f"gamma {gamma:g}": baselines.svm_active(gamma) for gamma in (0.25, 1, 4)}


@dataclass(frozen=True)
class Result:
    method: str
    scores: Scores
    """(queries, 1 + rounds)"""
    made_worse: float
    """The share of queries that end `WORSE_BY` or more below the run with no feedback."""
    setting: str = ""
    """What tuning chose, by the last round's score."""
    strategy: str = ""
    """Which of Qdrant's strategies this is. Empty for the best of them in each round."""

    @property
    def name(self) -> str:
        return f"{self.method} {self.strategy}".strip()

    @property
    def means(self) -> list[float]:
        return [float(mean) for mean in self.scores.mean(axis=0)]


@dataclass(frozen=True)
class Comparison:
    """Baselines are tuned on the very queries that they are scored on, which favours them."""

    client: Client
    collection: Collection
    truth: Truth
    queries: Sequence[Query]
    protocol: Protocol
    metric: Metric = R_PRECISION

    def run(self, method: str) -> list[Result]:
        """The method's result. For Qdrant that is its best, and then each of its strategies."""
        match method:
            case "auto" | "opf" | "harmonic":
                return [self._result(method, self._simulate(served(self.collection, method)))]
            case "keywords-only":
                only = served(self.collection, "harmonic", {"keywords_only": True})
                return [self._result(method, self._simulate(only))]
            case "no-feedback":
                return [self._result(method, self._without_feedback)]
            case "svm-active":
                tried = self._try(Space(self.vectors.ids, self.vectors.embedding), SVM_SETTINGS)
                return [self._tuned(method, dict(tried))]
            case "qdrant":
                return self._qdrant(method, [("", self.vectors.embedding)])
            case "qdrant-views":
                return self._qdrant(method, self.vectors.mixes())
        raise InvalidArgument(f"there is no method {quote(method)} to evaluate")

    @cached_property
    def vectors(self) -> Vectors:
        return Vectors.fetch(self.client, self.collection)

    @cached_property
    def _without_feedback(self) -> Scores:
        space = Space(self.vectors.ids, self.vectors.embedding)
        return self._simulate(space.method(baselines.no_feedback))

    def _qdrant(self, method: str, spaces: Iterable[tuple[str, Matrix]]) -> list[Result]:
        runs: dict[str, dict[str, Scores]] = {strategy: {} for strategy in _QDRANT}
        for mix, vectors in spaces:
            space = Space(self.vectors.ids, vectors)
            for strategy, settings in _QDRANT.items():
                for setting, scores in self._try(space, settings):
                    runs[strategy][_joined(setting, mix)] = scores
        each = [self._tuned(method, tried, strategy) for strategy, tried in runs.items()]
        last = max(each, key=lambda result: result.means[-1])
        every = np.array([scores for tried in runs.values() for scores in tried.values()])
        leaders = every.mean(axis=1).argmax(axis=0)
        best = every[leaders, :, np.arange(len(leaders))].T
        return [self._result(method, best, _joined(last.strategy, last.setting)), *each]

    def _try(self, space: Space, settings: Mapping[str, Strategy]) -> Iterator[tuple[str, Scores]]:
        return ((name, self._simulate(space.method(each))) for name, each in settings.items())

    def _tuned(self, method: str, tried: Mapping[str, Scores], strategy: str = "") -> Result:
        setting = max(tried, key=lambda name: tried[name][:, -1].mean())
        return self._result(method, tried[setting], setting, strategy)

    def _result(self, method: str, scores: Scores, setting: str = "", strategy: str = "") -> Result:
        # Rounded, because 0.35 − 0.30 falls just short of 0.05 in floats.
        losses = np.round(self._without_feedback[:, -1] - scores[:, -1], 9)
        return Result(method, scores, float(np.mean(losses >= WORSE_BY)), setting, strategy)

    def _simulate(self, method: Method) -> Scores:
        scores: Scores = simulate(method, self.truth, self.queries, self.protocol, [self.metric])[0]
        return scores


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))
