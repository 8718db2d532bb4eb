"""A random forest (Breiman, 2001) on one-byte features, which may be missing.

Each unpruned tree grows on its own bag of samples and tries a random subset of the features at
each split. The same samples and options give the same forest on any number of cores.
"""

import math
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pathwood_learning.arrays import Indices
from pathwood_learning.cores import core_count, in_parallel
from pathwood_services.segmentation.trees.growing import SPLIT, Counts, grow_tree
from pathwood_services.segmentation.trees.lanes import LANES, Codes, pack_samples
from pathwood_services.segmentation.trees.neighbourhood import trusted_samples
from pathwood_services.segmentation.trees.walk import walk

MAX_TREES = 1000
# Votes are counted in 16 bits.
_HEAVIEST_VOTE = 64
_TILES_AT_ONCE = 512


class Criterion(StrEnum):
    GINI = "gini"
    INFORMATION_GAIN = "information_gain"


@dataclass(frozen=True)
class ForestOptions:
    """The fields are described in the contract."""

    trees: int = 32
    criterion: Criterion = Criterion.GINI
    features_per_split: int = 0
    samples_per_tree: int = 20_000
    balance: float = 0.5
    clean_neighbourhoods: bool = False
    features_kept: int = 0
    weighted_votes: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.trees <= MAX_TREES:
            raise ValueError(f"trees is {self.trees}; give from 1 to {MAX_TREES}")
        if not 0 <= self.balance <= 1:
            raise ValueError(f"balance is {self.balance:g}; give from 0 to 1")
        if self.samples_per_tree < 2:
            raise ValueError(f"samples_per_tree is {self.samples_per_tree}; give 2 or more")


class Ballot(NamedTuple):
    """Each has the shape of the tiles, with the features' axis changed."""

    verdicts: Codes
    """The position of the winning class, and its margin from 0 to 255."""
    shares: Codes
    """Each class's share of the votes, from 0 to 255. There are no classes unless asked for."""


@dataclass(frozen=True, eq=False)
class Forest:
    classes: Codes
    """The labels that it knows, in order. Leaves hold positions in this."""
    splits: NDArray[np.void]
    roots: NDArray[np.int32]
    weights: NDArray[np.uint16]
    importance: NDArray[np.float64]
    """Each feature's share of the impurity that the splits removed."""

    @classmethod
    def grow(cls, samples: Codes, labels: Codes, options: ForestOptions) -> Self:
        """Learn from (samples, features) codes."""
        bags = Bags(samples, labels, options)
        forest = cls._on_features(bags, np.arange(samples.shape[1]))
        if 0 < options.features_kept < samples.shape[1]:
            best = np.argsort(-forest.importance, kind="stable")[: options.features_kept]
            forest = cls._on_features(bags, best)
        if options.weighted_votes:
            forest = replace(forest, weights=bags.earned_weights(forest))
        return forest

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], features: int) -> Self:
        """The kernels check no bounds, so this raises ValueError unless the trees are sound."""
        forest = cls(
            arrays["classes"].astype(np.uint8).ravel(),
            arrays["splits"].ravel().view(SPLIT).copy(),
            arrays["roots"].astype(np.int32).ravel(),
            arrays["weights"].astype(np.uint16).ravel(),
            arrays["importance"].astype(np.float64).ravel(),
        )
        splits = forest.splits
        nodes = np.concatenate([forest.roots, splits["left"], splits["right"]])
        if not (
            0 < len(forest.roots) == len(forest.weights) <= MAX_TREES
            and 0 < forest.weights.min() <= forest.weights.max() <= _HEAVIEST_VOTE
            and len(forest.importance) == features
            and (splits["feature"] < features).all()
            and -256 < -len(forest.classes) <= nodes.min()
            and np.array_equal(np.sort(nodes[nodes >= 0]), np.arange(len(splits)))
            and forest._keeps_trees_apart()
        ):
            raise ValueError("its trees do not fit together")
        return forest

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return arrays | {"splits": self.splits.view(np.uint8).reshape(-1, SPLIT.itemsize)}

    @cached_property
    def key(self) -> str:
        """Stands for this forest in a cache."""
        return uuid.uuid4().hex

    def vote(self, tiles: Codes, *, shares: bool = False) -> Ballot:
        """Classify (..., features, LANES) tiles."""
        flat = np.ascontiguousarray(tiles).reshape(-1, *tiles.shape[-2:])
        classes = len(self.classes)
        ballot = Ballot(
            np.empty((len(flat), 2, LANES), np.uint8),
            np.empty((len(flat), classes if shares else 0, LANES), np.uint8),
        )
        program = (*self._program, classes, int(self.weights.sum()))
        parts = [slice(at, at + _TILES_AT_ONCE) for at in range(0, len(flat), _TILES_AT_ONCE)]
        list(
            in_parallel(
                lambda part: walk(flat[part], *program, *(each[part] for each in ballot)), parts
            )
        )
        return Ballot(*(each.reshape(*tiles.shape[:-2], *each.shape[1:]) for each in ballot))

    def predict(self, samples: Codes) -> Codes:
        winners = self.vote(pack_samples(samples)).verdicts[:, 0]
        return self.classes[winners.ravel()[: len(samples)]]

    def tree(self, number: int) -> Self:
        """A forest of one of the trees."""
        root = self.roots[number]
        stop = self.roots[self.roots > root].min(initial=len(self.splits)) if root >= 0 else root
        splits = _moved(self.splits[root:stop], -root)
        return replace(
            self, splits=splits, roots=np.minimum(root[None], 0), weights=self.weights[:1]
        )

    def _keeps_trees_apart(self) -> bool:
        """Whether each tree's splits lie together and in order, with parents first."""
        starts, parents = self.roots[self.roots >= 0], np.arange(len(self.splits))
        if (np.diff(starts) < 0).any():
            return False
        stops = np.append(starts, len(parents))[np.searchsorted(starts, parents, "right")]
        children = np.stack([self.splits["left"], self.splits["right"]])
        return bool(((children < 0) | ((parents < children) & (children < stops))).all())

    @cached_property
    def _program(self) -> tuple[NDArray[np.void], NDArray[np.int32]]:
        """The splits and roots with their leaves numbered as `walk` wants them."""
        splits, roots = self.splits.copy(), self.roots.copy()
        grown, weights = np.flatnonzero(roots >= 0), self.weights.astype(np.int32)
        owners = grown[np.searchsorted(roots[grown], np.arange(len(splits)), "right") - 1]
        for nodes, trees in (
            (splits["left"], owners),
            (splits["right"], owners),
            (roots, np.arange(len(roots))),
        ):
            nodes[:] = np.where(nodes < 0, ~(~nodes + 256 * weights[trees]), nodes)
        return splits, roots

    @classmethod
    def _on_features(cls, bags: "Bags", features: Indices) -> Self:
        options, columns = bags.options, np.ascontiguousarray(bags.samples.T)
        tried = options.features_per_split or round(math.sqrt(len(features)))
        by_gain = options.criterion is Criterion.INFORMATION_GAIN
        counts = np.arange(bags.sizes.sum() + 1 if by_gain else 0, dtype=np.float64)
        entropies = special.xlogy(counts, counts)

        def grow_some(numbers: Indices) -> list[Any]:
            drawn = (bags.draw(number) for number in numbers)
            return [
                grow_tree(columns, bags.ranks, draws, features, tried, entropies, seed)
                for draws, seed in drawn
            ]

        shares = np.array_split(np.arange(options.trees), 2 * core_count())
        roots, splits, gains = zip(
            *(tree for some in in_parallel(grow_some, shares) for tree in some), strict=True
        )
        starts = np.cumsum([0, *map(len, splits[:-1])])
        gain = np.sum(gains, axis=0)
        return cls(
            bags.classes,
            np.concatenate(list(map(_moved, splits, starts))),
            np.where(np.array(roots) < 0, roots, starts).astype(np.int32),
            np.ones(options.trees, np.uint16),
            gain / (gain.sum() or 1),
        )


class Bags:
    """The samples that each tree draws, with replacement and class by class."""

    def __init__(self, samples: Codes, labels: Codes, options: ForestOptions) -> None:
        if options.clean_neighbourhoods:
            trusted = trusted_samples(samples, labels)
            samples, labels = samples[trusted], labels[trusted]
        order = np.argsort(labels, kind="stable")
        self.samples, self.options = samples[order], options
        self.classes, self._counts = np.unique(labels, return_counts=True)
        self.ranks = np.repeat(np.arange(len(self.classes), dtype=np.uint8), self._counts)
        shares = self._counts ** (1 - options.balance)
        size = min(len(labels), options.samples_per_tree)
        self.sizes = np.ceil(size * shares / shares.sum()).astype(np.intp)
        self._starts = np.repeat(np.cumsum(self._counts) - self._counts, self.sizes)
        self._spans = np.repeat(self._counts, self.sizes)

    def draw(self, tree: int) -> tuple[Counts, int]:
        """How often each sample is in a tree's bag, and a seed for the tree's own choices."""
        random = np.random.default_rng([self.options.seed, tree])
        drawn = self._starts + (random.random(len(self._spans)) * self._spans).astype(np.intp)
        draws = np.bincount(drawn, minlength=len(self.ranks)).astype(np.int32)
        return draws, int(random.integers(2**32))

    def out_of_bag_error(self, forest: Forest) -> float:
        """How often the trees that never saw a sample get it wrong. NaN if all saw all."""
        votes = np.zeros((len(self.ranks), len(self.classes)), np.uint16)
        for tree, weight in enumerate(forest.weights):
            votes[self._unseen_verdicts(forest, tree)] += weight
        wrong = (votes.argmax(axis=1) != self.ranks)[votes.any(axis=1)]
        return float(wrong.mean()) if len(wrong) else math.nan

    def earned_weights(self, forest: Forest) -> NDArray[np.uint16]:
        """Each tree's vote by the log-odds of its accuracy out of bag, as in SAMME."""
        odds = np.empty(len(forest.roots))
        for tree in range(len(odds)):
            unseen, winners = self._unseen_verdicts(forest, tree)
            right = np.count_nonzero(winners == self.ranks[unseen])
            odds[tree] = (right + 1) / (len(unseen) - right + 1) * max(1, len(self.classes) - 1)
        merits = np.log(odds).clip(1e-9)
        return np.asarray(np.ceil(_HEAVIEST_VOTE * (merits / merits.max())), np.uint16)

    def _unseen_verdicts(self, forest: Forest, tree: int) -> tuple[Indices, Codes]:
        unseen = np.flatnonzero(self.draw(tree)[0] == 0)
        return unseen, forest.tree(tree).vote(self._tiles).verdicts[:, 0].ravel()[unseen]

    @cached_property
    def _tiles(self) -> Codes:
        return pack_samples(self.samples)


def _moved(splits: NDArray[np.void], offset: int) -> NDArray[np.void]:
    moved = splits.copy()
    for children in (moved["left"], moved["right"]):
        children[children >= 0] += offset
    return moved
