"""A handle on a collection."""

import datetime
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self, Unpack

from numpy.typing import ArrayLike, NDArray

from pathwood import edits, encoders, queries, rules, wire
from pathwood.connection import Connection, pages
from pathwood.errors import InvalidArgument
from pathwood.ingest import Ingest
from pathwood.inputs import (
    Id,
    Ids,
    ImageLike,
    PathLike,
    as_count,
    as_id,
    as_ids,
    as_list,
    as_number,
)
from pathwood.job import Job
from pathwood.queries import Example, ExampleArguments, MarkArguments, QueryArguments, QueryWriter
from pathwood.results import (
    Classifier,
    Group,
    Hit,
    HitPage,
    Item,
    ItemPage,
    Outcome,
    Page,
    Prediction,
    Updated,
    Upserted,
    read_hits,
    read_items,
)
from pathwood.searches import (
    SearchArguments,
    as_cursor,
    as_field,
    pack_batches,
    pack_search,
    read_groups,
)
from pathwood.session import Session
from pathwood.tagging import Suggestions, Tags
from pathwood.upserts import Batches, Columns, skips_bad_items
from pathwood.v1 import encoders_pb2, harmonic_pb2, opf_pb2, ranking_pb2, sessions_pb2, tags_pb2
from pathwood.v1 import index_pb2 as pb

_CLASSIFIED_AT_ONCE = 128


class RankArguments(QueryArguments, MarkArguments, total=False):
    pass


class Collection:
    """A handle that was opened by an alias has that as its name, and follows it when repointed."""

    def __init__(
        self, connection: Connection, message: pb.Collection, alias: str | None = None
    ) -> None:
        self._is_alias = alias not in (None, message.name)
        message.name = alias or message.name
        self._connection = connection
        self._index = connection.index
        self._message = message
        self._writer = QueryWriter(connection, message)
        self.name = message.name
        self.tags = Tags(connection, message)

    def __repr__(self) -> str:
        message = self._message
        return f"<Collection {self.name}: {message.encoder or message.dimensions or 'tags alone'}>"

    @property
    def encoder(self) -> str | None:
        return self.resolve()._message.encoder or None

    @property
    def dimensions(self) -> int:
        return self.resolve()._message.dimensions

    @property
    def keep(self) -> str:
        return wire.enum_names(pb.Keep.DESCRIPTOR)[self.resolve()._message.keep]

    def resolve(self) -> "Collection":
        """A handle that stays with the collection which this one stands for now."""
        if not self._is_alias:
            return self
        return Collection(self._connection, self._connection.describe(self.name))

    def refresh(self) -> Self:
        """Pick up an encoder that was named or changed through another handle."""
        self._message.CopyFrom(self._connection.describe(self.name))
        return self

    # Encoders

    def name_encoder(
        self, encoder: str, samples: "Mapping[str, ImageLike]", *, min_cosine: float | None = None
    ) -> dict[str, float]:
        """Say which encoder made the stored vectors, so that images and words can be given too.

        `samples` has the images of a few items, by id. Each must give its stored vector, to a
        cosine of `min_cosine` (0.95). Returns the cosines.
        """
        request = encoders.naming_request(self._writer, self.name, encoder, samples, min_cosine)
        cosines = self._index.NameEncoder(request).cosines
        self.refresh()
        return dict(sorted(cosines.items()))

    def change_encoder(self, encoder: str, *, from_previews: bool = False) -> Job:
        """Encode every image again, and then switch at once. Searches and writes go on meanwhile.

        A collection that keeps no originals needs `from_previews`. Calling this again resumes a
        change that was cancelled or failed.
        """
        request = encoders_pb2.ChangeEncoderRequest(
            collection=self.name, encoder=encoder, from_previews=from_previews
        )
        job = self._index.ChangeEncoder(request)
        return encoders.EncoderChange(self._connection, job, self.refresh)

    def discard_encoder_change(self) -> None:
        """Give up an unfinished change of encoder, and free the space that it took."""
        request = encoders_pb2.DiscardEncoderChangeRequest(collection=self.name)
        self._index.DiscardEncoderChange(request)

    # Items

    def ingest(
        self,
        folder: PathLike,
        *,
        tags: PathLike | None = None,
        metadata: PathLike | None = None,
        tag_separator: str | None = None,
        prefix: str = "",
        prune: bool = False,
        progress: Callable[[Job], None] | None = None,
    ) -> Job:
        """Send a folder's new and changed images, and return the job that is encoding them.

        An item's id is `prefix` and the file's path within the folder. `tags` and `metadata` are
        tables. `prune` deletes the items whose files have left this folder.
        """
        ingest = Ingest(folder, tags, metadata, tag_separator, prefix, prune)
        target = self.resolve()
        return ingest.send(self._connection, target._message, target.items(), progress)

    def plan_ingest(
        self,
        folder: PathLike,
        *,
        tags: PathLike | None = None,
        metadata: PathLike | None = None,
        tag_separator: str | None = None,
        prefix: str = "",
        prune: bool = False,
    ) -> list[Outcome]:
        """What `ingest` would do with each file. Nothing is sent or decoded."""
        ingest = Ingest(folder, tags, metadata, tag_separator, prefix, prune)
        return ingest.plan(self._message.limits, self.items())

    def upsert(
        self,
        ids: Ids,
        vectors: Sequence[ArrayLike | None] | NDArray[Any] | None = None,
        *,
        images: "Sequence[ImageLike | None] | None" = None,
        tags: Sequence[Iterable[str] | None] | None = None,
        metadata: Sequence[Mapping[str, Any] | None] | None = None,
        on_error: Literal["raise", "skip"] = "raise",
    ) -> Upserted:
        """Add items or change them, keeping the fields that are left out.

        All rows are checked before any is sent, and each batch is atomic. With `on_error="skip"`,
        bad items are listed in the result's `failures` and the rest are stored.
        """
        skip = skips_bad_items(on_error)
        columns = Columns([as_id(each) for each in as_list(ids)], vectors, images, tags, metadata)
        target = self._connection.describe(self.name)
        batches = Batches(QueryWriter(self._connection, target), target, columns, skip=skip)
        total = Upserted(failures=batches.failures)
        for request in batches:
            request.feature_set = (target if self._is_alias else self._message).feature_set
            total.count_in(Upserted.read(self._index.UpsertItems(request)))
        return total

    def get(self, ids: Ids, *, vectors: bool = True) -> list[Item]:
        """Items in the order asked. Raises NotFound if one is missing."""
        batches = list(wire.slices(as_ids(ids)))
        name = self.resolve().name if len(batches) > 1 else self.name
        return [
            item
            for some in batches
            for reply in self._index.GetItems(
                pb.GetItemsRequest(collection=name, ids=some, with_vectors=vectors)
            )
            for item in read_items(reply)
        ]

    def items(
        self, filter: Mapping[str, Any] | None = None, *, vectors: bool = False
    ) -> Iterator[Item]:
        """All items that match, by id."""
        request = pb.ListItemsRequest(
            collection=self.resolve().name, filter=queries.pack_filter(filter), with_vectors=vectors
        )
        return (
            item
            for reply in pages(self._index.ListItems, request)
            for item in read_items(reply.items)
        )

    def count(self, filter: Mapping[str, Any] | None = None) -> int:
        request = pb.CountItemsRequest(collection=self.name, filter=queries.pack_filter(filter))
        return self._index.CountItems(request).count

    def delete(
        self,
        ids: Ids | None = None,
        *,
        filter: Mapping[str, Any] | None = None,
        everything: bool = False,
        missing_ok: bool = False,
    ) -> int:
        """Delete items, by id or by a filter, and count them.

        An id that never existed raises, unless `missing_ok`. So does a filter that sets no
        condition, unless `everything`.
        """
        chosen = edits.choose(ids, filter, everything)
        return edits.delete(self._connection, self.resolve().name, chosen, missing_ok=missing_ok)

    def update(
        self,
        ids: Ids | None = None,
        *,
        filter: Mapping[str, Any] | None = None,
        everything: bool = False,
        **edit: Unpack[edits.EditArguments],
    ) -> Updated:
        """Merge `set_metadata`, `remove_metadata`, `add_tags` and `remove_tags` into items, which
        are chosen as for `delete`."""
        chosen = edits.choose(ids, filter, everything)
        return edits.update(self._connection, self.resolve().name, chosen, edit)

    def scroll(
        self,
        filter: Mapping[str, Any] | None = None,
        *,
        limit: int = 100,
        cursor: str | None = None,
        vectors: bool = False,
    ) -> ItemPage:
        """One page of `items`. Its cursor is text that any client can resume from, at any time."""
        request = pb.ListItemsRequest(
            collection=self.name,
            filter=queries.pack_filter(filter),
            with_vectors=vectors,
            page_size=as_count(limit, "limit"),
            page_token=as_cursor(cursor),
        )
        reply = self._index.ListItems(request)
        return ItemPage(read_items(reply.items), reply.next_page_token or None)

    def export(self, path: PathLike) -> int:
        """Write the whole collection as one Parquet file, and count its items."""
        from pathwood.parquet.exporting import export_collection

        target = self.resolve()
        return export_collection(self._connection, target.name, path, target.image)

    def image(self, item: Id, *, original: bool = False) -> bytes:
        """An item's preview, as a JPEG, or its file if the collection keeps those."""
        request = pb.GetImageRequest(collection=self.name, id=as_id(item), original=original)
        return b"".join(piece.data for piece in self._index.GetImage(request))

    def wait_indexed(self) -> None:
        """Block until background indexing has caught up. Writes are searchable before that."""
        self._index.WaitIndexed(pb.WaitIndexedRequest(collection=self.name))

    # Search

    def search(self, **arguments: Unpack[SearchArguments]) -> list[Hit]:
        """The nearest items by cosine, leaving out those given as examples."""
        return read_hits(self._index.Search(pack_search(self._writer, arguments)).hits)

    def search_page(
        self, cursor: str | None = None, **arguments: Unpack[SearchArguments]
    ) -> HitPage:
        """The hits after an earlier page's `cursor`. Writes in between repeat or skip none."""
        request = pack_search(self._writer, arguments, page_token=as_cursor(cursor))
        reply = self._index.Search(request)
        return HitPage(read_hits(reply.hits), reply.next_page_token or None)

    def search_groups(
        self, field: str, size: int = 1, **arguments: Unpack[SearchArguments]
    ) -> list[Group]:
        """The best `limit` values of a metadata field, or tags, each with its `size` best hits."""
        request = pack_search(
            self._writer, arguments, group_by=as_field(field), group_size=as_count(size, "size")
        )
        return read_groups(self._index.Search(request).hits)

    def search_batch(
        self, queries: Iterable[Example] | Iterable[ArrayLike], **arguments: Unpack[SearchArguments]
    ) -> list[list[Hit]]:
        """The hits for each Example, or for each row of a matrix."""
        requests = pack_batches(self._writer, queries, pack_search(self._writer, arguments))
        replies = (reply for request in requests for reply in self._index.SearchBatch(request))
        return [read_hits(result.hits) for reply in replies for result in reply.results]

    def facets(
        self, field: str, filter: Mapping[str, Any] | None = None, *, limit: int = 10
    ) -> list[tuple[Any, int]]:
        """The commonest values of a metadata field, or "tags", and how many items have each."""
        request = pb.CountValuesRequest(
            collection=self.name,
            field=as_field(field),
            filter=queries.pack_filter(filter),
            limit=as_count(limit, "limit"),
        )
        counted = self._index.CountValues(request).values
        return [(wire.unpack_value(each.value), each.count) for each in counted]

    def duplicates(
        self, filter: Mapping[str, Any] | None = None, *, cosine: float = queries.NEAR_COPY
    ) -> list[list[str]]:
        """The ids in each group of near-copies, the largest group first."""
        request = pb.FindCopiesRequest(
            collection=self.name,
            filter=queries.pack_filter(filter),
            cosine=as_number(cosine, "cosine"),
        )
        runs = itertools.groupby(self._index.FindCopies(request), lambda part: part.first)
        return [[name for part in parts for name in part.ids] for _, parts in runs]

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
        return Page.read(self._connection.rank(request))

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

    # Tags. The rest is under `tags`.

    def train_tags(
        self,
        model: str = "auto",
        *,
        seed: int = 0,
        factors: int | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        regularisation: float | None = None,
    ) -> Job:
        """Train "auto", "bpr", "funksvd" or "ease". The model goes live when the job succeeds."""
        settings = {
            "model": model,
            "seed": seed,
            "factors": factors,
            "epochs": epochs,
            "learning_rate": learning_rate,
            "regularisation": regularisation,
        }
        request = queries.set_options(
            tags_pb2.TrainTagsRequest(collection=self.name),
            {name: value for name, value in settings.items() if value is not None},
        )
        return Job(self._connection, self._connection.tags.TrainTags(request))

    def suggest_tags(
        self,
        *,
        item: Id | None = None,
        tags: Iterable[str] = (),
        image: "ImageLike | None" = None,
        vector: ArrayLike | None = None,
        limit: int = 10,
    ) -> Suggestions:
        """Missing tags for an item, an image or a vector, for a list of known tags, or for both."""
        examples = self._writer.examples({"item": item, "image": image, "vector": vector})
        if len(examples) > 1:
            raise InvalidArgument("give one item, image or vector at a time")
        request = tags_pb2.SuggestTagsRequest(
            collection=self.name,
            example=examples[0] if examples else None,
            tags=rules.clean_tags(as_list(tags), "the known tags", self._message.limits),
            limit=as_count(limit, "limit"),
        )
        return Suggestions(self._connection.tags.SuggestTags(request))

    # Classes

    def spread_labels(
        self,
        labels: Mapping[str, str] | None = None,
        *,
        tags: Iterable[str] | None = None,
        threshold: float = 0.0,
        dry_run: bool = False,
    ) -> Job:
        """Give every item the likeliest of a few classes, as a machine tag with a confidence.

        The classes come from `labels`, by id, or from the items that carry one of `tags`.
        """
        request = harmonic_pb2.SpreadLabelsRequest(
            collection=self.name,
            labels=queries.pack_labels(labels, tags),
            threshold=threshold,
            dry_run=dry_run,
        )
        return Job(self._connection, self._connection.harmonic.SpreadLabels(request))

    def train_classifier(
        self,
        name: str,
        labels: Mapping[str, str] | None = None,
        *,
        tags: Iterable[str] | None = None,
        forest: str = "supervised",
        plan: str = "cheapest_root",
        distance: str = "euclidean",
    ) -> Job:
        """Train an Optimum-Path Forest on classes given as for `spread_labels`."""
        request = opf_pb2.TrainClassifierRequest(
            collection=self.name, name=name, labels=queries.pack_labels(labels, tags)
        )
        queries.set_options(request, {"forest": forest, "plan": plan, "distance": distance})
        return Job(self._connection, self._connection.opf.TrainClassifier(request))

    def classify(self, name: str, **examples: Unpack[ExampleArguments]) -> list[Prediction]:
        """A class for each item, then each image, then each vector."""
        queries.check_arguments(examples, ExampleArguments)
        requests = (
            opf_pb2.ClassifyRequest(collection=self.name, name=name, examples=some)
            for some in wire.slices(self._writer.examples(examples), _CLASSIFIED_AT_ONCE)
        )
        replies = map(self._connection.opf.Classify, requests)
        return [
            Prediction(each.label, each.confidence)
            for reply in replies
            for each in reply.predictions
        ]

    def classifiers(self) -> list[Classifier]:
        request = opf_pb2.ListClassifiersRequest(collection=self.name)
        replies = pages(self._connection.opf.ListClassifiers, request)
        return [
            Classifier(each.name, each.version, each.labels[:])
            for reply in replies
            for each in reply.classifiers
        ]

    def delete_classifier(self, name: str) -> None:
        self._connection.opf.DeleteClassifier(
            opf_pb2.DeleteClassifierRequest(collection=self.name, name=name)
        )
