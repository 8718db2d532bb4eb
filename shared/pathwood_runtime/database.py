"""SQL databases: durable transactions, migrations, and mutations that are safe to repeat."""

import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from filelock import FileLock
from google.protobuf.message import Message
from sqlalchemy.dialects import sqlite

from pathwood.errors import (
    FailedPrecondition,
    InvalidArgument,
    ResourceExhausted,
    Unavailable,
    quote,
)

Reply = TypeVar("Reply", bound=Message)

NOW = (sa.func.julianday("now", type_=sa.Float) - 2440587.5) * 86400.0
"""Seconds since 1970 on the database's clock, which all processes share."""

_BUSY_SECONDS = 60
_REPLY_SECONDS = 24 * 3600
_ROWS_IN_STATEMENT = 512
_PRAGMAS = (
    # Five vectors of 384 fill a page. Larger pages make each scattered index entry cost more.
    "page_size = 8192",
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
)
_WRITER_PRAGMAS = (
    "cache_size = -16384",  # KiB: enough for a batch, which would otherwise be written twice
    "temp_store = MEMORY",  # for the undo log of a statement with many rows
    f"journal_size_limit = {128 << 20}",
)
# A short log is soon written in place, which syncs faster than appending does. With a long one, the
# pages that every batch of a bulk write touches are copied less often.
_LOG_PAGES, _BULK_LOG_PAGES = 256, 8192
_IDLE_READERS = 8


def replies_table(schema: sa.MetaData, name: str) -> sa.Table:
    """Where a database keeps the reply to each mutation, under its request id."""
    return sa.Table(
        name,
        schema,
        sa.Column("request_id", sa.Text, primary_key=True),
        sa.Column("fingerprint", sa.LargeBinary, nullable=False),
        sa.Column("reply", sa.LargeBinary, nullable=False),
        sa.Column("created_at", sa.Float, nullable=False, index=True),
    )


def insert_columns(
    connection: sa.Connection,
    table: sa.Table,
    columns: Mapping[str, Sequence[object]],
    alike: Mapping[str, object] | None = None,
    *,
    replace: bool = False,
) -> None:
    """Insert plain values in bulk and in order. Every row also gets the values in `alike`.

    A statement takes many rows, which SQLite stores with the GIL released. `executemany` would
    take the GIL back after each row, and wait its turn for it each time.
    """
    alike, width = alike or {}, len(columns)
    count = len(next(iter(columns.values())))
    values: list[object] = [None] * (count * width)
    for at, column in enumerate(columns.values()):
        values[at::width] = column
    names = ", ".join(f'"{name}"' for name in (*alike, *columns))
    verb = "INSERT OR REPLACE" if replace else "INSERT"
    head = f"{verb} INTO {table.name} ({names}) SELECT {'?, ' * len(alike)}* FROM"
    row, start = f"({','.join('?' * width)})", 0
    while start < count:
        # Powers of two, so that a few prepared statements serve every size.
        size = min(_ROWS_IN_STATEMENT, 1 << (count - start).bit_length() - 1)
        connection.exec_driver_sql(
            f"{head} (VALUES {','.join([row] * size)})",
            (*alike.values(), *values[start * width : (start + size) * width]),
        )
        start += size


def insert_rows(
    connection: sa.Connection,
    table: sa.Table,
    rows: Sequence[Mapping[str, object]],
    *,
    replace: bool = False,
) -> None:
    """`insert_columns` for rows that all have the same keys."""
    if rows:
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        insert_columns(connection, table, columns, replace=replace)


def listed(parameter: str) -> sa.Select[Any]:
    """For IN: the values of a parameter that holds a JSON list, so one statement fits all."""
    return sa.select(sa.func.json_each(sa.bindparam(parameter)).table_valued("value").c.value)


class Lookup:
    """A statement on a hot path, run straight on the driver for a fifth of the cost.

    Values come back as SQLite has them: booleans as numbers, and JSON as text.
    """

    def __init__(self, statement: sa.ClauseElement) -> None:
        compiled = statement.compile(dialect=sqlite.dialect(paramstyle="named"))
        self._sql, self._fixed = str(compiled), dict(compiled.params or {})

    def rows(self, connection: sa.Connection, **values: object) -> list[Any]:
        return _driver(connection).execute(self._sql, self._fixed | values).fetchall()

    def cursor(self, connection: sa.Connection, **values: object) -> sqlite3.Cursor:
        return _driver(connection).cursor().execute(self._sql, self._fixed | values)


def after_commit(connection: sa.Connection, action: Callable[[], None]) -> None:
    """Run `action` once the write transaction on `connection` has committed."""
    connection.info["after_commit"].append(action)


class Database:
    """One SQLite file, brought up to date by the Alembic revisions in `migrations`."""

    def __init__(
        self, path: Path, migrations: Path, replies: sa.Table, *, bulk: bool = False
    ) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path = path
        self._replies = replies
        stored = sa.select(replies.c.fingerprint, replies.c.reply)
        self._reply_by_id = Lookup(stored.where(replies.c.request_id == sa.bindparam("id")))
        given: dict[str, Any] = {
            name: sa.bindparam(name) for name in ("request_id", "fingerprint", "reply")
        }
        self._new_reply = Lookup(replies.insert().values(created_at=NOW, **given))
        self._engine = _open(path)
        # Connections stay open: taking one from an engine's pool costs more than most reads.
        self._readers: list[sa.Connection] = []
        # SQLite makes a waiting writer sleep and poll; a lock hands over at once.
        self._writing = threading.Lock()
        with FileLock(path.with_suffix(".lock")):
            # One connection does all writing, since a write through another would empty its cache.
            self._writer = self._engine.connect()
            # Transactions are the driver's. This one keeps Alembic from opening its own.
            self._writer.begin()
            log_pages = _BULK_LOG_PAGES if bulk else _LOG_PAGES
            for pragma in (*_WRITER_PRAGMAS, f"wal_autocheckpoint = {log_pages}"):
                _driver(self._writer).execute(f"PRAGMA {pragma}")
            self._migrate(migrations)

    def close(self) -> None:
        with self._writing:
            self._writer.close()
        idle, self._readers = self._readers, []
        for connection in idle:
            connection.close()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection that sees one moment of the database throughout."""
        try:
            connection = self._readers.pop()
        except IndexError:
            connection = self._engine.connect()
        driver = _driver(connection)
        try:
            driver.execute("BEGIN")
            yield connection
        finally:
            driver.close_cursors()
            driver.rollback()
            if len(self._readers) < _IDLE_READERS:
                self._readers.append(connection)
            else:
                connection.close()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends, or leaves no trace if it raises."""
        actions: list[Callable[[], None]] = []
        try:
            with self._writing, _driver(self._writer) as transaction:
                transaction.execute("BEGIN IMMEDIATE")
                self._writer.info["after_commit"] = actions
                try:
                    yield self._writer
                finally:
                    transaction.close_cursors()
        except (sa.exc.OperationalError, sqlite3.OperationalError) as error:
            code = getattr(getattr(error, "orig", error), "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_BUSY:
                raise Unavailable(
                    "another write has held the database for a minute; try again"
                ) from error
            if code == sqlite3.SQLITE_FULL:
                raise ResourceExhausted(
                    "the server's disk is full and nothing was written; free some space"
                ) from error
            raise
        for action in actions:
            action()

    def write_once(
        self, request: Any, reply_type: type[Reply], mutate: Callable[[sa.Connection], Reply]
    ) -> Reply:
        """Commit `mutate` with the request's id, or return the reply that this id got before."""
        fingerprint = _fingerprint(request)
        with self.write() as connection:
            if (earlier := self.earlier_reply(connection, request, reply_type)) is not None:
                return earlier
            reply = mutate(connection)
            if request.request_id:
                self._new_reply.rows(
                    connection,
                    request_id=request.request_id,
                    fingerprint=fingerprint,
                    reply=reply.SerializeToString(),
                )
            return reply

    def earlier_reply(
        self, connection: sa.Connection, request: Any, reply_type: type[Reply]
    ) -> Reply | None:
        """The reply that this request's id already got, if it is a repeat."""
        if not (rows := self._reply_by_id.rows(connection, id=request.request_id)):
            return None
        [(fingerprint, reply)] = rows
        if fingerprint != _fingerprint(request):
            raise InvalidArgument(
                f"request id {quote(request.request_id)} was used for a different request; "
                "make a new one"
            )
        return reply_type.FromString(reply)

    def forget_old_replies(self) -> None:
        with self.write() as connection:
            old = self._replies.c.created_at < NOW - _REPLY_SECONDS
            connection.execute(self._replies.delete().where(old))

    def _migrate(self, migrations: Path) -> None:
        config = Config()
        config.set_main_option("script_location", "pathwood_runtime:alembic_env")
        config.set_main_option("path_separator", "newline")
        config.set_main_option("version_locations", str(migrations).replace("%", "%%"))
        with self.write() as connection:
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except command.util.CommandError as error:  # type: ignore[attr-defined]
                raise FailedPrecondition(
                    f"{self._path} was written by a newer Pathwood; upgrade this one ({error})"
                ) from None


class _Driver(sqlite3.Connection):
    """A half-read cursor outlasts its transaction, and would hold the next at the same moment."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._cursors: list[sqlite3.Cursor] = []

    def cursor(self) -> sqlite3.Cursor:  # type: ignore[override]
        self._cursors.append(cursor := super().cursor())
        return cursor

    def close_cursors(self) -> None:
        while self._cursors:
            self._cursors.pop().close()


def _driver(connection: sa.Connection) -> _Driver:
    return cast(_Driver, connection.connection.dbapi_connection)


def _open(path: Path) -> sa.Engine:
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={
            "timeout": _BUSY_SECONDS,
            "isolation_level": None,
            "check_same_thread": False,
            "factory": _Driver,
        },
        poolclass=sa.NullPool,
    )
    sa.event.listen(engine, "connect", configure)
    return engine


def _fingerprint(request: Message) -> bytes:
    digest = hashlib.sha256(request.DESCRIPTOR.full_name.encode())
    digest.update(request.SerializeToString(deterministic=True))
    return digest.digest()
