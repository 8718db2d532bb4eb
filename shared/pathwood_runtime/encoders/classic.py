"""The encoder that needs no download: colour, texture, shape and SIFT words."""

from types import MappingProxyType

import numpy as np
from PIL.Image import Image

from pathwood_learning.arrays import Vector, unit
from pathwood_runtime.encoders import descriptors
from pathwood_runtime.encoders.encoder import Encoder

_FAMILIES = {**descriptors.LAYOUT, "sift": 256}
# Texture histograms differ little between photos and colours a lot, so the weights even them out.
_WEIGHTS = {"colour": 0.55, "texture": 2.0, "shape": 1.0, "sift": 0.7}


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
