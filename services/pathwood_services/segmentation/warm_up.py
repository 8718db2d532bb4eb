"""Compiling the kernels, or loading them compiled, so that the first stroke does not wait."""

from pathlib import Path

import numpy as np

from pathwood_runtime.imaging.disk_array import DiskArray
from pathwood_runtime.imaging.geometry import Geometry
from pathwood_runtime.imaging.reading import Raster
from pathwood_services.segmentation.cache import Cache
from pathwood_services.segmentation.lessons import LearningOptions, learn, lessons_of
from pathwood_services.segmentation.model import make_specimen
from pathwood_services.segmentation.painting import Stroke, label_dabs
from pathwood_services.segmentation.recipe import FeatureOptions, Mode, Recipe

_SHAPE = (1, 1, 32, 32, 3)


def warm_up(folder: Path) -> None:
    """Segment a tiny image in each mode."""
    random = np.random.default_rng(0)
    pixels = DiskArray.create(folder / "pixels", _SHAPE, np.uint8)
    pixels[...] = random.integers(256, size=_SHAPE)
    raster = Raster(pixels, Geometry("YXC", _SHAPE, colour=True))
    dabs = list(label_dabs(random.integers(3, size=(1, 1, 4, 32), dtype=np.uint8), (0, 0, 0, 0)))
    for mode in Mode:
        recipe = Recipe.settle(FeatureOptions(mode), raster)
        specimen = make_specimen(raster, recipe, Cache(1 << 24))
        painting = specimen.paint([Stroke(1, False, dabs)])
        forests = learn(list(lessons_of(specimen, painting)), recipe, LearningOptions(trees=2))
        specimen.judge(forests, painting, 0, specimen.bounds, shares=False, again=False)
