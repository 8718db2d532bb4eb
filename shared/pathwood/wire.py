"""Arrays, times, JSON values and enums to and from their protobuf forms."""

import datetime
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from google.protobuf import struct_pb2, timestamp_pb2
from google.protobuf.message import Message
from numpy.typing import NDArray

from pathwood.errors import InvalidArgument, LimitExceeded, quote
from pathwood.v1 import types_pb2

MESSAGE_BYTES = 3 << 20
"""What one message should carry at most, to stay under gRPC's default limit of 4 MiB."""

IDS_AT_ONCE = 2500
"""That many of the longest ids fit one message."""

T = TypeVar("T")

_EXACT_INTEGERS = 2**53
# Protobuf parses 100 levels of messages. An object takes three of them, and a list two.
_STRUCT_LEVELS = 90


def slices(values: Sequence[T], size: int = IDS_AT_ONCE) -> Iterator[Sequence[T]]:
    """Cut a sequence, by default into pieces that fit one message or one statement's IN list."""
    return (values[start : start + size] for start in range(0, len(values), size))


def fill_matrix(matrix: types_pb2.Matrix, rows: NDArray[np.floating]) -> None:
    """Write into a message's own field, since assigning a whole Matrix would copy it again."""
    matrix.rows, matrix.columns = rows.shape
    matrix.data = rows.astype("<f4", copy=False).tobytes()


def unpack_matrix(matrix: types_pb2.Matrix) -> NDArray[np.float32]:
    """A read-only array over the message's bytes."""
    data = matrix.data
    if len(data) != 4 * matrix.rows * matrix.columns:
        raise InvalidArgument(
            f"a {matrix.rows} × {matrix.columns} matrix needs "
            f"{4 * matrix.rows * matrix.columns} bytes of 32-bit floats, but has {len(data)}"
        )
    return np.frombuffer(data, "<f4").reshape(matrix.rows, matrix.columns)


def pack_vector(values: NDArray[np.floating]) -> types_pb2.Vector:
    return types_pb2.Vector(values=values.tolist())


def unpack_vector(vector: types_pb2.Vector) -> NDArray[np.float32]:
    return np.array(vector.values, np.float32)


def pack_mask(inside: NDArray[np.bool_]) -> types_pb2.Mask:
    height, width = inside.shape
    changes = np.flatnonzero(np.diff(inside.ravel("F"), prepend=False))
    runs = np.diff(changes, prepend=0, append=inside.size)
    return types_pb2.Mask(width=width, height=height, runs=runs.tolist())


def unpack_mask(mask: types_pb2.Mask) -> NDArray[np.bool_]:
    """(height, width). It takes a byte for each pixel, so check the size first."""
    runs = np.array(mask.runs, np.int64)
    if (covered := int(runs.sum())) != mask.width * mask.height:
        raise InvalidArgument(
            f"the mask's runs add up to {covered}, but it has {mask.width} × {mask.height} pixels; "
            "count every pixel once"
        )
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(mask.width, mask.height).T


def pack_time(seconds: float | None) -> timestamp_pb2.Timestamp | None:
    """Seconds since 1970, to the millisecond. None leaves a message's field unset."""
    if seconds is None:
        return None
    time = timestamp_pb2.Timestamp()
    time.FromMilliseconds(round(seconds * 1000))
    return time


def pack_struct(fields: Mapping[str, Any], subject: str) -> struct_pb2.Struct:
    """Pack metadata or a filter, refusing what would not come back the same.

    NumPy values become plain ones, and dates ISO 8601 text. `subject` starts any error message.
    """
    if not isinstance(fields, Mapping):
        raise InvalidArgument(f"{subject} must be a dict, not {type(fields).__name__}")
    struct = struct_pb2.Struct()
    try:
        _fill_struct(struct, fields, subject, levels=3)
    except UnicodeEncodeError:
        raise InvalidArgument(f"{subject} holds text that is not valid Unicode") from None
    return struct


def pack_value(value: Any) -> struct_pb2.Value:
    packed = struct_pb2.Value()
    _fill_value(packed, value, "a value", levels=0)
    return packed


def _fill_struct(
    struct: struct_pb2.Struct, fields: Mapping[str, Any], subject: str, levels: int
) -> None:
    struct.SetInParent()
    for name, value in fields.items():
        if not isinstance(name, str):
            raise InvalidArgument(f"{subject} has the key {name!r}; keys must be text")
        _fill_value(struct.fields[name], value, subject, levels)


def _fill_value(target: struct_pb2.Value, value: Any, subject: str, levels: int) -> None:
    if levels > _STRUCT_LEVELS:
        raise LimitExceeded(f"{subject} is nested too deeply; flatten it")
    match value:
        case str():
            target.string_value = value
        case bool():
            target.bool_value = value
        case int() | float():
            target.number_value = _exact_number(value, subject)
        case None:
            target.null_value = struct_pb2.NULL_VALUE
        case Mapping():
            _fill_struct(target.struct_value, value, subject, levels + 3)
        case list() | tuple() | set() | frozenset():
            target.list_value.SetInParent()
            for element in value:
                _fill_value(target.list_value.values.add(), element, subject, levels + 2)
        case np.generic() | np.ndarray():
            _fill_value(target, value.tolist(), subject, levels)
        case datetime.date():
            target.string_value = value.isoformat()
        case _:
            raise InvalidArgument(
                f"{subject} holds a {type(value).__name__}; "
                "use text, numbers, booleans, None, lists and dicts"
            )


def _exact_number(number: float, subject: str) -> float:
    if isinstance(number, int) and abs(number) > _EXACT_INTEGERS:
        raise InvalidArgument(
            f"{subject} holds {quote(number)}, which is too large to keep exactly; store it as text"
        )
    if not math.isfinite(number):
        raise InvalidArgument(f"{subject} holds {number}; use None for a missing number")
    return number


def unpack_struct(struct: struct_pb2.Struct) -> dict[str, Any]:
    """Whole numbers come back as ints, and keys in order."""
    return {name: unpack_value(struct.fields[name]) for name in sorted(struct.fields)}


def unpack_value(value: struct_pb2.Value) -> Any:
    match value.WhichOneof("kind"):
        case "string_value":
            return value.string_value
        case "number_value":
            number = value.number_value
            return int(number) if number.is_integer() and abs(number) <= _EXACT_INTEGERS else number
        case "bool_value":
            return value.bool_value
        case "struct_value":
            return unpack_struct(value.struct_value)
        case "list_value":
            return [unpack_value(element) for element in value.list_value.values]
        case _:
            return None


def enum_names(enum: Any) -> dict[int, str]:
    """From an enum's descriptor, each plain name: PLAN_CHEAPEST_ROOT is "cheapest_root"."""
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {value.number: value.name.removeprefix(prefix).lower() for value in enum.values[1:]}


def enum_number(enum: Any, name: str, subject: str) -> Any:
    numbers = {plain: number for number, plain in enum_names(enum).items()}
    if name not in numbers:
        raise InvalidArgument(f"{subject} cannot be {quote(name)}; choose {', '.join(numbers)}")
    return numbers[name]


def unpack_shares(shares: NDArray[np.uint8], axis: int) -> NDArray[np.float32]:
    """Shares in 255ths as probabilities that add up to 1 along `axis`, unless all are 0."""
    totals = shares.sum(axis, np.float32, keepdims=True)
    return np.asarray(shares / totals.clip(1), np.float32)


def plain_fields(message: Message) -> dict[str, Any]:
    """A message of options as a dict, with enums by their plain names."""
    plain = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.enum_type is not None:
            value = enum_names(field.enum_type).get(value)
        plain[field.name] = list(value) if field.is_repeated else value
    return plain
