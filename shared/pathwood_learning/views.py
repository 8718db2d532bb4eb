"""The views of a collection: short unit vectors on which rankers learn.

*Meaning* is the embedding alone. *Look* joins it with colour, the encoder's lower layers and the
tags, where a collection has any of those. Each view is smoothed on a neighbour graph, so that a
mark on one item reaches along its cluster. The cost is linear but for the graph.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy.special import softmax

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector, unit
from pathwood_learning.cores import in_parallel
from pathwood_learning.graph import nearest_among, neighbour_graph
from pathwood_learning.projection import Projection, principal_axes, slow_axes, tag_axes

MEANING = "meaning"
LOOK = "look"

_FAMILY_WEIGHTS = {
    "embedding": 1.05,
    "colour": 0.85,
    "texture": 0.55,
    "shape": 0.3,
    "sift": 0.8,
    "early": 1.05,
    "middle": 0.9,
}
_TAG_WEIGHT = 0.95
_WHITENING = 0.35
_SMOOTHING = {MEANING: 0.6, LOOK: 0.5}
_SMOOTHING_STEPS = 3
_FALLOFF = 5
NEIGHBOURS = 12
_SAMPLE_ROWS = 10_000
_CHUNK_ROWS = 16_384


class Table(Protocol):
    """Rows of vectors, in memory or not."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: Indices, /) -> Matrix: ...


@dataclass(frozen=True)
class Basis:
    """What was fitted on a collection, and gives views to the rows that come later."""

    families: Mapping[str, Projection]
    tag_axes: Matrix
    look: Projection | None
    """From the joined families and tags to the look view; None with only an embedding."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Matrix]) -> Self:
        names = (name.removesuffix(".axes") for name in arrays if name.endswith(".axes"))
        parts = {
            name: Projection(arrays[f"{name}.axes"], arrays[f"{name}.offset"]) for name in names
        }
        look = parts.pop(LOOK, None)
        return cls(parts, arrays["tags"], look)

    def to_arrays(self) -> dict[str, Matrix]:
        parts = {**self.families, LOOK: self.look} if self.look else self.families
        return {"tags": self.tag_axes} | {
            f"{name}.{field}": array
            for name, part in parts.items()
            for field, array in vars(part).items()
        }

    @property
    def widths(self) -> dict[str, int]:
        """Of each view."""
        look = {LOOK: len(self.look.offset)} if self.look else {}
        return {MEANING: len(self.families["embedding"].offset), **look}

    def embedding_direction(self, query: Mapping[str, Vector]) -> Vector:
        """The embedding that best stands for a query on the views."""
        axes = self.families["embedding"].axes
        meaning = query.get(MEANING, np.zeros(axes.shape[1], np.float32))
        if self.look and LOOK in query:
            meaning = meaning + unit(
                self.look.axes[: axes.shape[1]] @ query[LOOK]
            ) * np.linalg.norm(query[LOOK])
        return unit(axes @ meaning)

    def place(
        self, families: Mapping[str, Matrix], tags: SparseMatrix, among: Mapping[str, Matrix]
    ) -> dict[str, Matrix]:
        """Give views to new rows, smoothed against their neighbours in the existing views.

        A family may be absent, or zero in some rows. Tags unknown to the basis are ignored. Every
        new row is compared with all of `among`.
        """
        views = self.project(families, tags)
        for name, rows in views.items():
            nearest, _ = nearest_among(rows, among[name], _neighbour_count(len(among[name])))
            if nearest.size:
                views[name] = blend(rows, among[name][nearest])
        return views

    def project(self, families: Mapping[str, Matrix], tags: SparseMatrix) -> dict[str, Matrix]:
        """The views before any smoothing."""
        meaning = {MEANING: self.families["embedding"](families["embedding"])}
        return meaning | {LOOK: self.look(self._join(families, tags))} if self.look else meaning

    def _join(self, families: Mapping[str, Matrix], tags: SparseMatrix) -> Matrix:
        blocks = [
            _FAMILY_WEIGHTS[name] * project(families[name])
            if name in families
            else np.zeros((tags.shape[0], len(project.offset)), np.float32)
            for name, project in self.families.items()
        ]
        known = min(tags.shape[1], len(self.tag_axes))
        return np.hstack([*blocks, _TAG_WEIGHT * unit(tags[:, :known] @ self.tag_axes[:known])])


def blend(rows: Matrix, neighbours: Matrix) -> Matrix:
    """Smooth new rows with their (rows, neighbours, width), the nearer ones weighing more."""
    distances = (1 - np.vecdot(neighbours, rows[:, None])).clip(0)
    weights = softmax(-_FALLOFF * distances / (distances.max(axis=1, keepdims=True) + 1e-6), axis=1)
    return unit(rows + np.einsum("ij,ijk->ik", weights, neighbours))


def fit_basis(
    sample: Mapping[str, Matrix], tags: SparseMatrix
) -> tuple[Basis, SparseMatrix | None]:
    """Also gives the graph on which the look view was fitted, if there is one."""
    projections = {
        name: principal_axes(rows[rows.any(axis=1)], 0 if name == "embedding" else _WHITENING)
        for name in _FAMILY_WEIGHTS
        if name in sample and (rows := sample[name]).any()
    }
    basis = Basis(projections, tag_axes(tags), look=None)
    if len(projections) == 1 and not basis.tag_axes.size:
        return basis, None
    joined = basis._join(sample, tags)
    walk = _walk(unit(joined))
    return replace(basis, look=slow_axes(joined, walk)), walk


def fit_views(
    families: Mapping[str, Table], tags: SparseMatrix, rows: Indices | None = None
) -> tuple[Basis, dict[str, Matrix]]:
    """Fit a basis on a sample of a collection, and give views to `rows`, or to all.

    `families` holds "embedding" and any other descriptors, as unit rows, with a zero row where an
    item lacks one. `tags` is (rows, tags). There is at least one row.
    """
    wanted = np.arange(len(families["embedding"])) if rows is None else rows
    chosen = wanted[np.sort(np.random.default_rng(0).permutation(len(wanted))[:_SAMPLE_ROWS])]
    basis, look_walk = fit_basis(
        {name: each[chosen] for name, each in families.items()}, tags[chosen]
    )
    views = {
        name: np.empty((len(wanted), width), np.float32) for name, width in basis.widths.items()
    }

    def project(part: slice) -> None:
        some = {name: families[name][wanted[part]] for name in basis.families}
        for name, projected in basis.project(some, tags[wanted[part]]).items():
            views[name][part] = projected

    list(in_parallel(project, _chunks(len(wanted))))
    for name, own in views.items():
        # Neighbours found before the projection smooth a little better, and are at hand.
        at_hand = look_walk if name == LOOK and len(chosen) == len(wanted) else None
        views[name] = _smooth(own, _walk(own) if at_hand is None else at_hand, _SMOOTHING[name])
    return basis, views


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + _CHUNK_ROWS) for start in range(0, count, _CHUNK_ROWS)]


def _neighbour_count(rows: int) -> int:
    """In a small collection a full neighbourhood would span several kinds of thing."""
    return min(NEIGHBOURS, rows // 20)


def _walk(rows: Matrix) -> SparseMatrix:
    graph = neighbour_graph(rows, _neighbour_count(len(rows)))
    graph.data /= np.repeat(graph.sum(axis=1), np.diff(graph.indptr))
    return graph


def _smooth(rows: Matrix, walk: SparseMatrix, share: float) -> Matrix:
    """Repeat `z ← (1 − share)·rows + share·walk·z`, in units of `1 − share`."""
    smoothed, following = rows / np.float32(1 - share), np.empty_like(rows)

    def step(last: bool, part: slice) -> None:
        moved = np.float32(share) * (walk[part] @ smoothed) + rows[part]
        following[part] = unit(moved) if last else moved

    for remaining in reversed(range(_SMOOTHING_STEPS)):
        list(in_parallel(functools.partial(step, not remaining), _chunks(len(rows))))
        smoothed, following = following, smoothed
    return smoothed
