"""Strokes, in a database of their own so that bulk writes never hold one up."""

import itertools
import operator
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from pathwood.errors import Conflict, FailedPrecondition, InvalidArgument, quote
from pathwood_runtime.catalog.segmenters import Canvas
from pathwood_runtime.database import Database, Lookup, insert_rows, replies_table
from pathwood_services.segmentation.painting import Dab, Stroke
from pathwood_services.segmentation.windows import Window

MIGRATIONS = Path(__file__).with_name("migrations")

_HIGHEST_NUMBER = 2**31 - 1
_WINDOW = ("z", "y", "x", "depth", "height", "width")

schema = sa.MetaData()

# A stroke that is undone keeps its row, so that no number is used twice.
strokes = sa.Table(
    "strokes",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("segmenter_id", sa.Integer, nullable=False),
    sa.Column("canvas_id", sa.Integer, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("erases", sa.Boolean, nullable=False),
    sa.Column("replaces", sa.Boolean, nullable=False),  # it hides all strokes before it
    sa.Column("background", sa.Integer, nullable=False),  # the class of its file's zeros, or 0
    sa.Column("undone", sa.Boolean, nullable=False),
    sa.Index("strokes_by_number", "canvas_id", "number", unique=True),
    sa.Index("strokes_by_segmenter", "segmenter_id", "canvas_id"),
    sqlite_autoincrement=True,
)

dabs = sa.Table(
    "dabs",
    schema,
    sa.Column(
        "stroke_id", sa.ForeignKey(strokes.c.id, ondelete="CASCADE"), nullable=False, index=True
    ),
    *(sa.Column(name, sa.Integer, nullable=False) for name in ("frame", *_WINDOW)),
    sa.Column("labels", sa.LargeBinary, nullable=False),  # a byte for each pixel, through zlib
)

replies = replies_table(schema, "stroke_replies")

_TOTALS = sa.select(
    strokes.c.canvas_id,
    sa.func.count(),
    sa.func.sum(strokes.c.undone, type_=sa.Integer),
    sa.func.max(strokes.c.number),
).group_by(strokes.c.canvas_id)
_OF_SEGMENTER = Lookup(_TOTALS.where(strokes.c.segmenter_id == sa.bindparam("owner")))
_OF_CANVAS = Lookup(_TOTALS.where(strokes.c.canvas_id == sa.bindparam("canvas")))
_FIRST_SHOWN = (
    sa.select(sa.func.coalesce(sa.func.max(strokes.c.number), 0))
    .where(strokes.c.canvas_id == sa.bindparam("canvas"), strokes.c.replaces, ~strokes.c.undone)
    .correlate(None)
    .scalar_subquery()
)
_DABS = Lookup(
    sa.select(*strokes.c["number", "erases"], *dabs.c["frame", *_WINDOW, "labels"])
    .join(dabs)
    .where(strokes.c.canvas_id == sa.bindparam("canvas"), strokes.c.number >= _FIRST_SHOWN)
    .order_by(strokes.c.number)
)
_BACKGROUNDS = Lookup(
    sa.select(*strokes.c["id", "background"]).where(
        strokes.c.canvas_id == sa.bindparam("canvas"),
        strokes.c.number >= _FIRST_SHOWN,
        strokes.c.background > 0,
        ~strokes.c.undone,
    )
)


class History(NamedTuple):
    """Of one canvas."""

    added: int = 0
    undone: int = 0
    last_number: int = 0

    @property
    def revision(self) -> int:
        return self.added + self.undone


def open_store(data_dir: Path) -> Database:
    return Database(data_dir / "strokes.sqlite", MIGRATIONS, replies)


def histories(connection: sa.Connection, segmenter_id: int) -> dict[int, History]:
    """By canvas id, for those that were ever painted on."""
    rows = _OF_SEGMENTER.rows(connection, owner=segmenter_id)
    return {canvas_id: History(*totals) for canvas_id, *totals in rows}


def history(connection: sa.Connection, canvas: Canvas) -> History:
    rows = _OF_CANVAS.rows(connection, canvas=canvas.id)
    return History(*rows[0][1:]) if rows else History()


def read_strokes(connection: sa.Connection, canvas: Canvas) -> list[Stroke]:
    rows = itertools.groupby(_DABS.rows(connection, canvas=canvas.id), operator.itemgetter(0, 1))
    return [
        Stroke(number, erases, [Dab(row[2], Window.of(row[6:9], row[3:6]), row[9]) for row in own])
        for (number, erases), own in rows
    ]


def newest_background(connection: sa.Connection, canvases: Iterable[Canvas]) -> int:
    """Among the strokes that are neither undone nor replaced. 0 if none gave one."""
    given = (row for each in canvases for row in _BACKGROUNDS.rows(connection, canvas=each.id))
    return int(max(given, default=(0, 0))[1])


def add_stroke(
    connection: sa.Connection, canvas: Canvas, stroke: Stroke, *, replaces: bool, background: int
) -> int:
    """Store it under its number, or the next one if that is 0."""
    number = stroke.number or history(connection, canvas).last_number + 1
    if number > _HIGHEST_NUMBER:
        raise InvalidArgument(f"stroke {number} is over the highest number, {_HIGHEST_NUMBER}")
    new = {"segmenter_id": canvas.segmenter_id, "canvas_id": canvas.id, "number": number}
    effects = {"erases": stroke.erases, "replaces": replaces, "background": background}
    try:
        stroke_id = connection.execute(
            strokes.insert().returning(strokes.c.id),
            new | effects | {"undone": False},
        ).scalar_one()
    except sa.exc.IntegrityError:
        raise Conflict(
            f"canvas {quote(canvas.name)} already has a stroke {number}, and this one was not "
            "stored; give it a higher number, or none"
        ) from None
    rows = [
        {"stroke_id": stroke_id, "frame": dab.frame, "labels": dab.packed}
        | dict(zip(_WINDOW, (*dab.window.start, *dab.window.shape), strict=True))
        for dab in stroke.dabs
    ]
    insert_rows(connection, dabs, rows)
    return number


def undo_stroke(connection: sa.Connection, canvas: Canvas) -> int:
    """Take back the stroke with the highest number, and give that."""
    live = strokes.select().where(strokes.c.canvas_id == canvas.id, ~strokes.c.undone)
    if (
        last := connection.execute(live.order_by(strokes.c.number.desc()).limit(1)).first()
    ) is None:
        raise FailedPrecondition(f"canvas {quote(canvas.name)} has no stroke to undo")
    connection.execute(strokes.update().where(strokes.c.id == last.id).values(undone=True))
    connection.execute(dabs.delete().where(dabs.c.stroke_id == last.id))
    return int(last.number)


def painted_canvases(connection: sa.Connection) -> set[int]:
    return set(connection.scalars(sa.select(strokes.c.canvas_id).distinct()))


def forget_canvas(connection: sa.Connection, canvas_id: int) -> None:
    connection.execute(strokes.delete().where(strokes.c.canvas_id == canvas_id))
