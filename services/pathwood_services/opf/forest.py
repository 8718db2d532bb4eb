"""The Optimum-Path Forest, a classifier with no parameters to tune.

Samples are the nodes of a complete graph, and a path costs as much as its longest edge. Prototypes,
the samples on the borders between classes, cost 0 and compete for all the others:
`C(t) = min over s of max(C(s), d(s, t))`. The cheapest paths lie on the minimum spanning tree, so
that tree is all that is kept of the graph. Growing takes O(n² · width) time and O(n) memory.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Mask, Matrix, Vector
from pathwood_services.opf.spanning import Distance, Edges, hang, lightest_forest, spanning_tree

UNLABELLED = -1

_DISTANCES_AT_ONCE = 1 << 22
# Squared distances must stay finite in float32.
_LARGEST_VALUE = 1e15


class Plan(StrEnum):
    """How a new sample's class is decided."""

    CHEAPEST_ROOT = "cheapest_root"
    """Plan A: the class of the root with the cheapest path."""
    CHEAPEST_CLASS = "cheapest_class"
    """Plan B: the class whose roots have the cheapest paths on average."""


class Prediction(NamedTuple):
    labels: Indices
    costs: Vector
    """The winning class's cost."""
    confidences: Vector
    """1 minus the winner's cost over the runner-up's: 0 on a border, and 1 with no rival."""


@dataclass(frozen=True, eq=False)
class OptimumPathForest:
    """A grown forest. Every array has one entry for each sample."""

    distance: Distance
    samples: Matrix
    labels: Indices
    """The class of the root that conquered the sample."""
    costs: Vector
    is_root: Mask
    order: Indices
    """The samples, each after its parent."""
    parents: Indices
    """The spanning tree, which runs through every sample whatever its class."""
    lengths: Vector
    """The distance to the parent."""

    @classmethod
    def grow(
        cls, samples: Matrix, labels: Indices, distance: Distance = Distance.EUCLIDEAN
    ) -> Self:
        """Grow a forest on classes numbered from 0, not necessarily in a row.

        Samples that are `UNLABELLED` make it semi-supervised: paths run through them too.
        """
        _check_vectors(samples)
        _check_labels(labels, len(samples))
        labelled = np.flatnonzero(labels != UNLABELLED)
        if not len(labelled):
            raise ValueError("no sample has a class; label at least one")
        tree = spanning_tree(samples[labelled], distance)
        is_root = np.zeros(len(samples), bool)
        is_root[labelled] = find_prototypes(tree, labels[labelled])
        if not is_root.any():  # One class has no border, so all its samples stand for it.
            is_root[labelled] = True
        if len(labelled) < len(samples):
            tree = spanning_tree(samples, distance)
        roots, costs = _compete(tree, is_root)
        return cls(distance, samples, labels[roots], costs, is_root, *hang(tree, 0))

    @cached_property
    def classes(self) -> Indices:
        return np.unique(self.labels)

    def predict(self, vectors: Matrix, plan: Plan = Plan.CHEAPEST_ROOT) -> Prediction:
        costs = self.class_costs(vectors, plan)
        lowest = np.sort(np.pad(costs, ((0, 0), (0, 1)), constant_values=np.inf), axis=1)
        best, rival = lowest[:, 0], lowest[:, 1]
        ratios = np.divide(best, rival, out=np.ones_like(best), where=rival > 0)
        return Prediction(self.classes[costs.argmin(axis=1)], best, 1 - ratios)

    def class_costs(self, vectors: Matrix, plan: Plan = Plan.CHEAPEST_ROOT) -> Matrix:
        """(vectors, classes) what each class asks for each vector. The lowest wins."""
        if plan is Plan.CHEAPEST_CLASS:
            return self.mean_path_costs(vectors, self.root_shares())
        members = [self.labels == label for label in self.classes]
        costs = np.empty((len(vectors), len(members)), np.float32)
        for rows, distances in self._distances(vectors):
            offers = np.maximum(distances, self.costs[:, None], out=distances)
            costs[rows] = np.transpose([offers[member].min(axis=0) for member in members])
        return costs

    def root_shares(self, weights: Vector | float = 1.0) -> Matrix:
        """(roots, classes) each root's part in its class's mean, given a weight for each root."""
        shares = (self.labels[self.is_root] == self.classes[:, None]) * weights
        return np.asarray(shares.T / shares.sum(axis=1), np.float32)

    def mean_path_costs(self, vectors: Matrix, shares: Matrix) -> Matrix:
        """(vectors, classes) the mean cost of the cheapest paths to each class's roots."""
        means = np.empty((len(vectors), shares.shape[1]), np.float32)
        # A path along a tree first climbs and then descends, so two sweeps find them all.
        children = self.order[1:]
        descent = list(zip(self.parents[children], children, self.lengths[children], strict=True))
        climb = [(child, parent, length) for parent, child, length in reversed(descent)]
        for rows, costs in self._distances(vectors):
            for source, target, length in climb + descent:
                np.minimum(costs[target], np.maximum(costs[source], length), out=costs[target])
            # Summed in float64, equal costs give equal means however many roots share them.
            totals = costs[self.is_root].T @ shares.astype(np.float64)
            means[rows] = totals / shares.sum(axis=0, dtype=np.float64)
        return means

    def joined(
        self, vectors: Matrix, labels: Indices | None = None, plan: Plan = Plan.CHEAPEST_ROOT
    ) -> Self:
        """Local self-optimisation: the forest in which `vectors` have joined their classes' trees.

        Each hangs from the sample of its class that offers it the cheapest path. Those with no
        label are classified first, by `plan`. The roots, and the older samples, stay as they are.
        """
        labels = np.full(len(vectors), UNLABELLED) if labels is None else labels.copy()
        _check_labels(labels, len(vectors))
        unlabelled = labels == UNLABELLED
        labels[unlabelled] = self.predict(vectors[unlabelled], plan).labels
        if len(strangers := np.setdiff1d(labels, self.classes)):
            raise ValueError(f"class {strangers[0]} has no tree to join; grow a new forest with it")
        parents = np.empty(len(vectors), np.intp)
        lengths = np.empty(len(vectors), np.float32)
        for rows, distances in self._distances(vectors):
            offers = np.maximum(distances, self.costs[:, None])
            offers[self.labels[:, None] != labels[rows]] = np.inf
            parents[rows] = offers.argmin(axis=0)
            lengths[rows] = np.take_along_axis(distances, parents[None, rows], axis=0)[0]
        return replace(
            self,
            samples=np.concatenate([self.samples, vectors]),
            labels=np.concatenate([self.labels, labels]),
            costs=np.concatenate([self.costs, np.maximum(self.costs[parents], lengths)]),
            is_root=np.pad(self.is_root, (0, len(vectors))),
            order=np.concatenate([self.order, len(self.order) + np.arange(len(vectors))]),
            parents=np.concatenate([self.parents, parents]),
            lengths=np.concatenate([self.lengths, lengths]),
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The whole forest as numeric arrays, fit for safetensors."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays["distance"] = np.frombuffer(self.distance.encode(), np.uint8)
        return {name: np.ascontiguousarray(array) for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        names = [field.name for field in fields(cls)]
        if missing := [name for name in names if name not in arrays]:
            raise ValueError(f"the stored forest lacks {', '.join(missing)}; train it again")
        distance = Distance(arrays["distance"].tobytes().decode())
        return cls(distance, *(arrays[name] for name in names[1:]))

    def _distances(self, vectors: Matrix) -> Iterator[tuple[slice, Matrix]]:
        """(samples, rows) distances to a bounded run of `vectors` at a time."""
        _check_vectors(vectors)
        width = self.samples.shape[1]
        if vectors.shape[1] != width:
            raise ValueError(
                f"vectors have {vectors.shape[1]} dimensions, but the forest grew on {width}"
            )
        # Fewer rows than the width would spend more on preparing the samples than on comparing.
        step = max(_DISTANCES_AT_ONCE // len(self.samples), width)
        for start in range(0, len(vectors), step):
            rows = slice(start, start + step)
            yield rows, self.distance.between(self.samples, vectors[rows])


def find_prototypes(tree: Edges, labels: Indices) -> Mask:
    """Mark both ends of every spanning-tree edge that joins two classes.

    With one class there is no such edge and the mask is empty.
    """
    crosses = labels[tree.heads] != labels[tree.tails]
    prototypes = np.zeros(len(labels), bool)
    prototypes[tree.heads[crosses]] = prototypes[tree.tails[crosses]] = True
    return prototypes


def _compete(tree: Edges, is_root: Mask) -> tuple[Indices, Vector]:
    """The root that conquers each sample, and at what cost."""
    # Tying all roots to one extra node for free makes the winning paths a spanning tree again.
    source = len(is_root)
    roots = np.flatnonzero(is_root)
    ties = Edges(np.full_like(roots, source), roots, np.zeros(len(roots), np.float32))
    _, parents, lengths = hang(lightest_forest(source + 1, ties, tree), source)
    ancestors, costs = parents[:source], lengths[:source]
    ancestors[roots] = roots
    while not is_root[ancestors].all():  # Each pass doubles the stretch of path that is covered.
        costs = np.maximum(costs, costs[ancestors])
        ancestors = ancestors[ancestors]
    return ancestors, costs


def _check_vectors(vectors: Matrix) -> None:
    if vectors.ndim != 2:
        raise ValueError(f"vectors have shape {vectors.shape}; give one row for each")
    usable = (np.abs(vectors) <= _LARGEST_VALUE).all(axis=1)
    if not usable.all():
        raise ValueError(
            f"vector {usable.argmin()} holds NaN or a value beyond ±{_LARGEST_VALUE:g}; "
            "remove or rescale it"
        )


def _check_labels(labels: Indices, count: int) -> None:
    if labels.shape != (count,):
        raise ValueError(f"labels have shape {labels.shape}; give one for each of {count} vectors")
    if (labels < UNLABELLED).any():
        raise ValueError(f"label {labels.min()} is negative; number classes from 0, or -1 for none")
