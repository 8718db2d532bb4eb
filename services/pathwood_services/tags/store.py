"""Tag models as stored models."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pathwood_learning.arrays import Indices
from pathwood_runtime.blobs import Blobs
from pathwood_runtime.models import Arrays, ModelRegistry
from pathwood_services.tags.completer import Completer

NAME = "tags"
FORMAT = 1
_TAG_IDS = "tag_ids"


class TagModel(NamedTuple):
    completer: Completer
    tag_ids: Indices
    """The tag of each column. Ids, unlike names, last through a renaming."""

    def to_arrays(self) -> Arrays:
        return {**self.completer.to_arrays(), _TAG_IDS: self.tag_ids}


def tag_models(blobs: Blobs) -> ModelRegistry[TagModel]:
    return ModelRegistry(blobs, "tag model", FORMAT, _revive)


def _revive(arrays: Arrays, _details: Mapping[str, Any]) -> TagModel:
    completer = Completer.from_arrays(arrays)
    completer.warm_up()
    return TagModel(completer, arrays[_TAG_IDS])
