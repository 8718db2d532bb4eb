"""A handle on a search that remembers its marks."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar, Self, Unpack

from pathwood import rules
from pathwood.connection import Connection
from pathwood.exports import write_table
from pathwood.inputs import PathLike, as_count
from pathwood.job import Job
from pathwood.notebooks import Origin
from pathwood.queries import ExampleArguments, MarkArguments, QueryWriter, check_arguments
from pathwood.results import Hit, Mark, Page, read_hits
from pathwood.v1 import sessions_pb2 as pb


class RoundArguments(MarkArguments, ExampleArguments, total=False):
    pass


class Session:
    """Each round is on the server's disk before `mark` returns."""

    EXPORT_COLUMNS: ClassVar[Mapping[str, type]] = {
        "kind": str,
        "id": str,
        "rank": int,
        "score": float,
        "grade": float,
        "round": int,
    }

    def __init__(
        self, connection: Connection, message: pb.Session, writer: QueryWriter | None = None
    ) -> None:
        self._connection = connection
        self.id = message.id
        self.collection = message.collection
        self._origin = Origin(connection, message.collection)
        self.method = str(message.method.WhichOneof("kind"))
        self._take(message)
        self._known_writer = writer

    def __repr__(self) -> str:
        return f"<Session {self.id} on {self.collection}: {self.method}, round {self.round}>"

    @property
    def page(self) -> Page:
        """The page of the last round that this handle saw."""
        return self._page or self.refresh().page

    @property
    def marks(self) -> list[Mark]:
        """Every mark, in the order given. A later one replaces an earlier one on the same thing."""
        whole = self._connection.sessions.ExportSession(pb.ExportSessionRequest(session=self.id))
        return [
            Mark(
                str(mark.WhichOneof("target")),
                mark.item or mark.tag or mark.vector.values[:],
                mark.grade,
                mark.round,
            )
            for mark in whole.marks
        ]

    def mark(self, **arguments: Unpack[RoundArguments]) -> Page:
        """Play a round. Examples, such as `text=`, join the query from here on."""
        check_arguments(arguments, RoundArguments)
        request = pb.AddMarksRequest(
            session=self.id,
            marks=self._writer.marks(arguments),
            examples=self._writer.examples(arguments),
        )
        return self._take(self._connection.sessions.AddMarks(request)).page

    def undo(self) -> Page:
        """Take back the last round, and return the page that came before it."""
        return self._take(
            self._connection.sessions.UndoRound(pb.UndoRoundRequest(session=self.id))
        ).page

    def ranking(self, limit: int = 100) -> list[Hit]:
        """The example items and those marked relevant, then the best of the unmarked ones."""
        request = pb.GetRankingRequest(session=self.id, limit=as_count(limit, "limit"))
        return read_hits(self._connection.sessions.GetRanking(request).hits, self._origin)

    def export(self, path: PathLike | None = None, *, limit: int = 1000) -> list[dict[str, Any]]:
        """The ranking, then the marks outside it, as rows with `EXPORT_COLUMNS`.

        With a `path` that ends in .csv, .xlsx, .jsonl or .parquet, they are also written there.
        """
        blank = dict.fromkeys(self.EXPORT_COLUMNS)
        rows = {
            ("item", hit.id): blank
            | {"kind": "item", "id": hit.id, "rank": rank, "score": hit.score}
            for rank, hit in enumerate(self.ranking(limit), 1)
        }
        for mark in self.marks:
            name = mark.target if isinstance(mark.target, str) else json.dumps(mark.target)
            row = rows.setdefault((mark.kind, name), blank | {"kind": mark.kind, "id": name})
            row.update(grade=mark.grade, round=mark.round)
        if path is not None:
            write_table(path, self.EXPORT_COLUMNS, rows.values())
        return list(rows.values())

    def apply(self, tag: str, threshold: float | None = None, *, dry_run: bool = False) -> Job:
        """Give a machine tag to every item that scores at least `threshold`, 0.5 by default.

        The job's outcomes list them, also in a dry run. Its `revert_tags` takes them back.
        """
        request = pb.ApplySessionRequest(
            session=self.id,
            tag=rules.clean_tag(tag, "the tag"),
            threshold=threshold,
            dry_run=dry_run,
        )
        return Job(self._connection, self._connection.sessions.ApplySession(request))

    def refresh(self) -> Self:
        """Catch up with rounds played through other handles."""
        return self._take(
            self._connection.sessions.GetSession(pb.GetSessionRequest(session=self.id))
        )

    def delete(self) -> None:
        self._connection.sessions.DeleteSession(pb.DeleteSessionRequest(session=self.id))

    @property
    def _writer(self) -> QueryWriter:
        # Not a cached_property, which in Python 3.11 holds one lock for all sessions over the call.
        if self._known_writer is None:
            collection = self._connection.describe(self.collection)
            self._known_writer = QueryWriter(self._connection, collection)
        return self._known_writer

    def _take(self, message: pb.Session) -> Self:
        self.round = message.round
        self._page = Page.read(message.page, self._origin) if message.HasField("page") else None
        return self
