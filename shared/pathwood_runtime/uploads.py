"""Storing a streamed file that may be larger than memory."""

import uuid
from collections.abc import Callable, Iterable

from pathwood.v1 import types_pb2
from pathwood_runtime.runtime import Runtime


def store_upload(
    runtime: Runtime, pieces: Iterable[bytes], key_of: Callable[[str], str], limit: str
) -> types_pb2.UploadRange:
    """`key_of` gives the blob's key for the upload's id, and `limit` names a setting."""
    name, size = uuid.uuid4().hex, 0
    with runtime.scratch.folder() as folder:
        with (folder / name).open("wb") as file:
            for piece in pieces:
                size += file.write(piece)
                runtime.settings.enforce(limit, size, "bytes")
        runtime.blobs.put({key_of(name): folder / name})
    return types_pb2.UploadRange(upload=name, size=size)
