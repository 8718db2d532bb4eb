import collections.abc
import re
import subprocess
import sys
import typing

import pytest
from google.protobuf import message_factory

from pathwood.connection import SERVICES
from pathwood.v1 import options_pb2
from tests.servers import InlineServer


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    with InlineServer(tmp_path_factory.mktemp("contracts")) as server:
        assert list(server.servicers) == list(SERVICES)
        return [
            (each, call) for each in server.servicers.values() for call in each.contract.methods
        ]


def access_of(call):
    return call.GetOptions().Extensions[options_pb2.access]


def test_every_call_declares_its_access_and_a_text_field_as_its_resource(calls):
    for _, call in calls:
        assert access_of(call).level, call.name
        if call.name not in ("ListCollections", "ListEncoders", "ListSegmenters"):
            message = call.input_type
            for part in access_of(call).resource.split("."):
                field = message.fields_by_name[part]
                message = field.message_type
            assert field.type == field.TYPE_STRING, call.name


def test_every_write_can_be_repeated_safely(calls):
    harmless = ("CancelJob", "UploadEncoderFile")
    for _, call in calls:
        if access_of(call).level > options_pb2.ACCESS_LEVEL_READ and call.name not in harmless:
            assert "request_id" in call.input_type.fields_by_name, call.name


def test_every_call_is_implemented_with_the_types_of_its_contract(calls):
    def hint(descriptor, streamed):
        message = message_factory.GetMessageClass(descriptor)
        return collections.abc.Iterator[message] if streamed else message

    for servicer, call in calls:
        answer = getattr(servicer, "_".join(re.findall("[A-Z][a-z]*", call.name)).lower())
        assert list(typing.get_type_hints(answer).values()) == [
            hint(call.input_type, call.client_streaming),
            hint(call.output_type, call.server_streaming),
        ], call.name


def test_the_client_loads_only_grpc_protobuf_and_numpy():
    script = """
import sys, grpc, numpy, google.protobuf.descriptor_pb2
before = set(sys.modules)
import pathwood
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(loaded) - {"google", "grpc", "numpy"} == {"pathwood"}
