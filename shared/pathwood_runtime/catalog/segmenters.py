"""Segmenters and their canvases. The strokes belong to the segmentation service."""

from typing import NamedTuple

import sqlalchemy as sa

from pathwood.errors import AlreadyExists, NotFound, quote
from pathwood_runtime.blobs import segmenter_owner
from pathwood_runtime.catalog.schema import canvases, segmenters
from pathwood_runtime.database import NOW, Lookup

_BY_NAME = Lookup(segmenters.select().where(segmenters.c.name == sa.bindparam("name")))
_OWN = canvases.select().where(canvases.c.segmenter_id == sa.bindparam("owner"))
_CANVASES = Lookup(_OWN.order_by(canvases.c.id))
_CANVAS = Lookup(_OWN.where(canvases.c.name == sa.bindparam("name")))


class Segmenter(NamedTuple):
    """A row of `segmenters`."""

    id: int
    name: str
    features: bytes
    learning: bytes
    recipe: str | None
    blob: str | None
    legend: str | None
    created_at: float

    @property
    def owner(self) -> str:
        """Of its blobs."""
        return segmenter_owner(self.id)


class Canvas(NamedTuple):
    """A row of `canvases`."""

    id: int
    segmenter_id: int
    name: str
    checksum: str
    geometry: str
    blob: str


def create_segmenter(
    connection: sa.Connection, name: str, features: bytes, learning: bytes
) -> Segmenter:
    if _BY_NAME.rows(connection, name=name):
        raise AlreadyExists(
            f"segmenter {quote(name)} already exists; open it, or choose another name"
        )
    new = segmenters.insert().values(
        name=name, features=features, learning=learning, created_at=NOW
    )
    return Segmenter._make(connection.execute(new.returning(segmenters)).one())


def find_segmenter(connection: sa.Connection, name: str) -> Segmenter:
    if not (rows := _BY_NAME.rows(connection, name=name)):
        raise NotFound(f"segmenter {quote(name)} does not exist; check the name, or create it")
    return Segmenter(*rows[0])


def update_segmenter(
    connection: sa.Connection, segmenter: Segmenter, **values: object
) -> Segmenter:
    changed = segmenters.update().where(segmenters.c.id == segmenter.id).values(**values)
    return Segmenter._make(connection.execute(changed.returning(segmenters)).one())


def all_canvases(connection: sa.Connection, segmenter: Segmenter) -> list[Canvas]:
    return [Canvas(*row) for row in _CANVASES.rows(connection, owner=segmenter.id)]


def canvas_named(connection: sa.Connection, segmenter: Segmenter, name: str) -> Canvas | None:
    rows = _CANVAS.rows(connection, owner=segmenter.id, name=name)
    return Canvas(*rows[0]) if rows else None


def find_canvas(connection: sa.Connection, segmenter: Segmenter, name: str) -> Canvas:
    if (canvas := canvas_named(connection, segmenter, name)) is None:
        raise NotFound(
            f"segmenter {quote(segmenter.name)} has no canvas {quote(name)}; add the image first"
        )
    return canvas
