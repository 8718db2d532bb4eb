"""From what is stored to specimens, paintings and models.

Nothing here is the truth: each is cached under the revisions that it came from, so any replica can
rebuild it, and none can answer from a stale one.
"""

import functools
import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import sqlalchemy as sa

from pathwood.errors import FailedPrecondition, quote
from pathwood.v1 import segmentation_pb2 as pb
from pathwood_runtime.blobs import BlobKind, blob_key
from pathwood_runtime.catalog import schema
from pathwood_runtime.catalog.segmenters import Canvas, Segmenter, all_canvases
from pathwood_runtime.database import Database
from pathwood_runtime.imaging.disk_array import DiskArray
from pathwood_runtime.imaging.geometry import Geometry
from pathwood_runtime.imaging.reading import Raster
from pathwood_runtime.options import read_options
from pathwood_runtime.runtime import Runtime
from pathwood_services.segmentation import store
from pathwood_services.segmentation.cache import Cache
from pathwood_services.segmentation.legend import Legend
from pathwood_services.segmentation.lessons import (
    LearningOptions,
    Lesson,
    bounded,
    joined,
    learn,
    lessons_of,
)
from pathwood_services.segmentation.model import Model, make_specimen
from pathwood_services.segmentation.painting import Painting
from pathwood_services.segmentation.prediction import Prediction
from pathwood_services.segmentation.recipe import Recipe
from pathwood_services.segmentation.specimen import Specimen

_BLOCKS_AHEAD = 9


@dataclass(frozen=True)
class Trained:
    model: Model
    lessons: list[Lesson]

    @property
    def nbytes(self) -> int:
        return self.model.nbytes + sum(lesson.nbytes for lesson in self.lessons)


@functools.lru_cache(256)
def _parse_recipe(text: str) -> Recipe:
    return Recipe.from_json(json.loads(text))


def recipe_of(segmenter: Segmenter) -> Recipe:
    if segmenter.recipe is None:
        raise FailedPrecondition(
            f"segmenter {quote(segmenter.name)} has learnt nothing yet; add an image and paint "
            "at least two classes on it"
        )
    return _parse_recipe(segmenter.recipe)


def legend_of(segmenter: Segmenter) -> Legend:
    return Legend.from_json(segmenter.legend) if segmenter.legend else Legend()


class Workshop:
    def __init__(self, runtime: Runtime, strokes: Database) -> None:
        self._runtime, self._strokes = runtime, strokes
        self.cache = Cache(runtime.settings.segment_cache_bytes)
        self._idle_time = ThreadPoolExecutor(1, "segmentation-ahead")
        self._newest_canvas = 0

    def close(self) -> None:
        self._newest_canvas = 0
        self._idle_time.shutdown(cancel_futures=True)

    def look_ahead(self, segmenter: Segmenter, canvas: Canvas) -> None:
        """Compute a new canvas's first features while its user is still choosing a brush."""
        self._newest_canvas = canvas.id

        def prepare() -> None:
            specimen, nowhere = self.specimen(segmenter, canvas), (np.empty(0, np.intp),) * 3
            blocks = list(
                itertools.islice(specimen.bounds.blocks(specimen.block_shape), _BLOCKS_AHEAD + 1)
            )
            # In a larger image there is no telling where the first stroke will be.
            for block in blocks if len(blocks) <= _BLOCKS_AHEAD else ():
                if self._newest_canvas == canvas.id:
                    specimen.samples(0, block, nowhere)

        self._idle_time.submit(prepare)

    def specimen(self, segmenter: Segmenter, canvas: Canvas) -> Specimen:
        recipe = recipe_of(segmenter)
        # A later image may revise the recipe, and with it every feature.
        key = f"{canvas.blob} {hash(segmenter.recipe)}"

        def open_canvas() -> Specimen:
            path = self._runtime.blobs.path(blob_key(segmenter.owner, BlobKind.CANVAS, canvas.blob))
            raster = Raster(DiskArray(path), Geometry.from_json(canvas.geometry))
            return make_specimen(raster, recipe, self.cache, key)

        return self.cache.get(("specimen", key), open_canvas)

    def revision(self, canvas: Canvas) -> int:
        with self._strokes.read() as connection:
            return store.history(connection, canvas).revision

    def painting(self, segmenter: Segmenter, canvas: Canvas) -> Painting:
        specimen = self.specimen(segmenter, canvas)
        with self._strokes.read() as connection:
            key = ("painting", specimen.key, store.history(connection, canvas))
            return self.cache.get(
                key, lambda: specimen.paint(store.read_strokes(connection, canvas))
            )

    def trained(self, segmenter: Segmenter) -> Trained:
        """On every stroke that has been acknowledged."""
        recipe = recipe_of(segmenter)
        with self._strokes.read() as connection:
            histories = store.histories(connection, segmenter.id)
        with self._runtime.catalog.read() as connection:
            painted = [each for each in all_canvases(connection, segmenter) if each.id in histories]

        def train() -> Trained:
            options = read_options(
                pb.LearningOptions.FromString(segmenter.learning), LearningOptions
            )
            legend = legend_of(segmenter)
            paintings = {canvas: self.painting(segmenter, canvas) for canvas in painted}
            blocks = sum(len(painting.blocks) for painting in paintings.values())
            lessons = [
                lesson
                for canvas, painting in paintings.items()
                for lesson in lessons_of(self.specimen(segmenter, canvas), painting, blocks)
            ]
            with self._strokes.read() as connection:
                background = store.newest_background(connection, painted)
            if segmenter.blob is not None:
                imported = self._imported(blob_key(segmenter.owner, BlobKind.MODEL, segmenter.blob))
                if not lessons and options == imported.options:
                    return Trained(replace(imported, legend=legend), [imported.learnt])
                lessons.append(imported.learnt)
                background = background or imported.background
            lessons = bounded(lessons, recipe, options)
            forests = learn(lessons, recipe, options)
            if background not in forests[0].classes:
                background = 0
            model = Model(recipe, options, forests, joined(lessons, recipe), background, legend)
            return Trained(model, lessons)

        revisions = tuple((canvas.id, histories[canvas.id]) for canvas in painted)
        return self.cache.get(("trained", segmenter, revisions), train)

    def prediction(self, segmenter: Segmenter, canvas: Canvas) -> Prediction:
        # Taken first, so that the model knows every class that is painted here.
        painting = self.painting(segmenter, canvas)
        return Prediction(self.trained(segmenter).model, self.specimen(segmenter, canvas), painting)

    def forget_deleted(self) -> None:
        """Drop the strokes of canvases that are gone."""
        # Strokes first: any canvas that has some by then is in the catalog, unless it was deleted.
        with self._strokes.read() as connection:
            painted = store.painted_canvases(connection)
        with self._runtime.catalog.read() as connection:
            painted -= set(connection.scalars(sa.select(schema.canvases.c.id)))
        for canvas_id in painted:
            with self._strokes.write() as connection:
                store.forget_canvas(connection, canvas_id)

    def _imported(self, key: str) -> Model:
        return self.cache.get(("model", key), lambda: Model.read(self._runtime.blobs.path(key)))
