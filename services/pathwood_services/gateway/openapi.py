"""The OpenAPI document, derived from the contracts. Run as a module, it prints that."""

import json
from collections import Counter
from importlib import metadata
from typing import Any

from pathwood.v1 import options_pb2
from pathwood_services.gateway import downloads, sign_in
from pathwood_services.gateway.failures import reasons
from pathwood_services.gateway.replies import JSON, NDJSON
from pathwood_services.gateway.routes import Route, all_routes
from pathwood_services.gateway.schemas import Schema, Schemas, read_comments, reference

_INTRODUCTION = (
    "Every call of Pathwood's gRPC contracts, as HTTP and JSON. A field in the path overrides "
    "the same field in the body."
)
_FILE = {"schema": {"type": "string", "format": "binary"}}
_FAILED = {"default": {"$ref": "#/components/responses/Failure"}}
_DONE = {"204": {"description": "Done."}}
_SIGN_IN = {
    "post": {
        "operationId": "signIn",
        "description": "Trades the API key for a cookie, which a page's images carry too.",
        "responses": _DONE | _FAILED,
    },
    "delete": {
        "operationId": "signOut",
        "description": "Removes that cookie.",
        "security": [],
        "responses": _DONE | _FAILED,
    },
}


def document() -> Schema:
    routes = list(all_routes())
    schemas = Schemas((route.method.output_type for route in routes), read_comments())
    uses = Counter(route.method.name for route in routes)
    paths: dict[str, Schema] = {}
    for route in routes:
        name = route.method.name
        name = route.service + name if uses[name] > 1 else name[0].lower() + name[1:]
        operation = {"operationId": name, **_operation(route, schemas)}
        paths.setdefault(route.path, {})[route.verb.lower()] = operation
    contracts = {route.service: route.method.containing_service for route in routes}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Pathwood",
            "version": metadata.version("pathwood"),
            "description": _INTRODUCTION,
        },
        "tags": [{"name": name, **schemas.described(each)} for name, each in contracts.items()],
        "security": [{"key": []}, {}],
        "paths": paths | {sign_in.PATH: _SIGN_IN},
        "components": {
            "schemas": dict(sorted((schemas.named | _failure_schemas()).items())),
            "responses": {"Failure": {"description": "An error.", **_json(reference("Failure"))}},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, schemas: Schemas) -> Schema:
    operation = {
        "tags": [route.service],
        **schemas.described(route.method),
        "parameters": _parameters(route, schemas),
        "responses": _responses(route, schemas) | _FAILED,
    }
    if route.takes_message:
        operation["requestBody"] = _json(schemas.message(route.method.input_type, reply=False))
    elif route.upload_limit:
        operation["requestBody"] = {"content": {downloads.BYTES: _FILE}, "required": True}
    return operation


def _parameters(route: Route, schemas: Schemas) -> list[Schema]:
    parameters = []
    for name, steps in route.variables.items():
        message: Any = route.method.input_type
        for step in steps:
            field = message.fields_by_name[step]
            message = field.message_type
        place = {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        parameters.append(place | schemas.described(field))
    for name, field in route.parameters.items():
        schema = schemas.field(field, reply=False)
        form = _json(schema) if field.message_type else {"schema": schema}
        parameters.append({"name": name, "in": "query", **form, **schemas.described(field)})
    return parameters


def _responses(route: Route, schemas: Schemas) -> Schema:
    reply = schemas.message(route.method.output_type, reply=True)
    if not route.method.server_streaming:
        return {"200": {"description": "Done.", **_json(reply)}}
    line = {"type": "object", "properties": {"result": reply, "error": reference("Error")}}
    lines = {NDJSON: {"schema": line}}
    if route.download == options_pb2.DOWNLOAD_FILE:
        content = dict.fromkeys([*downloads.PICTURES, downloads.BYTES], _FILE) | lines
        return {
            "200": {
                "description": f"The file, or its pieces if Accept is {NDJSON}.",
                "content": content,
            },
            "304": {"description": "The file has an entity tag from If-None-Match."},
        }
    if route.download == options_pb2.DOWNLOAD_ZIP:
        description = (
            f"An archive of the files; by Accept, the only one ({downloads.BYTES}) "
            f"or their pieces ({NDJSON})."
        )
        content = dict.fromkeys([downloads.ZIP, downloads.BYTES], _FILE) | lines
        return {"200": {"description": description, "content": content}}
    description = "A line with a `result` for each message. A line with an `error` is the last."
    return {"200": {"description": description, "content": lines}}


def _failure_schemas() -> dict[str, Schema]:
    reason = {"type": "string", "enum": sorted(reasons())}
    message = {"type": "string", "description": "Names the thing, the cause and the fix."}
    return {
        "Error": _whole({"reason": reason, "message": message}),
        "Failure": _whole({"error": reference("Error")}),
    }


def _whole(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _json(schema: Schema) -> Schema:
    return {"content": {JSON: {"schema": schema}}}


if __name__ == "__main__":
    print(json.dumps(document(), indent=2))
