"""Adding, listing and deleting the user's own encoders."""

import hashlib
import json
import uuid
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from google.protobuf.empty_pb2 import Empty

from pathwood import wire
from pathwood.errors import (
    AlreadyExists,
    FailedPrecondition,
    NotFound,
    blaming,
    quote,
)
from pathwood.v1 import encoders_pb2 as pb
from pathwood.v1 import types_pb2
from pathwood_runtime import paging
from pathwood_runtime.blobs import encoder_file_key
from pathwood_runtime.catalog.collections import check_name
from pathwood_runtime.catalog.schema import collections, encoder_files, encoders, feature_sets
from pathwood_runtime.database import NOW
from pathwood_runtime.encoders import ENCODER_NAMES
from pathwood_runtime.encoders.recipe import Recipe
from pathwood_runtime.runtime import Runtime
from pathwood_runtime.uploads import store_upload


def receive_file(
    runtime: Runtime, requests: Iterator[pb.UploadEncoderFileRequest]
) -> types_pb2.UploadRange:
    def pieces() -> Iterator[bytes]:
        for number, request in enumerate(requests):
            if not number:
                _check_name(request.encoder)
            yield request.data

    return store_upload(runtime, pieces(), encoder_file_key, "max_encoder_bytes")


def add(runtime: Runtime, request: pb.AddEncoderRequest) -> pb.Encoder:
    from pathwood_runtime.encoders.custom import work_out_recipe

    name = request.encoder
    _check_name(name)
    options = {
        field.name: list(value) if field.is_repeated else value
        for field, value in request.options.ListFields()
    }
    with (
        blaming(f"encoder {quote(name)}"),
        runtime.added_encoders.laid_out(request.files) as (folder, checksums),
    ):
        recipe, dimensions = work_out_recipe(folder, checksums, options)
        runtime.settings.enforce("max_dimensions", dimensions, "dimensions")
    content = json.dumps([checksums, recipe.model_dump()], sort_keys=True)
    checksum = hashlib.sha256(content.encode()).hexdigest()

    def commit(connection: sa.Connection) -> pb.Encoder:
        if row := connection.execute(encoders.select().where(encoders.c.name == name)).first():
            if row.checksum != checksum:
                raise AlreadyExists(
                    f"encoder {quote(name)} already stands for other files or options, from "
                    f"{quote(row.origin)}, and vectors of the two would not mix; add this one "
                    "under a new name, and change collections to it"
                )
            return _describe(row)
        new = encoders.insert().values(
            name=name,
            dimensions=dimensions,
            checksum=checksum,
            recipe=recipe.model_dump_json(),
            origin=request.origin,
            created_at=NOW,
        )
        row = connection.execute(new.returning(encoders)).one()
        files = [
            {"path": path, "blob": uuid.UUID(upload).hex, "checksum": checksums[path]}
            for path, upload in request.files.items()
        ]
        connection.execute(encoder_files.insert().values(encoder_id=row.id), files)
        return _describe(row)

    return runtime.catalog.write_once(request, pb.Encoder, commit)


def list_page(runtime: Runtime, request: pb.ListEncodersRequest) -> pb.ListEncodersResponse:
    with runtime.catalog.read() as connection:
        rows, token = paging.select_page(connection, encoders.select(), encoders.c.id, request)
    return pb.ListEncodersResponse(encoders=map(_describe, rows), next_page_token=token)


def delete(runtime: Runtime, request: pb.DeleteEncoderRequest) -> Empty:
    name = request.encoder

    def commit(connection: sa.Connection) -> Empty:
        if not connection.execute(encoders.delete().where(encoders.c.name == name)).rowcount:
            raise NotFound(f"no encoder {quote(name)} was added; see `pathwood encoders list`")
        users = sa.select(collections.c.name).join(feature_sets)
        if user := connection.scalar(
            users.where(feature_sets.c.encoder == name, collections.c.name.is_not(None))
        ):
            raise FailedPrecondition(
                f"collection {quote(user)} uses encoder {quote(name)}, or is changing to it; "
                "change its encoder, discard the change or delete it first"
            )
        return Empty()

    return runtime.catalog.write_once(request, Empty, commit)


def _check_name(name: str) -> None:
    check_name(name, "encoder")
    if name in ENCODER_NAMES:
        raise AlreadyExists(f"encoder {quote(name)} is built in; choose another name")


def _describe(row: sa.Row[*tuple[Any, ...]]) -> pb.Encoder:
    return pb.Encoder(
        name=row.name,
        dimensions=row.dimensions,
        reads_text=Recipe.model_validate_json(row.recipe).text is not None,
        checksum=row.checksum,
        origin=row.origin,
        create_time=wire.pack_time(row.created_at),
    )
