"""A trained tag model. It holds nothing about single images, and scores any list of tags."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector
from pathwood_learning.tag_metrics import row_batches
from pathwood_services.tags.blend import Experts, Sight, Situation, blend
from pathwood_services.tags.calibration import PRECISION_STEPS, UNREACHABLE, Calibration, shares
from pathwood_services.tags.experts import Factors, Links, Names, Pixels, TagLists

_REASONS = 3
_METRIC = "metric."
_Part = TypeVar("_Part", Links, Factors, Pixels, Names, Calibration)


class Suggestion(NamedTuple):
    column: int
    confidence: float
    because: list[int]
    """The known columns that raised this one's score most, strongest first."""


@dataclass(frozen=True, eq=False)
class Completer:
    """Nothing here changes after training, so threads may share one.

    A confidence is the chance that a tag belongs on an image whose list is probably incomplete.
    It is 0 for a known tag, and for one that no image carries and no name describes.
    A zero embedding stands for an image without one.
    """

    experts: Experts
    calibration: Calibration
    uncarried: Indices
    """The tags that no image carried at training."""
    metrics: Mapping[str, float]

    @property
    def uses_embeddings(self) -> bool:
        return self.experts.see_pixels

    def confidences(self, known: SparseMatrix, embeddings: Matrix | None) -> Matrix:
        """The (rows, tags) chance that each tag which is not known applies."""
        self._check(known)
        chances = np.empty(known.shape, np.float32)
        for rows in row_batches(np.arange(known.shape[0]), self._row_cells):
            sight = self._look(embeddings, rows)
            chances[rows] = _chances(self._log_odds(TagLists.of(known[rows]), sight))
        return chances

    def suggest(
        self, known: Indices, embedding: Vector | None, excluded: Indices, limit: int
    ) -> list[Suggestion]:
        """The likeliest tags of one image, best first, without the known and the excluded."""
        distinct = sorted(set(known.tolist()))
        tags = len(self.experts.popularity)
        if distinct and not 0 <= distinct[0] <= distinct[-1] < tags:
            raise ValueError(f"a known column is outside the model's {tags} tags")
        known = np.array(distinct, np.intp)
        sight = self.experts.look(None if embedding is None else embedding[None], 1)
        odds = self._log_odds(TagLists(np.array([0, len(known)]), known), sight)[0]
        odds[excluded] = -np.inf
        best = _best(odds, limit)
        situation = int(sight.situations[0]) | Situation.TAGS
        reasons = self.experts.reasons(known, best, self.calibration.weights[situation], _REASONS)
        return list(map(Suggestion, best.tolist(), _chances(odds[best]).tolist(), reasons))

    def support(self, known: SparseMatrix, embeddings: Matrix | None) -> Vector:
        """For each stored entry, the confidence that the image's other tags and pixels give it.

        The images are taken to be ones that the model learned from, so the share of each tag that
        the pixel regression merely remembers is taken away.
        """
        self._check(known)
        owners = np.repeat(np.arange(known.shape[0]), np.diff(known.indptr))
        chances = np.empty(known.nnz, np.float32)
        for entries in row_batches(np.arange(known.nnz), self._row_cells):
            own = np.arange(len(entries)), known.indices[entries]
            images, image_of = np.unique(owners[entries], return_inverse=True)
            sight = self._look(embeddings, images).take(image_of)
            if self.experts.pixels and sight.pixels is not None:
                sight.pixels[own] -= self.experts.pixels.leverage * known.data[entries]
                sight.pixels[:] /= 1 - self.experts.pixels.leverage
            starts, columns = TagLists.of(known[owners[entries]])
            others = np.delete(columns, starts[:-1] + entries - known.indptr[owners[entries]])
            lists = TagLists(starts - np.arange(len(starts)), others)
            chances[entries] = _chances(self._log_odds(lists, sight)[own])
        return chances

    def threshold_for(self, precision: float) -> float:
        """The least confidence at which validation reached `precision`; above 1 if it never did."""
        if not precision <= 1:
            return UNREACHABLE
        step = math.ceil(round(max(precision, 0) * PRECISION_STEPS, 6))
        return float(self.calibration.thresholds[step])

    def warm_up(self) -> None:
        """Compile the kernels, or load them from the cache, so that no request waits for that."""
        self.suggest(np.zeros(1, np.intp), None, np.empty(0, np.intp), 1)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        experts = self.experts
        parts = experts.links, experts.factors, experts.pixels, experts.names, self.calibration
        return {
            "popularity": experts.popularity,
            "uncarried": self.uncarried,
            **{_METRIC + name: np.array([value]) for name, value in self.metrics.items()},
            **{
                _key(type(part), field): array
                for part in parts
                if part
                for field, array in part._asdict().items()
            },
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        calibration = _read(Calibration, arrays)
        if calibration is None:
            raise ValueError("these arrays are not a tag model; train the model again")
        experts = Experts(
            arrays["popularity"],
            _read(Links, arrays),
            _read(Factors, arrays),
            _read(Pixels, arrays),
            _read(Names, arrays),
        )
        metrics = {
            name.removeprefix(_METRIC): float(value[0])
            for name, value in arrays.items()
            if name.startswith(_METRIC)
        }
        return cls(experts, calibration, arrays["uncarried"], metrics)

    @property
    def _row_cells(self) -> int:
        pixels = self.experts.pixels
        return len(self.experts.popularity) + (len(pixels.landmarks) if pixels else 0)

    def _check(self, known: SparseMatrix) -> None:
        tags = len(self.experts.popularity)
        if known.shape[1] != tags:
            raise ValueError(f"the lists have {known.shape[1]} columns, but the model has {tags}")

    def _look(self, embeddings: Matrix | None, rows: Indices) -> Sight:
        return self.experts.look(None if embeddings is None else embeddings[rows], len(rows))

    def _log_odds(self, lists: TagLists, sight: Sight) -> Matrix:
        sizes = lists.starts[1:] - lists.starts[:-1]
        situations = sight.situations + (sizes > 0)
        known = np.arange(len(sizes)).repeat(sizes), lists.columns
        scores = blend(self.experts.signals(lists, sight), self.calibration.weights[situations])
        scores[known] = -np.inf
        odds = self.calibration.log_odds(shares(scores), situations, sizes)
        if len(self.uncarried):
            odds[:, self.uncarried] = self._odds_by_name(sight)
            odds[known] = -np.inf
        return odds

    def _odds_by_name(self, sight: Sight) -> Matrix | float:
        if sight.names is None:
            return -math.inf
        slope, intercept = self.calibration.name_line
        odds = slope * sight.names[:, self.uncarried] + intercept
        return np.where(sight.situations[:, None], odds, np.float32(-np.inf))


def _chances(log_odds: NDArray[np.float32]) -> NDArray[np.float32]:
    odds = np.exp(np.minimum(log_odds, 30))
    odds /= odds + 1
    return odds


def _best(odds: Vector, limit: int) -> Indices:
    """The columns of the highest finite odds. Ties go to the lower column."""
    if limit <= 0:
        return np.empty(0, np.intp)
    place = max(len(odds) - limit, 0)
    best = (odds >= max(np.partition(odds, place)[place], -1e30)).nonzero()[0]
    return best[(-odds[best]).argsort(kind="stable")[:limit]]


def _key(kind: type, field: str) -> str:
    return f"{kind.__name__.lower()}.{field}"


def _read(kind: type[_Part], arrays: Mapping[str, NDArray[Any]]) -> _Part | None:
    keys = [_key(kind, field) for field in kind._fields]
    return kind._make(arrays[key] for key in keys) if keys[0] in arrays else None
