"""How good a segmenter is: on strokes that it did not see, or against known labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, spatial
from scipy.sparse import csgraph

from pathwood.errors import FailedPrecondition, InvalidArgument
from pathwood_learning.arrays import Indices
from pathwood_runtime.imaging.disk_array import DiskArray, slabs_in_order
from pathwood_services.segmentation.lessons import Lesson, joined, learn, select
from pathwood_services.segmentation.model import Model
from pathwood_services.segmentation.trees.forest import Bags
from pathwood_services.segmentation.trees.lanes import Codes

_FOLDS = 5
_CELL = 2


@dataclass(frozen=True)
class Scores:
    """Of the classes that occur in the truth, in order."""

    classes: Indices
    pixels: NDArray[np.int64]
    sensitivity: NDArray[np.float64]
    dice: NDArray[np.float64]
    iou: NDArray[np.float64]

    @classmethod
    def of(cls, pairs: Iterable[tuple[Codes, Codes]]) -> Self:
        """From true and predicted labels. A true label of 0 is not judged."""
        counts = np.zeros(256 * 256, np.int64)
        for truth, predicted in pairs:
            counts += np.bincount(
                (256 * truth.astype(np.intp) + predicted).ravel(), minlength=len(counts)
            )
        confusion = counts.reshape(256, 256)
        classes = 1 + np.flatnonzero(confusion[1:].any(axis=1))
        if not len(classes):
            raise InvalidArgument(
                "the true labels are all 0, which is not judged; number the classes from 1"
            )
        hits, true = confusion[classes, classes], confusion[classes].sum(axis=1)
        both = true + confusion[1:, classes].sum(axis=0)
        return cls(classes, true, hits / true, 2 * hits / both, hits / (both - hits))

    @property
    def accuracy(self) -> float:
        return float(np.average(self.sensitivity, weights=self.pixels))

    @property
    def g_mean(self) -> float:
        return float(np.prod(self.sensitivity ** (1 / len(self.classes))))


def classes_in_truth(truth: DiskArray, model: Model) -> set[int]:
    """Raises InvalidArgument for one that the model lacks, which could only score 0."""
    slabs = slabs_in_order(truth.shape, 1)
    found = {label for slab in slabs for label in np.unique(truth[slab]).tolist()} - {0}
    known = model.classes.tolist()
    if unknown := found - set(known):
        raise InvalidArgument(
            f"the truth has a class {min(unknown)}, but the segmenter knows only {known}; number "
            "the truth's classes as the strokes do, or teach it that class"
        )
    return found


def out_of_bag_error(model: Model, lessons: Sequence[Lesson]) -> float:
    """A pixel's neighbours are in the bag when it is not, so this flatters."""
    seen = joined(lessons, model.recipe, model.forests[:-1])
    return Bags(seen.samples, seen.labels, model.options).out_of_bag_error(model.forests[-1])


def hold_out_strokes(model: Model, lessons: Sequence[Lesson]) -> Scores:
    """Cross-validate, with each stroke wholly inside or outside each fold."""
    labels, strokes = model.learnt.labels, stroke_numbers(lessons)
    folds = np.full(len(labels), -1)
    for label in model.classes:
        own = (labels == label) & (strokes >= 0)
        distinct, order = np.unique(strokes[own], return_inverse=True)
        if len(distinct) == 1 and own.sum() == (labels == label).sum():
            raise FailedPrecondition(
                f"class {label} has only one stroke, so none can be held out; paint a second one "
                "apart from it, or evaluate against label files"
            )
        folds[own] = (np.random.default_rng(0).permutation(len(distinct))[order] + label) % _FOLDS
    if folds.max() < 0:
        raise FailedPrecondition(
            "an imported model has no strokes to hold out; evaluate against label files"
        )
    pairs = []
    for fold in np.unique(folds[folds >= 0]):
        forests = learn(select(lessons, folds != fold), model.recipe, model.options)
        held = joined(select(lessons, folds == fold), model.recipe, forests[:-1])
        pairs.append((held.labels, forests[-1].predict(held.samples)))
    return Scores.of(pairs)


def stroke_numbers(lessons: Sequence[Lesson]) -> Indices:
    """For each sample, its stroke, or -1 if it was imported.

    A stroke here is a run of nearly touching pixels of one class, however it was sent.
    """
    numbers = np.full(sum(len(lesson.labels) for lesson in lessons), -1)
    if not (places := [lesson.place for lesson in lessons if lesson.place]):
        return numbers
    # Samples that were thinned lie further apart.
    cell = np.ceil(_CELL / np.sqrt(min(place.density for place in places)))
    images: dict[tuple[str, int], int] = {}
    rows = []
    for lesson in lessons:
        if place := lesson.place:
            image = images.setdefault((place.specimen.key, place.frame), len(images))
            apart = 2 * (256 * image + lesson.labels.astype(np.intp))
            rows.append(np.column_stack([apart, *(each // cell for each in place.positions)]))
    cells, owners = np.unique(np.concatenate(rows), axis=0, return_inverse=True)
    touching = spatial.KDTree(cells).query_pairs(1, np.inf, output_type="ndarray")
    graph = sparse.coo_array((np.ones(len(touching)), touching.T), (len(cells), len(cells)))
    painted = np.concatenate([np.full(len(each.labels), bool(each.place)) for each in lessons])
    numbers[painted] = csgraph.connected_components(graph, directed=False)[1][owners.ravel()]
    return numbers
