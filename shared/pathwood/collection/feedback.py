"""Searches of a collection that learn from marks."""

import datetime
from collections.abc import Iterator, Mapping
from typing import Any, Unpack

from pathwood import queries
from pathwood.collection.handle import Handle
from pathwood.connection import pages
from pathwood.errors import InvalidArgument
from pathwood.inputs import (
    as_count,
)
from pathwood.queries import MarkArguments, QueryArguments
from pathwood.results import (
    Page,
)
from pathwood.session import Session
from pathwood.v1 import ranking_pb2, sessions_pb2


class RankArguments(QueryArguments, MarkArguments, total=False):
    pass


class Feedback(Handle):
    def rank(
        self,
        *,
        method: str = "auto",
        options: Mapping[str, Any] | None = None,
        page_size: int = 10,
        to_judge: int | None = None,
        tags_to_judge: int | None = None,
        seed: int = 0,
        state: bytes = b"",
        **arguments: Unpack[RankArguments],
    ) -> Page:
        """One round of feedback that stores nothing: give the query and all marks so far."""
        queries.check_arguments(arguments, RankArguments)
        request = ranking_pb2.RankRequest(
            query=self._writer.query(arguments),
            marks=self._writer.marks(arguments),
            method=queries.pack_method(method, options),
            shape=queries.pack_shape(page_size, to_judge, tags_to_judge),
            seed=as_count(seed, "seed", 0),
            state=state,
        )
        return Page.read(self._connection.rank(request), self._origin)

    def start_session(
        self,
        *,
        method: str = "auto",
        options: Mapping[str, Any] | None = None,
        page_size: int = 10,
        to_judge: int | None = None,
        tags_to_judge: int | None = None,
        seed: int = 0,
        ttl: float | None = None,
        **query: Unpack[QueryArguments],
    ) -> Session:
        """Start a search that keeps its marks, for good or until it has been idle `ttl` seconds."""
        queries.check_arguments(query, QueryArguments)
        request = sessions_pb2.StartSessionRequest(
            query=self._writer.query(query),
            method=queries.pack_method(method, options),
            shape=queries.pack_shape(page_size, to_judge, tags_to_judge),
            seed=as_count(seed, "seed", 0),
        )
        if ttl is not None:
            try:
                request.ttl.FromTimedelta(datetime.timedelta(seconds=ttl))
            except (OverflowError, TypeError, ValueError):
                raise InvalidArgument(f"ttl is {ttl!r}; give seconds, or leave it out") from None
        return self._session(self._connection.sessions.StartSession(request))

    def sessions(self) -> Iterator[Session]:
        """Newest first."""
        request = sessions_pb2.ListSessionsRequest(collection=self.name)
        replies = pages(self._connection.sessions.ListSessions, request)
        return (self._session(each) for reply in replies for each in reply.sessions)

    def _session(self, message: sessions_pb2.Session) -> Session:
        # This handle's writer follows an alias, and a session does not.
        writer = self._writer if message.collection == self.name else None
        return Session(self._connection, message, writer)
