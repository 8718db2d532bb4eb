"""A trained tag model. It holds nothing about single images, and scores any list of tags."""

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector
from pathwood_learning.tag_metrics import row_batches
from pathwood_services.tags.blend import Experts, Sight, Signal, Situation
from pathwood_services.tags.calibration import PRECISION_STEPS, UNREACHABLE, Calibration
from pathwood_services.tags.experts import Factors, Landmarks, Links, Names, Pixels, TagLists

_WITH_PIXELS = Situation.TAGS | Situation.PIXELS
_METRIC = "metric."
_Part = TypeVar("_Part", Links, Factors, Landmarks, Pixels, Names, Calibration)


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
        weights = self.calibration.weights[_WITH_PIXELS if sight.pictured[0] else Situation.TAGS]
        reasons = self.experts.reasons(known, best, weights)
        return list(map(Suggestion, best.tolist(), _chances(odds[best]).tolist(), reasons))

    def support(self, known: SparseMatrix, embeddings: Matrix | None) -> Vector:
        """For each stored entry, the confidence that the image's other tags and pixels give it.

        What the pixel regression merely remembers of an image that it learned from is taken away.
        """
        self._check(known)
        owners = np.repeat(np.arange(known.shape[0]), np.diff(known.indptr))
        chances = np.empty(known.nnz, np.float32)
        for entries in row_batches(np.arange(known.nnz), self._row_cells):
            own = np.arange(len(entries)), known.indices[entries]
            images, image_of = np.unique(owners[entries], return_inverse=True)
            sight = self._look(embeddings, images).take(image_of)
            if sight.pixels is not None and sight.echoes is not None:
                sight.pixels[own] -= sight.echoes * known.data[entries]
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
        if self.experts.landmarks:
            self.experts.look(self.experts.landmarks.centre[None].copy(), 1)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        experts = self.experts
        parts = experts.links, experts.factors, experts.landmarks, experts.pixels, experts.names
        return {
            "popularity": experts.popularity,
            "uncarried": self.uncarried,
            **{_METRIC + name: np.array([value]) for name, value in self.metrics.items()},
            **{
                _key(type(part), field): array
                for part in (*parts, self.calibration)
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
            _read(Landmarks, arrays),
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
        return len(Signal) * len(self.experts.popularity) + (len(pixels.local) if pixels else 0)

    def _check(self, known: SparseMatrix) -> None:
        tags = len(self.experts.popularity)
        if known.shape[1] != tags:
            raise ValueError(f"the lists have {known.shape[1]} columns, but the model has {tags}")

    def _look(self, embeddings: Matrix | None, rows: Indices) -> Sight:
        return self.experts.look(None if embeddings is None else embeddings[rows], len(rows))

    def _log_odds(self, lists: TagLists, sight: Sight) -> Matrix:
        odds = self.calibration.log_odds(self.experts.signals(lists, sight), lists, sight.pictured)
        if len(self.uncarried):
            unknown = odds[:, self.uncarried] > -np.inf
            odds[:, self.uncarried] = np.where(unknown, self._odds_by_name(sight), -np.inf)
        return odds

    def _odds_by_name(self, sight: Sight) -> Matrix | float:
        if sight.names is None:
            return -math.inf
        slope, intercept = self.calibration.name_line
        odds = slope * sight.names[:, self.uncarried] + intercept
        return np.where(sight.pictured[:, None], odds, np.float32(-np.inf))


def _chances(log_odds: NDArray[np.float32]) -> NDArray[np.float32]:
    odds = np.exp(np.minimum(log_odds, 30))
    odds /= odds + 1
    return odds


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _best(odds: Vector, limit: int) -> Indices:
    """The columns of the highest finite odds. Ties go to the lower column."""
    heap = [(np.float32(-np.inf), 0)] * max(min(limit, len(odds)), 1)
    for column, value in enumerate(odds):
        if value > heap[0][0] and limit > 0:
            heapq.heapreplace(heap, (value, -column))
    ascending = [heapq.heappop(heap) for _ in range(len(heap))]
    return np.array([-column for value, column in ascending[::-1] if value > -np.inf], np.intp)


def _key(kind: type, field: str) -> str:
    return f"{kind.__name__.lower()}.{field}"


def _read(kind: type[_Part], arrays: Mapping[str, NDArray[Any]]) -> _Part | None:
    keys = [_key(kind, field) for field in kind._fields]
    return kind._make(arrays[key] for key in keys) if keys[0] in arrays else None
