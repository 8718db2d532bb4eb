"""From a prediction to result files. Images go through the disk, so they may be of any size."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pathwood import exports, wire
from pathwood.errors import InvalidArgument, quote
from pathwood.v1 import segmentation_pb2 as pb
from pathwood_runtime.imaging import writing
from pathwood_runtime.imaging.disk_array import DiskArray
from pathwood_runtime.imaging.formats.pictures import check_fits_png
from pathwood_runtime.imaging.geometry import Geometry
from pathwood_runtime.settings import Settings
from pathwood_services.segmentation.model import Model
from pathwood_services.segmentation.objects import coco, overlay
from pathwood_services.segmentation.objects.finding import find_objects
from pathwood_services.segmentation.objects.masks import Objects
from pathwood_services.segmentation.objects.measuring import measure
from pathwood_services.segmentation.prediction import CERTAIN, Piece, Prediction

Output: TypeAlias = pb.Output.ValueType

_NAMES = wire.enum_names(pb.Output.DESCRIPTOR)
_OF_OBJECTS = {pb.OUTPUT_INSTANCES, pb.OUTPUT_OBJECTS, pb.OUTPUT_COCO}
_NOT_FOR_PNG = {pb.OUTPUT_PROBABILITIES, pb.OUTPUT_UNCERTAINTY, pb.OUTPUT_INSTANCES}
_IN_COLOUR = {pb.OUTPUT_OVERLAY, pb.OUTPUT_CUTOUT}
_SUFFIXES = {pb.OUTPUT_OBJECTS: exports.SUFFIXES, pb.OUTPUT_COCO: (".json",)}


class ResultFile(NamedTuple):
    output: Output
    suffix: str
    path: Path


def wanted_files(options: pb.ResultOptions) -> dict[Output, str]:
    """Check the options, and give each output's suffix, which may be empty."""
    check_size(options.min_size, "min_size")
    check_size(options.split, "split")
    wanted = {each.output or pb.OUTPUT_LABELS: each.suffix.lower() for each in options.files}
    if len(wanted) < len(options.files) or not wanted.keys() <= _NAMES.keys():
        raise InvalidArgument(f"ask once for each of the outputs {', '.join(_NAMES.values())}")
    for output, suffix in wanted.items():
        choices = _SUFFIXES.get(output, writing.SUFFIXES)
        allowed = [each for each in choices if each != ".png" or output not in _NOT_FOR_PNG]
        if suffix and suffix not in allowed:
            raise InvalidArgument(
                f"cannot write {_NAMES[output]} as {quote(suffix)}; use {', '.join(allowed)}"
            )
    return wanted or {pb.OUTPUT_LABELS: ""}


def object_classes(options: pb.ResultOptions, model: Model) -> list[int]:
    known: list[int] = model.classes.tolist()
    if unknown := set(options.classes) - set(known):
        raise InvalidArgument(f"the segmenter has no class {min(unknown)}; it knows {known}")
    return sorted(set(options.classes) or set(known) - {model.background or known[0]})


def check_size(size: float, name: str) -> None:
    if not 0 <= size < math.inf:
        raise InvalidArgument(f"{name} is {size:g}; give a size of 0 or more")


def check_whole_frames(geometry: Geometry, settings: Settings) -> None:
    """For work on objects, which takes a time point's whole mask into memory."""
    settings.enforce(
        "max_object_pixels", math.prod(geometry.shape[1:4]), "pixels to find objects in"
    )


class Results:
    """Making this checks the options against the image, before any work."""

    def __init__(
        self, prediction: Prediction, options: pb.ResultOptions, folder: Path, settings: Settings
    ) -> None:
        self._wanted, self._options, self._folder = wanted_files(options), options, folder
        self._prediction = replace(prediction, with_shares=pb.OUTPUT_PROBABILITIES in self._wanted)
        self._specimen, self._geometry = prediction.specimen, prediction.specimen.geometry
        self._classes = object_classes(options, prediction.model)
        self._legend = prediction.model.legend
        if options.min_size or self._wanted.keys() & _OF_OBJECTS:
            check_whole_frames(self._geometry, settings)
        if ".png" in self._wanted.values():
            check_fits_png((*self._geometry.shape[:-1], 1))
        self._images: dict[Output, DiskArray] = {}

    def write(self, name: str, check: Callable[[], None]) -> list[ResultFile]:
        """`name` stands for the image in a COCO file. `check` may raise to stop the work."""
        min_size = self._options.min_size
        for piece in self._prediction.cleaned(min_size) if min_size else self._prediction.pieces():
            check()
            for output in self._wanted.keys() - _OF_OBJECTS | {pb.OUTPUT_LABELS}:
                values = self._render(output, piece)
                self._image(output, values.shape[-1], values.dtype)[
                    piece.frame, *piece.window.slices
                ] = values
        files = {output: self._file(output) for output in self._wanted}
        if self._wanted.keys() & _OF_OBJECTS:
            self._write_objects(name, files, check)
        for output in self._wanted.keys() & self._images.keys():
            check()
            geometry = replace(self._geometry, colour=output in _IN_COLOUR)
            writing.write_image(files[output].path, self._images[output], geometry)
        return list(files.values())

    def _render(self, output: Output, piece: Piece) -> NDArray[Any]:
        """As (Z, Y, X, C)."""
        specimen = self._specimen
        if output == pb.OUTPUT_LABELS:
            return piece.labels[..., None]
        if output == pb.OUTPUT_UNCERTAINTY:
            return (CERTAIN - piece.margins[..., None]) / np.float32(CERTAIN)
        if output == pb.OUTPUT_PROBABILITIES:
            return np.moveaxis(wire.unpack_shares(piece.shares, 0), 0, -1)
        pixels = specimen.raster.pixels
        # Stretching makes a dim image visible, but a cut-out must keep a grey photo's tones.
        keeps_grey = output == pb.OUTPUT_CUTOUT and specimen.recipe.channels == 1
        if specimen.is_photo or (keeps_grey and pixels.dtype == np.uint8):
            picture = pixels[piece.frame, *piece.window.slices]
        else:
            channels = range(specimen.recipe.channels)
            levels = [specimen.normalised(piece.frame, each, piece.window) for each in channels]
            picture = overlay.to_display(np.stack(levels, axis=-1), self._geometry.colour)
        if output == pb.OUTPUT_CUTOUT:
            return overlay.cut_out(picture, piece.labels, self._classes)
        return overlay.overlay(picture, piece.labels, self._classes, self._legend.palette)

    def _write_objects(
        self, name: str, files: Mapping[Output, ResultFile], check: Callable[[], None]
    ) -> None:
        tables, dataset = [], coco.Dataset(self._classes, self._legend.names)
        for frame in range(self._specimen.frames):
            check()
            mask = self._images[pb.OUTPUT_LABELS][frame, ..., 0]
            found = find_objects(mask, self._classes, self._prediction.spacing, self._options.split)
            if pb.OUTPUT_INSTANCES in files:
                self._image(pb.OUTPUT_INSTANCES, 1, np.uint32)[frame, ..., 0] = found.numbers
            if pb.OUTPUT_OBJECTS in files:
                tables.append(self._table(frame, found))
            for z, plane in enumerate(found.numbers if pb.OUTPUT_COCO in files else ()):
                place = {"T": frame, "Z": z}
                at = {axis.lower(): place[axis] for axis in "TZ" if axis in self._geometry.axes}
                dataset.add(plane, found.classes, file_name=name, **at)
        if table := files.get(pb.OUTPUT_OBJECTS):
            types = {"f": float, "U": str}
            columns = {
                name: types.get(values.dtype.kind, int) for name, values in tables[0].items()
            }
            exports.write_table(table.path, columns, _rows(tables))
        if annotations := files.get(pb.OUTPUT_COCO):
            annotations.path.write_text(json.dumps(dataset.as_json()))

    def _table(self, frame: int, found: Objects) -> dict[str, NDArray[Any]]:
        pixels, count = self._specimen.raster.pixels, len(found.classes)
        columns = measure(found, lambda window: pixels[frame, *window], self._prediction.spacing)
        time = {"t": np.full(count, frame)} if "T" in self._geometry.axes else {}
        unit = self._geometry.unit if self._geometry.spacing else "pixel"
        columns["unit"] = np.full(count, unit)
        if names := self._legend.names:
            columns["class_name"] = np.array([names.get(each, "") for each in found.classes], str)
        return time | columns

    def _image(self, output: Output, channels: int, dtype: DTypeLike) -> DiskArray:
        if output not in self._images:
            shape = (*self._geometry.shape[:-1], channels)
            self._images[output] = DiskArray.create(self._folder / f"{output}.array", shape, dtype)
        return self._images[output]

    def _file(self, output: Output) -> ResultFile:
        usual = writing.default_suffix(self._geometry)
        if output in (_NOT_FOR_PNG if usual == ".png" else _IN_COLOUR):
            usual = ".tif"
        suffix = self._wanted[output] or _SUFFIXES.get(output, (usual,))[0]
        return ResultFile(output, suffix, self._folder / f"{_NAMES[output]}{suffix}")


def _rows(tables: Sequence[Mapping[str, NDArray[Any]]]) -> Iterator[dict[str, Any]]:
    for table in tables:
        for row in zip(*(values.tolist() for values in table.values()), strict=True):
            cells = (None if isinstance(cell, float) and math.isnan(cell) else cell for cell in row)
            yield dict(zip(table, cells, strict=True))
