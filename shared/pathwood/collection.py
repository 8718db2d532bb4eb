"""A handle on a collection."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self, Unpack

from numpy.typing import ArrayLike, NDArray

from pathwood import encoders, queries, rules, wire
from pathwood.connection import Connection, pages
from pathwood.errors import InvalidArgument, quote
from pathwood.ingest import Ingest
from pathwood.inputs import Id, Ids, ImageLike, PathLike, as_count, as_id, as_ids, as_list
from pathwood.job import Job
from pathwood.queries import ExampleArguments, MarkArguments, QueryArguments, QueryWriter
from pathwood.results import (
    Classifier,
    Hit,
    Item,
    Outcome,
    Page,
    Prediction,
    Upserted,
    read_hits,
    read_items,
)
from pathwood.session import Session
from pathwood.tagging import Suggestions, Tags
from pathwood.upserts import Batches, Columns
from pathwood.v1 import encoders_pb2, harmonic_pb2, opf_pb2, ranking_pb2, sessions_pb2, tags_pb2
from pathwood.v1 import index_pb2 as pb

_CLASSIFIED_AT_ONCE = 128


class RankArguments(QueryArguments, MarkArguments, total=False):
    pass


class Collection:
    def __init__(self, connection: Connection, message: pb.Collection) -> None:
        self._connection = connection
        self._index = connection.index
        self._message = message
        self._writer = QueryWriter(connection, message)
        self.name = message.name
        self.encoder = message.encoder or None
        self.tags = Tags(connection, message)
        self.dimensions = message.dimensions
        self.keep = wire.enum_names(pb.Keep.DESCRIPTOR)[message.keep]

    def __repr__(self) -> str:
        return f"<Collection {self.name}: {self.encoder or self.dimensions or 'tags alone'}>"

    def refresh(self) -> Self:
        """Pick up an encoder that was named or changed through another handle."""
        self._message.CopyFrom(
            self._index.GetCollection(pb.GetCollectionRequest(collection=self.name))
        )
        self.encoder, self.dimensions = self._message.encoder or None, self._message.dimensions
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
        return ingest.send(self._connection, self._message, self.items(), progress)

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
        if on_error not in ("raise", "skip"):
            raise InvalidArgument(f'on_error cannot be {quote(on_error)}; choose "raise" or "skip"')
        columns = Columns([as_id(each) for each in as_list(ids)], vectors, images, tags, metadata)
        batches = Batches(self._writer, self._message, columns, skip=on_error == "skip")
        total, feature_set = Upserted(failures=batches.failures), self._message.feature_set
        for request in batches:
            request.feature_set = feature_set
            reply = self._index.UpsertItems(request)
            total.added += reply.added
            total.updated += reply.updated
            total.unchanged += reply.unchanged
            total.failures += map(Outcome.read, reply.failures)
        return total

    def get(self, ids: Ids, *, vectors: bool = True) -> list[Item]:
        """Items in the order asked. Raises NotFound if one is missing."""
        return [
            item
            for some in wire.slices(as_ids(ids))
            for reply in self._index.GetItems(
                pb.GetItemsRequest(collection=self.name, ids=some, with_vectors=vectors)
            )
            for item in read_items(reply)
        ]

    def items(
        self, filter: Mapping[str, Any] | None = None, *, vectors: bool = False
    ) -> Iterator[Item]:
        """All items that match, by id."""
        request = pb.ListItemsRequest(
            collection=self.name, filter=queries.pack_filter(filter), with_vectors=vectors
        )
        return (
            item
            for reply in pages(self._index.ListItems, request)
            for item in read_items(reply.items)
        )

    def count(self, filter: Mapping[str, Any] | None = None) -> int:
        request = pb.CountItemsRequest(collection=self.name, filter=queries.pack_filter(filter))
        return self._index.CountItems(request).count

    def delete(self, ids: Ids, *, missing_ok: bool = False) -> int:
        """Delete items and count them. An id that never existed raises, unless `missing_ok`."""
        batches = list(wire.slices(as_ids(ids)))
        request = partial(pb.DeleteItemsRequest, collection=self.name, missing_ok=missing_ok)
        for some in batches[1:]:
            self._index.DeleteItems(request(ids=some, validate_only=True))
        return sum(self._index.DeleteItems(request(ids=some)).count for some in batches)

    def image(self, item: Id, *, original: bool = False) -> bytes:
        """An item's preview, as a JPEG, or its file if the collection keeps those."""
        request = pb.GetImageRequest(collection=self.name, id=as_id(item), original=original)
        return b"".join(piece.data for piece in self._index.GetImage(request))

    def wait_indexed(self) -> None:
        """Block until background indexing has caught up. Writes are searchable before that."""
        self._index.WaitIndexed(pb.WaitIndexedRequest(collection=self.name))

    # Search

    def search(self, *, limit: int = 10, **query: Unpack[QueryArguments]) -> list[Hit]:
        """The nearest items by cosine, leaving out those given as examples."""
        queries.check_arguments(query, QueryArguments)
        request = pb.SearchRequest(query=self._writer.query(query), limit=as_count(limit, "limit"))
        return read_hits(self._index.Search(request).hits)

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
        return Session(
            self._connection, self._connection.sessions.StartSession(request), self._writer
        )

    def sessions(self) -> Iterator[Session]:
        """Newest first."""
        request = sessions_pb2.ListSessionsRequest(collection=self.name)
        replies = pages(self._connection.sessions.ListSessions, request)
        return (
            Session(self._connection, each, self._writer)
            for reply in replies
            for each in reply.sessions
        )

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
