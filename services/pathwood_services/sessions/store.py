"""The sessions' tables, in a database of their own so that bulk writes never hold up a round."""

from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from pathwood.errors import Conflict, NotFound, quote
from pathwood.v1 import ranking_pb2
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.database import NOW, Database, Lookup, replies_table

MIGRATIONS = Path(__file__).with_name("migrations")

schema = sa.MetaData()

sessions = sa.Table(
    "sessions",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),  # the id that users see
    sa.Column("collection_id", sa.Integer, nullable=False, index=True),
    sa.Column("feature_set_id", sa.Integer, nullable=False),  # the live one when it started
    sa.Column("method", sa.LargeBinary, nullable=False),
    sa.Column("round", sa.Integer, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("created_at", sa.Float, nullable=False),
    sa.Column("ttl", sa.Float),
    sa.Column("expires_at", sa.Float, index=True),
    sqlite_autoincrement=True,
)

rounds = sa.Table(
    "rounds",
    schema,
    sa.Column("session_id", sa.ForeignKey(sessions.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    # A RankRequest with what the round added. Round 0 has the query and the page's shape.
    sa.Column("addition", sa.LargeBinary, nullable=False),
    sa.Column("page", sa.LargeBinary, nullable=False),
)

replies = replies_table(schema, "session_replies")

UNEXPIRED = sessions.select().where(sessions.c.expires_at.is_(None) | (sessions.c.expires_at > NOW))
_BY_NAME = Lookup(UNEXPIRED.where(sessions.c.name == sa.bindparam("name")))
_OWN_ROUNDS = rounds.c.session_id == sa.bindparam("session")
_ADDITIONS = Lookup(sa.select(rounds.c.addition).where(_OWN_ROUNDS).order_by(rounds.c.number))
_PAGE = Lookup(
    sa.select(rounds.c.page).where(_OWN_ROUNDS, rounds.c.number == sa.bindparam("number"))
)
_ADD_ROUND = Lookup(rounds.insert())
_ADVANCE = Lookup(
    sessions.update()
    .where(sessions.c.id == sa.bindparam("session"), sessions.c.revision == sa.bindparam("seen"))
    .values(
        round=sa.bindparam("number"),
        revision=sessions.c.revision + 1,
        expires_at=NOW + sessions.c.ttl,
    )
    .returning(sessions)
)


class SessionRow(NamedTuple):
    """The columns of `sessions`, in order."""

    id: int
    name: str
    collection_id: int
    feature_set_id: int
    method: bytes
    round: int
    revision: int
    created_at: float
    ttl: float | None
    expires_at: float | None


def open_store(data_dir: Path) -> Database:
    return Database(data_dir / "sessions.sqlite", MIGRATIONS, replies)


def missing_session(name: str) -> NotFound:
    return NotFound(
        f"session {quote(name)} does not exist; it may have expired, or gone with its collection"
    )


def find_session(connection: sa.Connection, name: str) -> SessionRow:
    if not (rows := _BY_NAME.rows(connection, name=name)):
        raise missing_session(name)
    return SessionRow(*rows[0])


def create_session(
    connection: sa.Connection,
    name: str,
    collection: Collection,
    method: ranking_pb2.Method,
    ttl: float | None,
) -> SessionRow:
    new = sessions.insert().values(
        name=name,
        collection_id=collection.id,
        feature_set_id=collection.feature_set_id,
        method=method.SerializeToString(),
        round=0,
        revision=0,
        created_at=NOW,
        ttl=ttl,
        expires_at=None if ttl is None else NOW + ttl,
    )
    return SessionRow._make(connection.execute(new.returning(sessions)).one())


def whole_request(connection: sa.Connection, session: SessionRow) -> ranking_pb2.RankRequest:
    """All rounds as one request. Protobuf joins the lists of messages whose bytes are joined."""
    additions = (addition for [addition] in _ADDITIONS.rows(connection, session=session.id))
    return ranking_pb2.RankRequest.FromString(b"".join(additions))


def current_page(connection: sa.Connection, session: SessionRow) -> ranking_pb2.Page:
    [[page]] = _PAGE.rows(connection, session=session.id, number=session.round)
    return ranking_pb2.Page.FromString(page)


def add_round(
    connection: sa.Connection,
    session: SessionRow,
    addition: ranking_pb2.RankRequest,
    page: ranking_pb2.Page,
) -> None:
    _ADD_ROUND.rows(
        connection,
        session_id=session.id,
        number=session.round,
        addition=addition.SerializeToString(),
        page=page.SerializeToString(),
    )


def move_to_round(connection: sa.Connection, session: SessionRow, number: int) -> SessionRow:
    """Go on or back by one round, provided that nobody else has since `session` was read."""
    moved = _ADVANCE.rows(connection, session=session.id, seen=session.revision, number=number)
    if not moved:
        raise changed_meanwhile(find_session(connection, session.name))
    if number < session.round:
        undone = rounds.delete().where(rounds.c.session_id == session.id, rounds.c.number > number)
        connection.execute(undone)
    return SessionRow(*moved[0])


def changed_meanwhile(session: SessionRow) -> Conflict:
    return Conflict(
        f"session {quote(session.name)} has moved on to revision {session.revision} in another "
        "call, and this one changed nothing; fetch the session and try again"
    )


def delete_stale(connection: sa.Connection, collection_ids: set[int]) -> None:
    """Delete sessions that have expired, and those of collections that are gone."""
    connection.execute(sessions.delete().where(sessions.c.expires_at <= NOW))
    for gone in collection_ids:
        connection.execute(sessions.delete().where(sessions.c.collection_id == gone))
