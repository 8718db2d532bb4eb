"""The encoder that needs no download: colour, texture, shape and SIFT words."""

from types import MappingProxyType

import numpy as np
from PIL.Image import Image

from pathwood_learning.arrays import Vector, unit
from pathwood_runtime.encoders import descriptors
from pathwood_runtime.encoders.encoder import Encoder

_FAMILIES = {**descriptors.LAYOUT, "sift": 256}
_WEIGHTS = {"colour": 0.5, "texture": 1.0, "shape": 1.0, "sift": 1.0}


class Classic(Encoder):
    """Its embedding is its other families, weighted and joined."""

    name = "classic"
    revision = 1
    layout = MappingProxyType({"embedding": sum(_FAMILIES.values()), **_FAMILIES})
    shortest_side = 256

    @property
    def fetched(self) -> bool:
        return True

    def fetch(self) -> None:
        """The codebook ships with the package, so nothing is ever missing."""

    def encode(self, image: Image) -> dict[str, Vector]:
        from pathwood_runtime.encoders.sift import count_words

        families = {**descriptors.describe(image), "sift": count_words(image)}
        joined = np.concatenate([weight * families[name] for name, weight in _WEIGHTS.items()])
        return {"embedding": unit(joined), **families}
