"""The files that make up an ONNX model, on which the client and the server must agree."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from google.protobuf.message import DecodeError, Message

from pathwood.errors import InvalidArgument, quote

PREPROCESSOR = "preprocessor_config.json"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"

_PART = re.compile(r"\w[\w .+:=@,()-]{0,200}", re.ASCII)


def check_inside(path: str, subject: str) -> str:
    if not all(map(_PART.fullmatch, path.split("/"))):
        raise InvalidArgument(
            f"{subject} {quote(path)} must be a plain path inside the model's folder, "
            'such as "onnx/model.onnx"'
        )
    return path


def external_files(graph: Path, name: str) -> set[str]:
    """The paths in the folder from which the graph called `name` takes weights. None is opened."""
    import onnx

    try:
        model = onnx.load(graph, format="protobuf", load_external_data=False)
    except DecodeError:
        model = onnx.ModelProto()
    if not name.endswith(".onnx") or not model.HasField("graph"):
        raise InvalidArgument(f"{quote(name)} is not an ONNX model; export it as a .onnx file")
    locations = {
        check_inside(str(entry.value).removeprefix("./"), f"{quote(name)}: its external data")
        for tensor in _tensors(model)
        for entry in tensor.external_data
        if entry.key == "location"
    }
    return {str(PurePosixPath(name).parent / location) for location in locations}


def _tensors(message: Message) -> Iterator[Any]:
    """Tensors also lie in attributes, subgraphs, functions and sparse weights, so walk it all."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in value if field.is_repeated else [value]:
                yield from _tensors(part)
