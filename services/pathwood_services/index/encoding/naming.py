"""Naming the encoder that a collection's vectors come from, at its creation or later."""

from dataclasses import replace

import sqlalchemy as sa

from pathwood.errors import FailedPrecondition, InvalidArgument, quote
from pathwood.v1 import encoders_pb2 as pb
from pathwood.v1 import index_pb2
from pathwood_learning.arrays import unit
from pathwood_runtime.catalog.collections import (
    Collection,
    check_same_features,
    find_collection,
    next_version,
)
from pathwood_runtime.catalog.features import stored_vectors
from pathwood_runtime.catalog.items import check_found, read_items
from pathwood_runtime.catalog.schema import feature_sets
from pathwood_runtime.encoders import DEFAULT_ENCODER, Encoder
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.encoding.pictures import Pictures

# Leaves room for quantised weights and another library's resizing.
_MIN_COSINE = 0.95
_COSINES_SHOWN = 10


def encoder_and_layout(
    runtime: Runtime, request: index_pb2.CreateCollectionRequest
) -> tuple[Encoder | None, dict[str, int]]:
    own_vectors = request.HasField("dimensions")
    runtime.settings.enforce("max_dimensions", request.dimensions, "dimensions")
    # The caller's vectors come without the encoder's other families, so none are kept.
    layout = {"embedding": request.dimensions} if request.dimensions else {}
    if own_vectors and not request.encoder:
        return None, layout
    encoder = runtime.encoder(request.encoder or DEFAULT_ENCODER)
    if own_vectors:
        _check_dimensions(encoder, request.collection, request.dimensions)
    encoder.fetch()
    return encoder, layout if own_vectors else dict(encoder.layout)


def name_encoder(runtime: Runtime, request: pb.NameEncoderRequest) -> pb.NameEncoderResponse:
    least = request.min_cosine if request.HasField("min_cosine") else _MIN_COSINE
    if not 0 < least <= 1:
        raise InvalidArgument(f"min_cosine is {least:g}; give one above 0, up to 1")
    if not request.samples:
        raise InvalidArgument("there are no samples; give the images of a few stored items")
    runtime.settings.enforce("max_examples", len(request.samples), "samples")
    encoder, names = runtime.encoder(request.encoder), sorted(request.samples)
    with runtime.catalog.read() as connection:
        collection = find_collection(connection, request.collection)
        found = read_items(connection, collection, names)
    _check_own_vectors(collection, encoder)
    _check_dimensions(encoder, collection.name, collection.dimensions)
    check_found(collection, names, found)
    stored = unit(stored_vectors(collection.layout, [found[name].features for name in names]))
    pictures = Pictures(
        runtime, replace(collection, encoder=encoder.name, encoder_revision=encoder.revision)
    )
    cosines = {}
    for name, vector in zip(names, stored, strict=True):
        families = pictures.encode(request.samples[name], None, f"sample {quote(name)}")
        cosines[name] = float(vector @ families["embedding"])
    if min(cosines.values()) < least:
        worst = sorted(names, key=cosines.__getitem__)[:_COSINES_SHOWN]
        listed = ", ".join(f"{quote(name)} {cosines[name]:.3f}" for name in worst)
        raise FailedPrecondition(
            f"encoder {quote(encoder.name)} does not give the vectors stored in collection "
            f"{quote(collection.name)}: every cosine must reach {least:g}, and the lowest are "
            f"{listed}; check the model, its output and its preprocessing"
        )

    def commit(connection: sa.Connection) -> pb.NameEncoderResponse:
        check_same_features(connection, collection)
        live = feature_sets.update().where(feature_sets.c.id == collection.feature_set_id)
        connection.execute(live.values(encoder=encoder.name, encoder_revision=encoder.revision))
        next_version(connection, collection)
        return pb.NameEncoderResponse(cosines=cosines)

    return runtime.catalog.write_once(request, pb.NameEncoderResponse, commit)


def _check_own_vectors(collection: Collection, encoder: Encoder) -> None:
    """A collection with other families was encoded here, and only that encoder fills them."""
    same = (collection.encoder, collection.encoder_revision) == (encoder.name, encoder.revision)
    if len(collection.layout) > 1 and not same:
        raise FailedPrecondition(
            f"collection {quote(collection.name)} was encoded by {quote(collection.encoder)}; "
            f"to use {quote(encoder.name)}, change its encoder"
        )


def _check_dimensions(encoder: Encoder, collection: str, dimensions: int) -> None:
    if (made := encoder.layout["embedding"]) != dimensions:
        raise InvalidArgument(
            f"encoder {quote(encoder.name)} gives {made} dimensions, but collection "
            f"{quote(collection)} has {dimensions}; name the encoder that made its vectors"
        )
