"""Each call's place in HTTP, read from the `http` option in its contract."""

import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor
from google.protobuf.message import Message

from pathwood.connection import SERVICES
from pathwood.v1 import options_pb2

VALIDATORS = "if_none_match"
"""The request field that the header of that name fills."""

_VARIABLE = re.compile(r"\{((?:\w+\.)*(\w+))\}")


@dataclass(frozen=True)
class Route:
    service: str
    method: MethodDescriptor
    verb: str
    path: str
    """With each variable named by the last part of its field's dotted path."""
    variables: dict[str, list[str]]
    """The field that each variable fills, as the names that lead to it."""
    download: int
    upload_limit: str

    @property
    def takes_message(self) -> bool:
        """Whether the body is the request itself, and not an upload or absent."""
        return self.verb not in ("GET", "DELETE") and not self.method.client_streaming

    @cached_property
    def parameters(self) -> dict[str, FieldDescriptor]:
        """The fields that travel in the query string."""
        if self.takes_message:
            return {}
        elsewhere = {*self.variables, VALIDATORS, "data"}
        fields = self.method.input_type.fields
        return {field.name: field for field in fields if field.name not in elsewhere}

    def new_request(self) -> Message:
        return message_factory.GetMessageClass(self.method.input_type)()


def all_routes() -> Iterator[Route]:
    for service in SERVICES:
        module = importlib.import_module(f"pathwood.v1.{service}_pb2")
        for contract in module.DESCRIPTOR.services_by_name.values():
            yield from (_route(service, method) for method in contract.methods)


def _route(service: str, method: MethodDescriptor) -> Route:
    declared = method.GetOptions().Extensions[options_pb2.http]
    if (verb := declared.WhichOneof("verb")) is None:
        raise TypeError(f"{method.full_name} declares no HTTP route")
    template = getattr(declared, verb)
    return Route(
        service,
        method,
        verb.upper(),
        path=_VARIABLE.sub(r"{\2}", template),
        variables={name: dotted.split(".") for dotted, name in _VARIABLE.findall(template)},
        download=declared.download,
        upload_limit=declared.upload_limit,
    )
