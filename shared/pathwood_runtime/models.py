"""The registry of trained models: versioned arrays, of which one version is live."""

import functools
import hashlib
import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import safetensors.numpy
import sqlalchemy as sa
from numpy.typing import NDArray

from pathwood.errors import FailedPrecondition, NotFound, quote
from pathwood_runtime.blobs import BlobKind, Blobs, blob_key
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.schema import models
from pathwood_runtime.database import NOW

Model = TypeVar("Model")
Arrays: TypeAlias = Mapping[str, NDArray[Any]]

_LOADED_MODELS = 8
_KEPT_VERSIONS = 10


@dataclass(frozen=True)
class StoredArrays:
    blob: str
    checksum: str
    details: Mapping[str, Any]


class ModelRegistry(Generic[Model]):
    """The models of one kind. `revive` makes one from its arrays and its JSON details."""

    def __init__(
        self,
        blobs: Blobs,
        kind: str,
        format_version: int,
        revive: Callable[[Arrays, Mapping[str, Any]], Model],
    ) -> None:
        self._blobs = blobs
        self._kind = kind
        self._format = format_version
        self._revive = revive
        self._load = functools.lru_cache(_LOADED_MODELS)(self._read)

    def store(
        self, collection: Collection, arrays: Arrays, details: Mapping[str, Any]
    ) -> StoredArrays:
        """Write a model's file, before the transaction that publishes it."""
        header = {"kind": self._kind, "format": str(self._format), "details": json.dumps(details)}
        contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        data = safetensors.numpy.save(contiguous, header)
        name = uuid.uuid4().hex
        self._blobs.put({blob_key(collection.id, BlobKind.MODEL, name): data})
        return StoredArrays(name, hashlib.sha256(data).hexdigest(), details)

    def publish(
        self, connection: sa.Connection, collection: Collection, name: str, stored: StoredArrays
    ) -> None:
        """Make this the next version of `name`, and the live one."""
        versions = self._named(collection, name)
        latest = connection.scalar(sa.select(sa.func.max(models.c.version)).where(versions))
        connection.execute(models.update().where(versions).values(live=False))
        oldest_kept = (latest or 0) + 2 - _KEPT_VERSIONS
        connection.execute(models.delete().where(versions, models.c.version < oldest_kept))
        connection.execute(
            models.insert().values(
                collection_id=collection.id,
                kind=self._kind,
                name=name,
                version=(latest or 0) + 1,
                live=True,
                format=self._format,
                feature_set_id=collection.feature_set_id,
                blob=stored.blob,
                checksum=stored.checksum,
                details=stored.details,
                created_at=NOW,
            )
        )

    def activate(
        self, connection: sa.Connection, collection: Collection, name: str, version: int
    ) -> None:
        """Make a version that is kept the live one."""
        own = models.update().where(self._named(collection, name))
        connection.execute(own.values(live=models.c.version == version))

    def versions(
        self, connection: sa.Connection, collection: Collection, name: str
    ) -> Sequence[sa.Row[*tuple[Any, ...]]]:
        """The versions that are kept, newest first."""
        own = models.select().where(self._named(collection, name))
        return connection.execute(own.order_by(models.c.version.desc())).all()

    def live_versions(self, collection: Collection) -> sa.Select[*tuple[Any, ...]]:
        return models.select().where(
            models.c.collection_id == collection.id, models.c.kind == self._kind, models.c.live
        )

    def live(self, connection: sa.Connection, collection: Collection, name: str) -> Model:
        row = connection.execute(
            self.live_versions(collection).where(models.c.name == name)
        ).first()
        if row is None:
            raise self._missing(collection, name)
        self.check_features(row, collection)
        return self.load(row)

    def check_features(self, row: sa.Row[*tuple[Any, ...]], collection: Collection) -> None:
        """Refuse a model that learned from vectors which have since been replaced."""
        if row.feature_set_id != collection.feature_set_id:
            raise FailedPrecondition(
                f"{self._kind} {quote(row.name)} was trained before the encoder of collection "
                f"{quote(collection.name)} changed; train it again"
            )

    def load(self, row: sa.Row[*tuple[Any, ...]]) -> Model:
        if row.format != self._format:
            raise FailedPrecondition(
                f"{self._kind} {quote(row.name)} has format {row.format}, which this Pathwood "
                "cannot read; upgrade it"
            )
        key = blob_key(row.collection_id, BlobKind.MODEL, row.blob)
        return self._load(key, row.checksum, json.dumps(row.details))

    def delete(self, connection: sa.Connection, collection: Collection, name: str) -> None:
        if not connection.execute(models.delete().where(self._named(collection, name))).rowcount:
            raise self._missing(collection, name)

    def _read(self, key: str, checksum: str, details: str) -> Model:
        data = self._blobs.get(key)
        if hashlib.sha256(data).hexdigest() != checksum:
            raise FailedPrecondition(f"the {self._kind}'s file is damaged; train it again")
        return self._revive(safetensors.numpy.load(data), json.loads(details))

    def _named(self, collection: Collection, name: str) -> sa.ColumnElement[bool]:
        return sa.and_(
            models.c.collection_id == collection.id,
            models.c.kind == self._kind,
            models.c.name == name,
        )

    def _missing(self, collection: Collection, name: str) -> NotFound:
        return NotFound(
            f"collection {quote(collection.name)} has no {self._kind} {quote(name)}; train it first"
        )
