"""JSON into a message by protobuf's standard mapping, with complaints that say where and why."""

import json
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from pathwood.errors import InvalidArgument, quote

_EXACT_INTEGERS = 2**53
_WELL_KNOWN = {
    "google.protobuf.Struct": "an object that is not nested too deeply",
    "google.protobuf.Value": "a value that is not nested too deeply",
    "google.protobuf.Duration": 'seconds, such as "3600s"',
}
_SCALARS = {
    FieldDescriptor.TYPE_STRING: "valid Unicode text, in quotes",
    FieldDescriptor.TYPE_BYTES: "bytes in base64",
    FieldDescriptor.TYPE_BOOL: "true or false",
    FieldDescriptor.TYPE_FLOAT: "a number that fits 32 bits",
    FieldDescriptor.TYPE_DOUBLE: "a number",
    FieldDescriptor.TYPE_UINT32: f"a whole number from 0 to {2**32 - 1}",
    FieldDescriptor.TYPE_UINT64: "a whole number from 0 up",
}


def refuse_booleans_as_numbers() -> None:
    """The library only warns of them, and would read a grade of `false` as no mark at all."""
    warnings.filterwarnings("error", "Bool value", FutureWarning, json_format.__name__)


def load(text: str, subject: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_int=_exact_integer)
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"{subject} is not valid JSON: {error}") from None


def fill(message: Message, fields: Any) -> None:
    if not isinstance(fields, dict) or not _parses(fields, message):
        faults = _faults(message.DESCRIPTOR, fields, "request")
        raise InvalidArgument(next(faults, "the request is nested too deeply; flatten it"))


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    fields = {}
    for name, value in pairs:
        if name in fields:
            raise InvalidArgument(f"the key {quote(name)} is given twice; keep one")
        fields[name] = value
    return fields


def _exact_integer(digits: str) -> int:
    """Metadata and filters hold doubles, which would round a long id to another."""
    if abs(number := int(digits)) > _EXACT_INTEGERS:
        raise InvalidArgument(f"{quote(digits)} is too large to keep exactly; send it as text")
    return number


def _parses(fields: dict[str, Any], message: Message) -> bool:
    try:
        json_format.ParseDict(fields, message)
    except Exception:  # A value of the wrong shape raises many types besides ParseError.
        return False
    return True


def _faults(kind: Any, fields: Any, where: str) -> Iterator[str]:
    """The library decides what is wrong, but seldom says where. So ask it about each part."""
    known = ", ".join(field.name for field in kind.fields) or "none"
    if not isinstance(fields, dict):
        yield f"{where} must be an object, whose fields are: {known}"
        return
    for name, value in fields.items():
        if field := next(
            (each for each in kind.fields if name in (each.name, each.json_name)), None
        ):
            yield from _field_faults(field, value, f"{where}.{name}")
        else:
            yield f"{where} has no field {quote(name)}; its fields are: {known}"
    for oneof in kind.oneofs:
        if len(given := [field.name for field in oneof.fields if field.name in fields]) > 1:
            yield f"{where} has both {given[0]} and {given[1]}; give only one"


def _field_faults(field: FieldDescriptor, value: Any, where: str) -> Iterator[str]:
    if _accepts(field, value):
        return
    if field.message_type and field.message_type.GetOptions().map_entry:
        if not isinstance(value, dict):
            yield f"{where} must be an object"
            return
        for key, each in value.items():
            if not _accepts(field, {key: each}):
                entry = {"key": key, "value": each}
                yield from _faults(field.message_type, entry, f"{where}[{quote(key)}]")
                yield f"{where}[{quote(key)}] must have a value"
    elif not field.is_repeated:
        yield from _value_faults(field, value, where)
    elif not isinstance(value, list):
        yield f"{where} must be a list"
    else:
        for position, each in enumerate(value):
            if not _accepts(field, [each]):
                yield from _value_faults(field, each, f"{where}[{position}]")


def _value_faults(field: FieldDescriptor, value: Any, where: str) -> Iterator[str]:
    if field.enum_type:
        yield f"{where} must be one of {', '.join(field.enum_type.values_by_name)}"
    elif not field.message_type:
        yield f"{where} must be {_SCALARS.get(field.type, 'a whole number')}"
    elif form := _WELL_KNOWN.get(field.message_type.full_name):
        yield f"{where} must be {form}"
    else:
        yield from _faults(field.message_type, value, where)


def _accepts(field: FieldDescriptor, value: Any) -> bool:
    assert field.containing_type
    return _parses({field.name: value}, message_factory.GetMessageClass(field.containing_type)())
