"""JSON Schemas for the contracts' messages, described by the contracts' own comments."""

import re
from collections.abc import Iterable, Iterator
from importlib import resources
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2
from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor

Schema: TypeAlias = dict[str, Any]

_SCALARS: dict[int, Schema] = {
    FieldDescriptor.TYPE_STRING: {"type": "string"},
    FieldDescriptor.TYPE_BYTES: {"type": "string", "contentEncoding": "base64"},
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_FLOAT: {"type": "number", "format": "float"},
    FieldDescriptor.TYPE_DOUBLE: {"type": "number", "format": "double"},
    FieldDescriptor.TYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.TYPE_INT64: {"type": "integer", "format": "int64"},
    FieldDescriptor.TYPE_UINT32: {"type": "integer", "minimum": 0, "maximum": 2**32 - 1},
    FieldDescriptor.TYPE_UINT64: {"type": "integer", "format": "int64", "minimum": 0},
}
_WELL_KNOWN: dict[str, Schema] = {
    "google.protobuf.Struct": {"type": "object", "additionalProperties": True},
    "google.protobuf.Value": {},
    "google.protobuf.Empty": {"type": "object", "additionalProperties": False},
    "google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
    "google.protobuf.Duration": {"type": "string", "pattern": r"^[0-9]+(\.[0-9]{1,9})?s$"},
}
# The lists of named things in a file's descriptor, where comments can stand.
_NAMED = ("service", "method", "message_type", "nested_type", "field", "enum_type", "value")


def read_comments() -> dict[str, str]:
    """By the full name of the service, call, message, field, enum or value that each is on."""
    data = resources.files("pathwood.v1").joinpath("contracts.binpb").read_bytes()
    comments = {}
    for file in descriptor_pb2.FileDescriptorSet.FromString(data).file:
        at = {tuple(each.path): each.leading_comments for each in file.source_code_info.location}
        for name, path in _named_within(file, file.package, ()):
            comments[name] = re.sub(r"(?<!\n)\n(?!\n) ?", " ", at.get(path, "")).strip()
    return comments


def _named_within(
    parent: Any, name: str, path: tuple[int, ...]
) -> Iterator[tuple[str, tuple[int, ...]]]:
    for field, children in parent.ListFields():
        for position, child in enumerate(children if field.name in _NAMED else ()):
            own = f"{name}.{child.name}", (*path, field.number, position)
            yield own
            yield from _named_within(child, *own)


class Schemas:
    """Collects named schemas as they are referred to.

    A request may leave out any field, while a reply has all that cannot be unset. So a message
    that occurs in `replies` and in a request has a second schema for that, named `<Name>Input`.
    """

    def __init__(self, replies: Iterable[Descriptor], comments: dict[str, str]) -> None:
        self.named: dict[str, Schema] = {}
        self._comments = comments
        self._in_replies: set[Descriptor] = set()
        for reply in replies:
            self._note_reply(reply)

    def message(self, message: Descriptor, *, reply: bool) -> Schema:
        if message.full_name in _WELL_KNOWN:
            return _WELL_KNOWN[message.full_name]
        name = _name(message) + ("Input" if not reply and message in self._in_replies else "")
        if name not in self.named:
            self.named[name] = schema = {"type": "object", **self.described(message)}
            schema["properties"] = {
                field.name: self.field(field, reply=reply) | self.described(field)
                for field in message.fields
            }
            if not reply:
                schema["additionalProperties"] = False
            elif always := [field.name for field in message.fields if not field.has_presence]:
                schema["required"] = always
        return reference(name)

    def field(self, field: FieldDescriptor, *, reply: bool) -> Schema:
        if field.message_type and field.message_type.GetOptions().map_entry:
            values = self.field(field.message_type.fields_by_name["value"], reply=reply)
            return {"type": "object", "additionalProperties": values}
        if field.message_type:
            one = self.message(field.message_type, reply=reply)
        else:
            one = self._enum(field.enum_type) if field.enum_type else _SCALARS[field.type]
        return {"type": "array", "items": one} if field.is_repeated else one

    def described(self, thing: Any) -> Schema:
        comment = self._comments.get(thing.full_name, "")
        if (oneof := getattr(thing, "containing_oneof", None)) and len(oneof.fields) > 1:
            comment += f" Only one of {', '.join(f'`{each.name}`' for each in oneof.fields)}."
        return {"description": comment}

    def _enum(self, enum: EnumDescriptor) -> Schema:
        names = [value.name for value in enum.values]
        lines = (f"- `{name}`: {self._comments.get(f'{enum.full_name}.{name}')}" for name in names)
        description = "\n".join([self.described(enum)["description"], "", *lines])
        self.named[_name(enum)] = {"type": "string", "enum": names, "description": description}
        return reference(_name(enum))

    def _note_reply(self, message: Descriptor | None) -> None:
        if message and message not in self._in_replies:
            self._in_replies.add(message)
            for field in message.fields:
                self._note_reply(field.message_type)


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _name(kind: Descriptor | EnumDescriptor) -> str:
    return kind.full_name.removeprefix(kind.file.package).replace(".", "")
