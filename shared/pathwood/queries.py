"""Queries, marks and methods, from keyword arguments to messages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict, TypeVar

import numpy as np
from google.protobuf.message import Message
from numpy.typing import ArrayLike

from pathwood import rules, wire
from pathwood.connection import Connection
from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import (
    ID_TYPES,
    Id,
    Ids,
    ImageLike,
    as_count,
    as_floats,
    as_id,
    as_list,
    as_number,
    as_valid_id,
    image_bytes,
)
from pathwood.masks import MaskLike, read_region
from pathwood.v1 import index_pb2, ranking_pb2, types_pb2

Options = TypeVar("Options", bound=Message)

NEAR_COPY = 0.98
"""The cosine from which `collapse=True` takes two images for copies."""


@dataclass(frozen=True)
class Example:
    """One of an item, a vector, an image or words. A box or a mask picks a part of a picture."""

    item: Id | None = None
    vector: ArrayLike | None = None
    image: "ImageLike | None" = None
    text: str | None = None
    box: Sequence[float] | None = None
    """Left, top, right and bottom, in pixels of the upright image."""
    mask: "MaskLike | None" = None
    """Height × width, like the upright image. The part is where it is not zero."""
    mask_class: int | None = None
    """The value that marks the part, in a mask with several."""


class ExampleArguments(TypedDict, total=False):
    """What is being looked for. Any mix may be given, and all count alike."""

    item: Ids | None
    vector: ArrayLike | None
    """One vector, or a row for each of several."""
    image: "ImageLike | list[ImageLike] | None"
    text: str | None
    box: Sequence[float] | None
    """A part of the one item or image."""
    mask: "MaskLike | None"
    """The same, of any shape: a boolean or label array, an image or its file, or COCO RLE."""
    mask_class: int | None
    examples: Iterable[Example] | None


_EXAMPLE_NAMES = ExampleArguments.__optional_keys__


class QueryArguments(ExampleArguments, total=False):
    filter: Mapping[str, Any] | None
    collapse: bool | float
    """Show one of each set of near-copies. A number sets the cosine that makes a copy."""


class MarkArguments(TypedDict, total=False):
    relevant: Ids | Iterable[ArrayLike]
    """Ids, hits or vectors."""
    irrelevant: Ids | Iterable[ArrayLike]
    relevant_tags: Iterable[str]
    irrelevant_tags: Iterable[str]
    grades: Mapping[str, float]
    """Items with a grade from -1 to 1. A grade of 0 takes back an earlier mark."""


def check_arguments(arguments: Mapping[str, object], known: Any) -> None:
    for name in arguments:
        if name not in known.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")


class QueryWriter:
    """Writes the messages for one collection, uploading images that would not fit in them."""

    def __init__(self, connection: Connection, collection: index_pb2.Collection) -> None:
        self._connection = connection
        self._collection = collection

    def query(self, arguments: QueryArguments) -> types_pb2.Query:
        query = types_pb2.Query(
            collection=self._collection.name,
            examples=self.examples(arguments),
            filter=pack_filter(arguments.get("filter")),
        )
        if (collapse := arguments.get("collapse")) not in (None, False):
            query.collapse_at = NEAR_COPY if collapse is True else as_number(collapse, "collapse")
        return query

    def examples(self, arguments: ExampleArguments) -> list[types_pb2.Example]:
        if _EXAMPLE_NAMES.isdisjoint(arguments):
            return []
        part: dict[str, Any] = {name: arguments.get(name) for name in ("box", "mask", "mask_class")}
        pictured = [Example(item=item, **part) for item in as_list(arguments.get("item"))]
        if (images := arguments.get("image")) is not None:
            several = images if isinstance(images, list | tuple) else [images]
            pictured += [Example(image=image, **part) for image in several]
        for name, value in part.items():
            if value is not None and len(pictured) != 1:
                raise InvalidArgument(
                    f"{name}= needs exactly one item or image; for more, use examples="
                )
        others = [Example(text=text) for text in as_list(arguments.get("text"))]
        if (vector := arguments.get("vector")) is not None:
            rows = as_floats(vector, "the example")
            others += [Example(vector=row) for row in (rows if rows.ndim == 2 else [rows])]
        every = [*pictured, *others, *(arguments.get("examples") or ())]
        return [self._example(each, wire.MESSAGE_BYTES // len(every)) for each in every]

    def marks(self, arguments: MarkArguments) -> list[ranking_pb2.Mark]:
        marks = []
        for targets, tags, grade in (
            (arguments.get("relevant"), arguments.get("relevant_tags"), 1),
            (arguments.get("irrelevant"), arguments.get("irrelevant_tags"), -1),
        ):
            marks += [self._mark(target, grade) for target in as_list(targets)]
            marks += [
                ranking_pb2.Mark(tag=rules.clean_tag(tag, "a mark"), grade=grade)
                for tag in as_list(tags)
            ]
        graded = (arguments.get("grades") or {}).items()
        return marks + [
            self._mark(item, as_number(grade, f"the grade of {quote(item)}"))
            for item, grade in graded
        ]

    def image(self, image: ImageLike, room: int) -> types_pb2.Image:
        data = self._connection.waiting.aside(partial(image_bytes, image, self._collection.limits))
        if len(data) <= room:
            return types_pb2.Image(data=data)
        upload = self._connection.upload(self._collection.name, data)
        return types_pb2.Image(upload=types_pb2.UploadRange(upload=upload, size=len(data)))

    def _example(self, example: Example, room: int) -> types_pb2.Example:
        if not isinstance(example, Example):
            raise InvalidArgument("examples= takes pathwood.Example objects; for ids, use item=")
        given = (example.item, example.vector, example.image, example.text)
        if sum(each is not None for each in given) != 1:
            raise InvalidArgument("an Example takes exactly one of item, vector, image and text")
        if example.item is not None:
            message = types_pb2.Example(item=as_valid_id(example.item))
        elif example.vector is not None:
            message = types_pb2.Example(vector=self._vector(example.vector, "the example"))
        elif example.image is not None:
            message = types_pb2.Example(image=self.image(example.image, room))
        else:
            message = types_pb2.Example(text=str(example.text))
        if example.box is not None:
            if len(example.box) != 4:
                raise InvalidArgument("a box is four numbers: left, top, right and bottom")
            box = message.box
            box.left, box.top, box.right, box.bottom = (
                as_number(side, "a side of the box") for side in example.box
            )
        if example.mask is not None:
            pack = partial(_pack_region, example.mask, example.mask_class)
            message.mask.CopyFrom(self._connection.waiting.aside(pack))
        elif example.mask_class is not None:
            raise InvalidArgument("mask_class picks a class of a mask; give the mask too")
        return message

    def _mark(self, target: Any, grade: float) -> ranking_pb2.Mark:
        if isinstance(target, ID_TYPES) or np.isscalar(target):
            return ranking_pb2.Mark(item=as_valid_id(target), grade=grade)
        return ranking_pb2.Mark(vector=self._vector(target, "a marked vector"), grade=grade)

    def _vector(self, values: ArrayLike, subject: str) -> types_pb2.Vector:
        vector = as_floats(values, subject)
        if vector.shape != (self._collection.dimensions,):
            # The name may have come to stand for another collection.
            latest = self._connection.describe(self._collection.name)
            self._collection.dimensions = latest.dimensions
        rules.check_vector(vector, subject, self._collection.name, self._collection.dimensions)
        return wire.pack_vector(vector)


def _pack_region(mask: "MaskLike", mask_class: int | None) -> types_pb2.Mask:
    return wire.pack_mask(read_region(mask, mask_class))


def pack_filter(conditions: Mapping[str, Any] | None) -> Any:
    return None if conditions is None else wire.pack_struct(conditions, "the filter")


def pack_method(name: str, options: Mapping[str, Any] | None) -> ranking_pb2.Method:
    method = ranking_pb2.Method()
    if name not in (methods := method.DESCRIPTOR.fields_by_name):
        raise InvalidArgument(f"there is no method {quote(name)}; choose {', '.join(methods)}")
    getattr(method, name).SetInParent()
    set_options(getattr(method, name), options or {})
    return method


def set_options(message: Options, options: Mapping[str, Any]) -> Options:
    """Set fields by name, and enums by their plain names."""
    fields = message.DESCRIPTOR.fields_by_name
    for name, value in options.items():
        if name not in fields:
            choices = f"choose from {', '.join(fields)}" if fields else "this method has none"
            raise InvalidArgument(f"there is no option {quote(name)}; {choices}")
        if (enum := fields[name].enum_type) is not None:
            value = wire.enum_number(enum, value, name)
        try:
            if fields[name].is_repeated:
                getattr(message, name)[:] = value
            else:
                setattr(message, name, value)
        except (TypeError, ValueError):
            raise InvalidArgument(f"the option {name} cannot be {quote(value)}") from None
    return message


def pack_shape(
    page_size: int, to_judge: int | None, tags_to_judge: int | None
) -> ranking_pb2.PageShape:
    shape = ranking_pb2.PageShape(results=as_count(page_size, "page_size"))
    if to_judge is not None:
        shape.items_to_judge = as_count(to_judge, "to_judge", 0)
    if tags_to_judge is not None:
        shape.tags_to_judge = as_count(tags_to_judge, "tags_to_judge", 0)
    return shape


def pack_labels(labels: Mapping[str, str] | None, tags: Iterable[str] | None) -> types_pb2.Labels:
    if not isinstance(labels, Mapping | None):
        raise InvalidArgument(
            "labels must be a dict of id and class; for tags as classes, use tags="
        )
    items = {
        as_id(item): rules.clean_tag(label, f"item {quote(item)}")
        for item, label in (labels or {}).items()
    }
    return types_pb2.Labels(
        items=items, tags=[rules.clean_tag(tag, "a class") for tag in as_list(tags)]
    )
