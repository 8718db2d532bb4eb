"""Classifiers as stored models."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pathwood_runtime.blobs import Blobs
from pathwood_runtime.models import Arrays, ModelRegistry
from pathwood_services.opf.forest import OptimumPathForest, Plan

FORMAT = 1


class Classifier(NamedTuple):
    forest: OptimumPathForest
    plan: Plan
    labels: Sequence[str]


def classifiers(blobs: Blobs) -> ModelRegistry[Classifier]:
    return ModelRegistry(blobs, "classifier", FORMAT, _revive)


def _revive(arrays: Arrays, details: Mapping[str, Any]) -> Classifier:
    return Classifier(
        OptimumPathForest.from_arrays(arrays), Plan(details["plan"]), details["labels"]
    )
