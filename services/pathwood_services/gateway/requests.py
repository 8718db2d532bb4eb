"""From an HTTP request's path, query string and body to the message of its call."""

import re
from collections.abc import AsyncIterator
from functools import reduce
from typing import Any
from urllib.parse import parse_qsl, unquote_to_bytes

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message
from starlette.requests import ClientDisconnect, Request

from pathwood.errors import Cancelled, InvalidArgument, quote
from pathwood_runtime.settings import Settings
from pathwood_services.gateway.failures import UnsupportedMediaType
from pathwood_services.gateway.mapping import fill, load
from pathwood_services.gateway.replies import JSON, PROTOBUF
from pathwood_services.gateway.routes import VALIDATORS, Route

_FLAGS = {"true": True, "false": False}


def body_pieces(request: Request, settings: Settings, limit: str) -> AsyncIterator[bytes]:
    """The body as it arrives. One that declares itself past the setting `limit` is never read."""
    settings.enforce(limit, int(request.headers.get("content-length", 0)), "bytes")

    async def arriving() -> AsyncIterator[bytes]:
        size = 0
        try:
            async for piece in request.stream():
                size += len(piece)
                settings.enforce(limit, size, "bytes")
                yield piece
        except ClientDisconnect:
            raise Cancelled("the caller left before its body was complete") from None

    return arriving()


def check_body_type(route: Route, request: Request) -> None:
    if (encoding := request.headers.get("content-encoding", "identity")) != "identity":
        raise UnsupportedMediaType(f"the body is encoded as {quote(encoding)}; send it as it is")
    if route.upload_limit and _media_type(request).startswith("multipart/"):
        raise UnsupportedMediaType(
            "an upload is not a form; send the file itself as the body (curl --data-binary @FILE)"
        )


def read_request(route: Route, request: Request, body: bytes) -> Message:
    message = route.new_request()
    if body:
        _read_body(route, _media_type(request), body, message)
    if query := request.scope["query_string"]:
        fill(message, _query_fields(route, query))
    for variable, (*parents, name) in route.variables.items():
        segment = unquote_to_bytes(request.path_params[variable])
        setattr(reduce(getattr, parents, message), name, _text(segment, "the path"))
    if VALIDATORS in message.DESCRIPTOR.fields_by_name:
        tags = re.findall(r'"([^"]*)"', request.headers.get("if-none-match", ""))
        getattr(message, VALIDATORS).extend(tags)
    return message


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _read_body(route: Route, media_type: str, body: bytes, message: Message) -> None:
    if not route.takes_message:
        raise InvalidArgument(f"{route.verb} takes no body; give the fields in the query string")
    if media_type == JSON:
        fill(message, load(_text(body, "the body").removeprefix("\ufeff"), "the body"))
    elif media_type == PROTOBUF:
        try:
            message.ParseFromString(body)
        except DecodeError:
            raise InvalidArgument(f"the body is not a {message.DESCRIPTOR.full_name}") from None
    else:
        raise UnsupportedMediaType(
            f"the body's Content-Type is {quote(media_type)}; "
            f"send {JSON} (curl --json) or {PROTOBUF}"
        )


def _query_fields(route: Route, query: bytes) -> dict[str, Any]:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InvalidArgument("the query string is not UTF-8") from None
    fields: dict[str, Any] = {}
    for name, text in pairs:
        if (field := route.parameters.get(name)) is None:
            known = ", ".join(route.parameters)
            fix = f"choose from {known}" if known else "this route takes none"
            raise InvalidArgument(f"there is no query parameter {quote(name)}; {fix}")
        if field.is_repeated:
            fields.setdefault(name, []).append(_parameter(field, text))
        elif name in fields:
            raise InvalidArgument(f"the query parameter {quote(name)} is given twice")
        else:
            fields[name] = _parameter(field, text)
    return fields


def _parameter(field: FieldDescriptor, text: str) -> Any:
    """Numbers and enums stay text, which the JSON mapping accepts for them."""
    if field.message_type:
        return load(text, f"the query parameter {quote(field.name)}")
    return _FLAGS.get(text, text) if field.type == field.TYPE_BOOL else text


def _text(data: bytes, subject: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise InvalidArgument(f"{subject} is not UTF-8") from None
