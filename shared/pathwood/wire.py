"""Arrays, times, JSON values and enums to and from their protobuf forms."""

import datetime
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from google.protobuf import struct_pb2, timestamp_pb2, wrappers_pb2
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


def fitting(
    values: Iterable[T], size_of: Callable[[T], int], most: int = IDS_AT_ONCE
) -> Iterator[list[T]]:
    """Runs of at most `most` values whose sizes, in bytes, fit one message."""
    run: list[T] = []
    total = 0
    for value in values:
        size = size_of(value)
        if run and (total + size > MESSAGE_BYTES or len(run) == most):
            yield run
            run, total = [], 0
        run.append(value)
        total += size
    if run:
        yield run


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
    # Packed floats and bytes are the same on the wire, and this makes no Python float.
    packed = wrappers_pb2.BytesValue(value=values.astype("<f4", copy=False).tobytes())
    return types_pb2.Vector.FromString(packed.SerializeToString())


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
    """Pack metadata or a filter, under the rules of `plain_object`."""
    struct = struct_pb2.Struct()
    try:
        struct.update(plain_object(fields, subject))
    except UnicodeEncodeError:
        raise InvalidArgument(f"{subject} holds text that is not valid Unicode") from None
    return struct


def pack_value(value: str | float | bool) -> struct_pb2.Value:
    return pack_struct({"": value}, "a value").fields[""]


def plain_object(fields: object, subject: str, levels: int = 3) -> dict[str, Any]:
    """Metadata or a filter as it would come back from a Struct, refusing what would be changed.

    NumPy values become plain ones, and dates ISO 8601 text. `subject` starts any error message.
    """
    if type(fields) is not dict and not isinstance(fields, Mapping):
        raise InvalidArgument(f"{subject} must be a dict, not {type(fields).__name__}")
    plain = {}
    for name, value in fields.items():
        if not isinstance(name, str):
            raise InvalidArgument(f"{subject} has the key {name!r}; keys must be text")
        plain[name] = _plain_value(value, subject, levels)
    return plain


def _plain_value(value: Any, subject: str, levels: int) -> Any:
    if levels > _STRUCT_LEVELS:
        raise LimitExceeded(f"{subject} is nested too deeply; flatten it")
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, int):
        if abs(value) <= _EXACT_INTEGERS:
            return value
        raise InvalidArgument(
            f"{subject} holds {quote(value)}, which is too large to keep exactly; store it as text"
        )
    if isinstance(value, float):
        if math.isfinite(value):
            return whole_if_exact(value)
        raise InvalidArgument(f"{subject} holds {value}; use None for a missing number")
    return _plain_compound(value, subject, levels)


def _plain_compound(value: Any, subject: str, levels: int) -> Any:
    match value:
        case list() | tuple() | set() | frozenset():
            return [_plain_value(element, subject, levels + 2) for element in value]
        case Mapping():
            return plain_object(value, subject, levels + 3)
        case np.generic() | np.ndarray():
            return _plain_value(value.tolist(), subject, levels)
        case datetime.date():
            return value.isoformat()
    raise InvalidArgument(
        f"{subject} holds a {type(value).__name__}; "
        "use text, numbers, booleans, None, lists and dicts"
    )


def whole_if_exact(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) <= _EXACT_INTEGERS else number


def unpack_struct(struct: struct_pb2.Struct) -> dict[str, Any]:
    """Whole numbers come back as ints, and keys in order."""
    return {name: unpack_value(struct.fields[name]) for name in sorted(struct.fields)}


def unpack_value(value: struct_pb2.Value) -> Any:
    match value.WhichOneof("kind"):
        case "string_value":
            return value.string_value
        case "number_value":
            return whole_if_exact(value.number_value)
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
