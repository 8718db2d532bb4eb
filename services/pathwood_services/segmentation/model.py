"""A trained segmenter, and the one file that holds it: safetensors, with nothing pickled."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from pathwood.errors import InvalidArgument
from pathwood_runtime.imaging.reading import Raster
from pathwood_services.segmentation.cache import Cache
from pathwood_services.segmentation.legend import Legend
from pathwood_services.segmentation.lessons import LearningOptions, Lesson
from pathwood_services.segmentation.object_mode import ObjectSpecimen
from pathwood_services.segmentation.recipe import Mode, Recipe
from pathwood_services.segmentation.specimen import Forests, Specimen
from pathwood_services.segmentation.texture_mode import TextureSpecimen, context_names
from pathwood_services.segmentation.trees.forest import Criterion, Forest
from pathwood_services.segmentation.trees.lanes import Codes

FORMAT = 1
"""It covers the meaning of every feature's code, as well as the layout of the file."""

_KIND = "pathwood segmenter"


def make_specimen(raster: Raster, recipe: Recipe, cache: Cache, key: str | None = None) -> Specimen:
    """Raises InvalidArgument if the image does not fit the recipe."""
    kind = ObjectSpecimen if recipe.mode is Mode.OBJECT else TextureSpecimen
    return kind(raster, recipe, cache, key)


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    options: LearningOptions
    forests: Forests
    learnt: Lesson
    """Its samples go with it, so that it can learn more wherever it is imported."""
    background: int = 0
    """The class that label files' zeros stood for, or 0 if it was never given."""
    legend: Legend = field(default_factory=Legend)

    @property
    def classes(self) -> Codes:
        return self.forests[0].classes

    @property
    def nbytes(self) -> int:
        return self.learnt.nbytes + sum(2 * forest.splits.nbytes for forest in self.forests)

    @property
    def feature_names(self) -> list[str]:
        """Of the last forest."""
        context = context_names(self.recipe, self.classes) if len(self.forests) > 1 else []
        return self.recipe.feature_names + context

    def to_bytes(self) -> bytes:
        """The same bytes for the same model."""
        arrays = {"samples": self.learnt.samples, "labels": self.learnt.labels} | {
            f"{stage}.{name}": array
            for stage, forest in enumerate(self.forests)
            for name, array in forest.to_arrays().items()
        }
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        details = {
            "format": FORMAT,
            "recipe": self.recipe.to_json(),
            "options": asdict(self.options),
            "background": self.background,
            "legend": self.legend.to_json(),
        }
        header = details | {"checksum": _checksum(details, arrays)}
        return safetensors.numpy.save(arrays, {_KIND: json.dumps(header)})

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with safetensors.safe_open(path, "numpy") as file:
                details = json.loads((file.metadata() or {})[_KIND])
                if details["format"] != FORMAT:
                    raise InvalidArgument(
                        f"the model has format {details['format']}, which this Pathwood cannot "
                        "read; upgrade it"
                    )
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if details.pop("checksum") != _checksum(details, arrays):
                raise ValueError("its checksum is wrong")
            return cls._assemble(details, arrays)
        except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
            raise InvalidArgument(
                f"the file is not a segmenter's model, or it is damaged ({error}); export it again"
            ) from None

    @classmethod
    def _assemble(cls, details: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        recipe, given = Recipe.from_json(details["recipe"]), details["options"]
        options = LearningOptions(**given | {"criterion": Criterion(given["criterion"])})
        width, forests = len(recipe.feature_names), []
        samples = arrays["samples"].astype(np.uint8).reshape(len(arrays["labels"]), width)
        for stage in range(1 + options.auto_context):
            own = {
                name[2:]: array for name, array in arrays.items() if name.startswith(f"{stage}.")
            }
            forests.append(Forest.from_arrays(own, width))
            width += len(context_names(recipe, forests[0].classes))
        labels = arrays["labels"].astype(np.uint8).ravel()
        if not all(np.array_equal(np.unique(labels), each.classes) for each in forests):
            raise ValueError("its samples and its trees have different classes")
        if (background := int(details["background"])) not in (0, *forests[0].classes.tolist()):
            raise ValueError("its background is not one of its classes")
        legend = Legend.from_json(details["legend"])
        return cls(recipe, options, tuple(forests), Lesson(samples, labels), background, legend)


def _checksum(details: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(json.dumps(details).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
