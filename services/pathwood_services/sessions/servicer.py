"""SessionsService."""

import secrets
from collections.abc import Sequence

import sqlalchemy as sa
from google.protobuf.empty_pb2 import Empty

from pathwood.errors import Conflict, FailedPrecondition, InvalidArgument, NotFound, quote
from pathwood.rules import clean_tag
from pathwood.v1 import index_pb2, index_pb2_grpc, jobs_pb2, ranking_pb2, types_pb2
from pathwood.v1 import sessions_pb2 as pb
from pathwood.wire import pack_time
from pathwood_runtime import paging
from pathwood_runtime.catalog.collections import (
    Collection,
    check_same_features,
    collection_by_id,
    existing_ids,
)
from pathwood_runtime.catalog.items import item_ids
from pathwood_runtime.jobs.tagging import check_threshold
from pathwood_runtime.runtime import Runtime
from pathwood_runtime.servicer import HOURLY, Chore, Servicer
from pathwood_services.sessions import store, tasks
from pathwood_services.sessions.rankers import ask_for_ranking, rank
from pathwood_services.sessions.store import SessionRow

_DEFAULT_RANKING = 100
_LONGEST_TTL = 100 * 365 * 86400


class SessionsServicer(Servicer):
    contract = pb.DESCRIPTOR.services_by_name["SessionsService"]

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._store = store.open_store(runtime.settings.data_dir)

    def chores(self) -> Sequence[Chore]:
        return [Chore(HOURLY, self._delete_stale)]

    def close(self) -> None:
        self._store.close()

    def start_session(self, request: pb.StartSessionRequest) -> pb.Session:
        ttl = request.ttl.ToNanoseconds() / 1e9 if request.HasField("ttl") else None
        if ttl is not None and not 0 < ttl <= _LONGEST_TTL:
            raise InvalidArgument("ttl must be above zero and at most 100 years, or left out")
        if not request.query.examples:
            raise InvalidArgument("a session needs an example: an item, a vector, an image or text")
        collection = self.runtime.collection(request.query.collection)
        first = ranking_pb2.RankRequest(
            query=request.query, method=request.method, shape=request.shape, seed=request.seed
        )
        # Its own name, so that repointing an alias leaves the session where it is.
        first.query.collection = collection.name
        first.query.ClearField("examples")
        first.query.examples.extend(self._encode(collection, request.query.examples))
        if not first.method.WhichOneof("kind"):
            first.method.auto.SetInParent()
        page = rank(self.runtime.stubs, first)

        def start(connection: sa.Connection) -> pb.Session:
            session = store.create_session(
                connection, secrets.token_hex(16), collection, first.method, ttl
            )
            store.add_round(connection, session, first, page)
            return _describe(session, collection, page)

        return self._store.write_once(request, pb.Session, start)

    def get_session(self, request: pb.GetSessionRequest) -> pb.Session:
        with self._store.read() as connection:
            return self._resume(connection, store.find_session(connection, request.session))

    def list_sessions(self, request: pb.ListSessionsRequest) -> pb.ListSessionsResponse:
        collection = self.runtime.collection(request.collection)
        own = store.UNEXPIRED.where(store.sessions.c.collection_id == collection.id)
        with self._store.read() as connection:
            rows, token = paging.select_page(
                connection, own, store.sessions.c.id, request, newest_first=True
            )
        return pb.ListSessionsResponse(
            sessions=[_describe(SessionRow(*row), collection) for row in rows],
            next_page_token=token,
        )

    def add_marks(self, request: pb.AddMarksRequest) -> pb.Session:
        while True:
            try:
                return self._play_round(request)
            except Conflict:
                # Another round won the race, so some caller is always getting through.
                if request.HasField("revision"):
                    raise

    def undo_round(self, request: pb.UndoRoundRequest) -> pb.Session:
        def undo(connection: sa.Connection) -> pb.Session:
            session = _find_at_revision(connection, request)
            if not session.round:
                raise FailedPrecondition(f"session {quote(session.name)} has no round to undo")
            return self._resume(
                connection, store.move_to_round(connection, session, session.round - 1)
            )

        return self._store.write_once(request, pb.Session, undo)

    def get_ranking(self, request: pb.GetRankingRequest) -> types_pb2.Hits:
        _, whole = self._to_rank(request.session)
        ask_for_ranking(whole, request.limit or _DEFAULT_RANKING)
        return types_pb2.Hits(hits=rank(self.runtime.stubs, whole).results)

    def export_session(self, request: pb.ExportSessionRequest) -> ranking_pb2.RankRequest:
        session, collection, whole = self._export(request.session)
        _forget_old_features(session, collection, whole)
        return whole

    def apply_session(self, request: pb.ApplySessionRequest) -> jobs_pb2.Job:
        clean_tag(request.tag, "the tag")
        check_threshold(request.threshold)
        collection, whole = self._to_rank(request.session)

        def start(connection: sa.Connection) -> jobs_pb2.Job:
            check_same_features(connection, collection)
            frozen = whole.SerializeToString()
            return self.runtime.jobs.start(connection, tasks.APPLY, collection, request, frozen)

        return self.runtime.catalog.write_once(request, jobs_pb2.Job, start)

    def delete_session(self, request: pb.DeleteSessionRequest) -> Empty:
        def delete(connection: sa.Connection) -> Empty:
            session = store.find_session(connection, request.session)
            connection.execute(store.sessions.delete().where(store.sessions.c.id == session.id))
            return Empty()

        return self._store.write_once(request, Empty, delete)

    def _play_round(self, request: pb.AddMarksRequest) -> pb.Session:
        with self._store.read() as connection:
            if earlier := self._store.earlier_reply(connection, request, pb.Session):
                return earlier
            session = _find_at_revision(connection, request)
            whole = store.whole_request(connection, session)
            state = store.current_page(connection, session).state
        collection = self._collection_of(session)
        addition = ranking_pb2.RankRequest(marks=request.marks)
        if request.examples:
            addition.query.examples.extend(self._encode(collection, request.examples))
        for mark in addition.marks:
            mark.round = session.round + 1
        for example in addition.query.examples:
            example.round = session.round + 1
        whole.MergeFrom(addition)
        _carry_over(session, collection, whole)
        # Each round's state is the one that it was ranked with, so that a ranking fits its page.
        whole.state = addition.state = state
        page = rank(self.runtime.stubs, whole)

        def commit(connection: sa.Connection) -> pb.Session:
            moved = store.move_to_round(connection, session, session.round + 1)
            store.add_round(connection, moved, addition, page)
            return _describe(moved, collection, page)

        return self._store.write_once(request, pb.Session, commit)

    def _encode(
        self, collection: Collection, examples: Sequence[types_pb2.Example]
    ) -> Sequence[types_pb2.Example]:
        request = index_pb2.EncodeRequest(collection=collection.name, examples=examples)
        return self.runtime.stubs.get(index_pb2_grpc.IndexServiceStub).Encode(request).examples

    def _export(self, name: str) -> tuple[SessionRow, Collection, ranking_pb2.RankRequest]:
        with self._store.read() as connection:
            session = store.find_session(connection, name)
            return session, self._collection_of(session), store.whole_request(connection, session)

    def _to_rank(self, name: str) -> tuple[Collection, ranking_pb2.RankRequest]:
        session, collection, whole = self._export(name)
        _carry_over(session, collection, whole)
        return collection, whole

    def _resume(self, connection: sa.Connection, session: SessionRow) -> pb.Session:
        """The session with its stored page, less the items that have been deleted since."""
        collection, page = self._collection_of(session), store.current_page(connection, session)
        with self.runtime.catalog.read() as catalog:
            existing = item_ids(
                catalog, collection, [hit.id for hit in [*page.results, *page.to_judge]]
            )
        for hits in (page.results, page.to_judge):
            for position in reversed(range(len(hits))):
                if hits[position].id not in existing:
                    del hits[position]
        return _describe(session, collection, page)

    def _collection_of(self, session: SessionRow) -> Collection:
        try:
            with self.runtime.catalog.read() as connection:
                return collection_by_id(connection, session.collection_id)
        except NotFound:
            raise store.missing_session(session.name) from None

    def _delete_stale(self) -> None:
        # In this order, a collection created in between cannot look deleted.
        with self._store.read() as connection:
            used = set(connection.scalars(sa.select(store.sessions.c.collection_id).distinct()))
        with self.runtime.catalog.read() as connection:
            gone = used - existing_ids(connection)
        with self._store.write() as connection:
            store.delete_stale(connection, gone)
        self._store.forget_old_replies()


def _carry_over(
    session: SessionRow, collection: Collection, whole: ranking_pb2.RankRequest
) -> None:
    """Items, words and tags outlast a change of encoder. Vectors and encoded images do not."""
    if not _forget_old_features(session, collection, whole):
        return
    if any(mark.HasField("vector") for mark in whole.marks) or not all(
        example.WhichOneof("kind") for example in whole.query.examples
    ):
        raise FailedPrecondition(
            f"session {quote(session.name)} began before the encoder of collection "
            f"{quote(collection.name)} changed, so it cannot use images, regions or vectors; "
            "start a new session, for which its marks can still be exported"
        )


def _forget_old_features(
    session: SessionRow, collection: Collection, whole: ranking_pb2.RankRequest
) -> bool:
    """Says whether the encoder has changed since the session began."""
    if changed := bool(session.feature_set_id != collection.feature_set_id):
        for example in whole.query.examples:
            example.ClearField("features")
    return changed


def _find_at_revision(
    connection: sa.Connection, request: pb.AddMarksRequest | pb.UndoRoundRequest
) -> SessionRow:
    session = store.find_session(connection, request.session)
    if request.HasField("revision") and request.revision != session.revision:
        raise store.changed_meanwhile(session)
    return session


def _describe(
    session: SessionRow, collection: Collection, page: ranking_pb2.Page | None = None
) -> pb.Session:
    return pb.Session(
        id=session.name,
        collection=collection.name,
        method=ranking_pb2.Method.FromString(session.method),
        round=session.round,
        revision=session.revision,
        page=page,
        create_time=pack_time(session.created_at),
        expire_time=pack_time(session.expires_at),
    )
