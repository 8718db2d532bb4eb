"""The two forms in which messages leave the gateway, alone or as a stream."""

import json
import struct
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message

from pathwood import wire
from pathwood.errors import PathwoodError
from pathwood_services.gateway.failures import describe

JSON = "application/json"
NDJSON = "application/x-ndjson"
PROTOBUF = "application/x-protobuf"

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_FRAME = struct.Struct(">?I")


class JsonForm:
    """A stream is a line for each message. Its wrapper tells it from an error."""

    media_type = JSON
    stream_type = NDJSON

    def single(self, reply: Message) -> bytes:
        return _dump(_fields(reply))

    def streamed(self, reply: Message) -> bytes:
        return _dump({"result": _fields(reply)})

    def failure(self, error: PathwoodError) -> bytes:
        return _dump(describe(error))


class ProtobufForm:
    """In a stream, each part follows a byte that is 1 for an error, and its length."""

    media_type = stream_type = PROTOBUF

    def single(self, reply: Message) -> bytes:
        return reply.SerializeToString()

    def streamed(self, reply: Message) -> bytes:
        data = reply.SerializeToString()
        return _FRAME.pack(False, len(data)) + data

    def failure(self, error: PathwoodError) -> bytes:
        data = _dump(describe(error))
        return _FRAME.pack(True, len(data)) + data


def _fields(reply: Message) -> dict[str, Any]:
    fields = json_format.MessageToDict(
        reply,
        always_print_fields_with_no_presence=True,
        preserving_proto_field_name=True,
        unquote_int64_if_possible=True,
    )
    return {name: _with_whole_numbers(value) for name, value in fields.items()}


def _with_whole_numbers(value: Any) -> Any:
    """Metadata holds doubles, and a price stored as 30 should not come back as 30.0."""
    if (kind := type(value)) is dict:
        return {name: _with_whole_numbers(each) for name, each in value.items()}
    if kind is list:
        return [_with_whole_numbers(each) for each in value]
    return wire.whole_if_exact(value) if kind is float else value


def _dump(fields: dict[str, Any]) -> bytes:
    return (_ENCODER.encode(fields) + "\n").encode()
