"""Creating and changing segmenters and canvases in the catalog."""

import hashlib
import json
import uuid
from dataclasses import dataclass

import sqlalchemy as sa

from pathwood import rules
from pathwood.errors import AlreadyExists, Conflict, InvalidArgument, quote
from pathwood.v1 import segmentation_pb2 as pb
from pathwood_runtime.blobs import BlobKind, blob_key
from pathwood_runtime.catalog import schema, segmenters
from pathwood_runtime.catalog.collections import check_name
from pathwood_runtime.catalog.segmenters import Canvas, Segmenter
from pathwood_runtime.imaging.reading import Raster
from pathwood_runtime.options import read_options
from pathwood_runtime.runtime import Runtime
from pathwood_services.segmentation.cache import Cache
from pathwood_services.segmentation.files import UNOWNED, request_files
from pathwood_services.segmentation.filters.intensity import Normalisation
from pathwood_services.segmentation.legend import Style
from pathwood_services.segmentation.lessons import LearningOptions
from pathwood_services.segmentation.messages import pack_options
from pathwood_services.segmentation.model import Model, make_specimen
from pathwood_services.segmentation.recipe import FeatureOptions, Mode, Recipe
from pathwood_services.segmentation.workshop import legend_of, recipe_of


class NewSegmenter:
    """Making this checks the request."""

    def __init__(self, runtime: Runtime, request: pb.CreateSegmenterRequest) -> None:
        check_name(request.segmenter, "segmenter")
        self._runtime, self._request, self._recipe = runtime, request, None
        features = read_options(request.features, FeatureOptions)
        learning = read_options(request.learning, LearningOptions)
        if request.HasField("model"):
            if request.HasField("features") or request.HasField("learning"):
                raise InvalidArgument("a model brings its own options; give one or the other")
            with request_files(runtime, UNOWNED) as files:
                model = Model.read(files.locate(request.model)[1])
            self._model, self._legend = model.to_bytes(), model.legend.to_json()
            self._recipe, features, learning = model.recipe, model.recipe.options, model.options
        self._features = pack_options(pb.FeatureOptions(), features)
        self._learning = _pack_learning(learning, features)

    def commit(self, connection: sa.Connection) -> Segmenter:
        name = self._request.segmenter
        segmenter = segmenters.create_segmenter(connection, name, self._features, self._learning)
        if self._recipe is None:
            return segmenter
        # A blob's key needs the segmenter's id, which only this transaction has.
        blob = uuid.uuid4().hex
        self._runtime.blobs.put({blob_key(segmenter.owner, BlobKind.MODEL, blob): self._model})
        recipe = json.dumps(self._recipe.to_json())
        return segmenters.update_segmenter(
            connection, segmenter, recipe=recipe, blob=blob, legend=self._legend
        )


def change_segmenter(connection: sa.Connection, request: pb.UpdateSegmenterRequest) -> Segmenter:
    segmenter = segmenters.find_segmenter(connection, request.segmenter)
    merged = pb.LearningOptions.FromString(segmenter.learning)
    merged.MergeFrom(request.learning)
    learning = _pack_learning(read_options(merged, LearningOptions), _features_of(segmenter))
    styles = (Style(each.label, each.name, each.colour) for each in request.classes)
    legend = legend_of(segmenter).changed(styles).to_json()
    return segmenters.update_segmenter(connection, segmenter, learning=learning, legend=legend)


@dataclass
class NewCanvas:
    """Making this checks the image against the segmenter, and stores its pixels."""

    runtime: Runtime
    segmenter: Segmenter
    name: str
    raster: Raster

    def __post_init__(self) -> None:
        self.name = self.name or uuid.uuid4().hex
        rules.check_id(self.name)
        self._recipe = self._fitting_recipe(self.segmenter)
        self._geometry, self._blob = self.raster.geometry.to_json(), uuid.uuid4().hex
        with self.raster.pixels.path.open("rb") as pixels:
            digest = hashlib.file_digest(pixels, lambda: hashlib.sha256(self._geometry.encode()))
        self._checksum = digest.hexdigest()
        key = blob_key(self.segmenter.owner, BlobKind.CANVAS, self._blob)
        self.runtime.blobs.put({key: self.raster.pixels.path})

    def commit(self, connection: sa.Connection) -> Canvas:
        segmenter = segmenters.find_segmenter(connection, self.segmenter.name)
        if segmenter.id != self.segmenter.id:
            raise Conflict(f"segmenter {quote(segmenter.name)} was replaced meanwhile; try again")
        if known := segmenters.canvas_named(connection, segmenter, self.name):
            if known.checksum != self._checksum:
                raise AlreadyExists(
                    f"canvas {quote(self.name)} holds a different image; choose another name, "
                    "or delete that canvas"
                )
            return known
        # Another call may have changed the recipe since the check.
        same = segmenter.recipe == self.segmenter.recipe
        recipe = self._recipe if same else self._fitting_recipe(segmenter)
        if segmenter.recipe is None or recipe != recipe_of(segmenter):
            segmenters.update_segmenter(connection, segmenter, recipe=json.dumps(recipe.to_json()))
        new = schema.canvases.insert().values(
            segmenter_id=segmenter.id,
            name=self.name,
            checksum=self._checksum,
            geometry=self._geometry,
            blob=self._blob,
        )
        return Canvas._make(connection.execute(new.returning(schema.canvases)).one())

    def _fitting_recipe(self, segmenter: Segmenter) -> Recipe:
        if segmenter.recipe is None:
            recipe = Recipe.settle(_features_of(segmenter), self.raster)
        else:
            recipe = recipe_of(segmenter)
        specimen = make_specimen(self.raster, recipe, Cache(0))
        # Only intensities that are not normalised can fail to fit.
        for frame in range(specimen.frames if recipe.normalisation is Normalisation.NONE else 0):
            specimen.stretches(frame)
        # An imported model's samples cannot be normalised anew.
        return recipe.revised_by(self.raster) if segmenter.recipe and not segmenter.blob else recipe


def delete_segmenter(connection: sa.Connection, request: pb.DeleteSegmenterRequest) -> None:
    segmenter = segmenters.find_segmenter(connection, request.segmenter)
    connection.execute(schema.segmenters.delete().where(schema.segmenters.c.id == segmenter.id))


def delete_canvas(connection: sa.Connection, request: pb.DeleteCanvasRequest) -> None:
    """With its last image gone, a segmenter takes any kind of image again."""
    segmenter = segmenters.find_segmenter(connection, request.segmenter)
    canvas = segmenters.find_canvas(connection, segmenter, request.canvas)
    connection.execute(schema.canvases.delete().where(schema.canvases.c.id == canvas.id))
    if segmenter.blob is None and not segmenters.all_canvases(connection, segmenter):
        segmenters.update_segmenter(connection, segmenter, recipe=None)


def _features_of(segmenter: Segmenter) -> FeatureOptions:
    return read_options(pb.FeatureOptions.FromString(segmenter.features), FeatureOptions)


def _pack_learning(learning: LearningOptions, features: FeatureOptions) -> bytes:
    if learning.auto_context and features.mode is Mode.OBJECT:
        raise InvalidArgument("auto_context is for texture mode; leave it out")
    return pack_options(pb.LearningOptions(), learning)
