"""From painted pixels to forests."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pathwood.errors import FailedPrecondition
from pathwood_learning.arrays import Indices, Mask
from pathwood_services.segmentation.allowance import BLOCKS
from pathwood_services.segmentation.painting import Painting
from pathwood_services.segmentation.recipe import Recipe
from pathwood_services.segmentation.specimen import Forests, Positions, Specimen
from pathwood_services.segmentation.texture_mode import TextureSpecimen, context_names
from pathwood_services.segmentation.trees.forest import Forest, ForestOptions
from pathwood_services.segmentation.trees.lanes import MISSING, Codes
from pathwood_services.segmentation.windows import Window

_SAMPLES_IN_A_BLOCK = 20_000
_SAMPLES_IN_ALL = 200_000
_SAMPLE_BYTES = 64 << 20
# Finding every sample's neighbours takes quadratic time.
_SAMPLES_TO_CLEAN = 30_000
# Blocks are sampled more richly than the forest needs, since most are only partly painted.
_SURPLUS = 4
# Noisy labels make a split of nearly every draw.
_MOST_DRAWS = 20_000_000
_LEAST_OF_A_CLASS = 200
_MOST_CONTEXT_CLASSES = 16


@dataclass(frozen=True)
class LearningOptions(ForestOptions):
    auto_context: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trees * min(self.samples_per_tree, _SAMPLES_IN_ALL) > _MOST_DRAWS:
            raise ValueError(
                f"{self.trees} trees of {self.samples_per_tree} samples are over "
                f"{_MOST_DRAWS} samples in all; lower trees or samples_per_tree"
            )


@dataclass(frozen=True)
class Place:
    """Where a lesson's samples lie."""

    specimen: Specimen
    frame: int
    block: Window
    positions: Positions
    density: float
    """The share of the painted pixels that they are."""


@dataclass(frozen=True)
class Lesson:
    """Labelled samples from one block, or else from an imported model."""

    samples: Codes
    labels: Codes
    place: Place | None = None

    @property
    def nbytes(self) -> int:
        return self.samples.nbytes + 25 * len(self.labels)

    def only(self, kept: Mask | Indices) -> Self:
        labels, place = self.labels[kept], self.place
        if place is not None:
            density = place.density * len(labels) / len(self.labels)
            positions = tuple(each[kept] for each in place.positions)
            place = replace(place, positions=positions, density=density)
        return type(self)(self.samples[kept], labels, place)

    def with_context(self, forest: Forest, recipe: Recipe) -> Codes:
        """An imported sample has no surroundings, so its context is missing."""
        if (place := self.place) and isinstance(place.specimen, TextureSpecimen):
            context = place.specimen.context_samples(
                forest, place.frame, place.block, place.positions
            )
        else:
            width = len(context_names(recipe, forest.classes))
            context = np.full((len(self.labels), width), MISSING, np.uint8)
        return np.hstack([self.samples, context])


def lessons_of(specimen: Specimen, painting: Painting, blocks: int = 1) -> Iterator[Lesson]:
    """Only blocks whose strokes changed are sampled anew. The segmenter has `blocks` painted."""
    share = _SURPLUS * _most_samples(specimen.recipe) // max(1, blocks)
    # A power of two seldom changes, and each change has every block sampled anew.
    limit = min(_SAMPLES_IN_A_BLOCK, 1 << share.bit_length())

    def sample(frame: int, block: Window) -> Lesson:
        labels = painting.labels(frame, block)
        gaps = specimen.gaps(frame, block)
        painted = np.flatnonzero(labels > 0 if gaps is None else (labels > 0) & ~gaps.all(axis=-1))
        kept = painted[_thinned(labels.ravel()[painted], limit)]
        within = np.unravel_index(kept, block.shape)
        positions = tuple(each + start for each, start in zip(within, block.start, strict=True))
        place = Place(specimen, frame, block, positions, len(kept) / max(1, len(painted)))
        return Lesson(specimen.samples(frame, block, positions), labels[within], place)

    keys = {
        each: ("lesson", specimen.key, limit, each, painting.history(*each))
        for each in painting.blocks
    }
    found = {each: specimen.cache.peek(key) for each, key in keys.items()}
    absent = [each for each, lesson in found.items() if lesson is None]
    made = BLOCKS.in_parallel(
        lambda each: specimen.cache.get(keys[each], functools.partial(sample, *each)),
        absent,
        specimen.working_bytes,
    )
    found.update(zip(absent, made, strict=True))
    return (lesson for lesson in found.values() if len(lesson.labels))


def bounded(lessons: Sequence[Lesson], recipe: Recipe, options: LearningOptions) -> list[Lesson]:
    """A seeded share of the samples, if there are more than a forest can use."""
    limit = _most_samples(recipe)
    if options.clean_neighbourhoods:
        limit = min(limit, _SAMPLES_TO_CLEAN)
    if sum(len(lesson.labels) for lesson in lessons) <= limit:
        return list(lessons)
    labels = np.concatenate([lesson.labels for lesson in lessons])
    kept = np.zeros(len(labels), bool)
    kept[_thinned(labels, limit)] = True
    return select(lessons, kept)


def select(lessons: Sequence[Lesson], kept: Mask) -> list[Lesson]:
    """`kept` runs over all their samples in turn."""
    parts = np.split(kept, np.cumsum([len(lesson.labels) for lesson in lessons])[:-1])
    return [lesson.only(part) for lesson, part in zip(lessons, parts, strict=True) if part.any()]


def joined(lessons: Sequence[Lesson], recipe: Recipe, earlier: Forests = ()) -> Lesson:
    """All the samples, as the forest that follows the `earlier` ones sees them."""
    samples = [
        lesson.with_context(earlier[0], recipe) if earlier else lesson.samples for lesson in lessons
    ]
    return Lesson(np.concatenate(samples), np.concatenate([lesson.labels for lesson in lessons]))


def learn(lessons: Sequence[Lesson], recipe: Recipe, options: LearningOptions) -> Forests:
    if not lessons:
        raise FailedPrecondition("no pixel with data is labelled yet; paint at least two classes")
    every = joined(lessons, recipe)
    if len(classes := np.unique(every.labels)) < 2:
        raise FailedPrecondition(
            f"only one class ({classes[0]}) is labelled so far, and its strokes are kept; "
            "paint a second class, such as the background, to get a mask"
        )
    if options.auto_context and len(classes) > _MOST_CONTEXT_CLASSES:
        raise FailedPrecondition(
            f"auto_context takes up to {_MOST_CONTEXT_CLASSES} classes, and {len(classes)} are "
            "labelled; switch it off"
        )
    first = Forest.grow(every.samples, every.labels, options)
    if not options.auto_context:
        return (first,)
    return first, Forest.grow(joined(lessons, recipe, (first,)).samples, every.labels, options)


def _most_samples(recipe: Recipe) -> int:
    return min(_SAMPLES_IN_ALL, _SAMPLE_BYTES // len(recipe.feature_names))


def _thinned(labels: Codes, limit: int) -> Indices:
    """About `limit` positions, with the classes in proportion but none of them lost."""
    if len(labels) <= limit:
        return np.arange(len(labels))
    chances = np.maximum(limit / len(labels), _LEAST_OF_A_CLASS / np.bincount(labels).clip(1))
    return np.flatnonzero(np.random.default_rng(0).random(len(labels)) < chances[labels])
