"""A collection's tags: the vocabulary, files, models, and completing and reviewing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pathwood import rules, wire
from pathwood.connection import Connection, pages
from pathwood.errors import InvalidArgument, quote
from pathwood.exports import write_table
from pathwood.inputs import Id, Ids, PathLike, as_count, as_ids, as_list, as_number
from pathwood.job import Job
from pathwood.tables import WeightedTags, read_weighted_tags
from pathwood.tag_imports import Imported, import_tags
from pathwood.v1 import index_pb2
from pathwood.v1 import tags_pb2 as pb

_VERDICTS_AT_ONCE = 5000
_KINDS = wire.enum_names(pb.TagModelKind.DESCRIPTOR)
_STATES = wire.enum_names(pb.TagState.DESCRIPTOR)


@dataclass(frozen=True, slots=True)
class Suggestion:
    tag: str
    score: float
    """The calibrated confidence, from 0 to 1."""
    because: list[str]
    """The known tags that led to it, the strongest first."""


class Suggestions(list[Suggestion]):
    """Best first."""

    def __init__(self, reply: pb.SuggestTagsResponse) -> None:
        super().__init__(
            [Suggestion(each.tag, each.score, each.because[:]) for each in reply.suggestions]
        )
        self.unknown_tags = reply.unknown_tags[:]
        """The known tags that the model has not learned, and so left out of account."""
        self.model_version = reply.model_version


@dataclass(frozen=True, slots=True)
class Tag:
    name: str
    count: int
    """Items that carry it or a tag under it."""
    machine_count: int
    aliases: list[str]
    blocked: bool


@dataclass(frozen=True, slots=True)
class ItemTag:
    id: str
    tag: str
    confidence: float


@dataclass(frozen=True, slots=True)
class TagModel:
    version: int
    model: str
    live: bool
    metrics: dict[str, float]

    @classmethod
    def read(cls, model: pb.TagModel) -> Self:
        return cls(
            model.version, _KINDS[model.model], model.live, dict(sorted(model.metrics.items()))
        )


Pairs: TypeAlias = Iterable[tuple[Id, str] | ItemTag]


class Tags:
    """Each edit of the vocabulary also covers the tags under those named, and counts the items
    that it changed."""

    def __init__(self, connection: Connection, collection: index_pb2.Collection) -> None:
        self._connection = connection
        self._stub = connection.tags
        self._name = collection.name

    # The vocabulary

    def vocabulary(self) -> list[Tag]:
        """All tags with their counts, by name."""
        replies = self._stub.ListTags(pb.ListTagsRequest(collection=self._name))
        return [
            Tag(tag.name, tag.count, tag.machine_count, tag.aliases[:], tag.blocked)
            for reply in replies
            for tag in reply.tags
        ]

    def rename(self, tag: str, new_name: str) -> int:
        return self._edit(pb.VOCABULARY_EDIT_RENAME, tag, new_name)

    def merge(self, tags: str | Iterable[str], into: str) -> int:
        """Move the tags' items to another tag, and drop the tags."""
        return self._edit(pb.VOCABULARY_EDIT_MERGE, tags, into)

    def alias(self, aliases: str | Iterable[str], tag: str) -> int:
        """Merge, and let the names stand for `tag` in later writes, filters and marks."""
        return self._edit(pb.VOCABULARY_EDIT_ALIAS, aliases, tag)

    def unalias(self, aliases: str | Iterable[str]) -> int:
        return self._edit(pb.VOCABULARY_EDIT_UNALIAS, aliases)

    def block(self, tags: str | Iterable[str]) -> int:
        """Never suggest these, and remove them where they are machine tags."""
        return self._edit(pb.VOCABULARY_EDIT_BLOCK, tags)

    def unblock(self, tags: str | Iterable[str]) -> int:
        return self._edit(pb.VOCABULARY_EDIT_UNBLOCK, tags)

    def add(self, tags: str | Iterable[str]) -> int:
        """List tags that no item carries. With `siglip2`, the next model suggests them by name."""
        return self._edit(pb.VOCABULARY_EDIT_ADD, tags)

    def delete(self, tags: str | Iterable[str]) -> int:
        """Take these off every item, with the tags under them, and forget them."""
        return self._edit(pb.VOCABULARY_EDIT_DELETE, tags)

    # Files

    def import_file(
        self,
        path: PathLike,
        *,
        tag_separator: str | None = None,
        names: PathLike | None = None,
        header: bool = True,
        create_items: bool | None = None,
    ) -> Imported:
        """Replace the given tags of the items in a table. Verdicts and machine tags stay.

        `names` is a table that turns label codes into names. `create_items` adds the ids that are
        missing to a collection of tags alone; by default, that happens if it is empty.
        """
        table = read_weighted_tags(path, tag_separator, names=names, header=header)
        return self.import_table(table, create_items=create_items)

    def import_table(self, table: WeightedTags, *, create_items: bool | None = None) -> Imported:
        """The same, for a table that `pathwood.tables.read_weighted_tags` has read."""
        collection = self._connection.describe(self._name)
        return import_tags(self._connection, collection, table, create_items=create_items)

    def rows(self, *, machine: bool = True, details: bool = False) -> Iterator[dict[str, Any]]:
        """An id and a tag for each tag that an item carries, in the order of ids.

        `details` adds the confidence and the state, and rejected tags at a confidence of 0.
        """
        for reply in self._stub.ExportTags(pb.ExportTagsRequest(collection=self._name)):
            for item in reply.items:
                item_id = item.id
                for tag, confidence, state in zip(
                    item.tags, item.confidences, item.states, strict=True
                ):
                    if state == pb.TAG_STATE_MACHINE and not machine:
                        continue
                    if details:
                        yield {
                            "id": item_id,
                            "tag": tag,
                            "confidence": float(f"{confidence:.6g}"),
                            "state": _STATES[state],
                        }
                    elif state != pb.TAG_STATE_REJECTED:
                        yield {"id": item_id, "tag": tag}

    def export_file(self, path: PathLike, *, machine: bool = True, details: bool = False) -> None:
        """Write `rows` to a .csv, .xlsx, .jsonl or .parquet file."""
        write_table(
            path, export_columns(details=details), self.rows(machine=machine, details=details)
        )

    # Models

    def models(self) -> list[TagModel]:
        """The versions that are kept, newest first."""
        reply = self._stub.ListTagModels(pb.ListTagModelsRequest(collection=self._name))
        return [TagModel.read(each) for each in reply.models]

    def roll_back(self, version: int | None = None) -> TagModel:
        """Make a version the live one; by default, the one before the live one."""
        wanted = 0 if version is None else as_count(version, "version")
        return TagModel.read(
            self._stub.ActivateTagModel(
                pb.ActivateTagModelRequest(collection=self._name, version=wanted)
            )
        )

    def scores(self, ids: Ids) -> tuple[list[str], NDArray[np.float32]]:
        """All tags, and each item's confidence in each; -1 where it would never be suggested."""
        request = pb.ScoreTagsRequest(collection=self._name, ids=as_ids(ids))
        first, *rest = self._stub.ScoreTags(request)
        blocks = [wire.unpack_matrix(reply.confidences) for reply in rest]
        return first.tags[:], np.concatenate([np.empty((0, len(first.tags)), np.float32), *blocks])

    # A whole collection

    def complete(
        self,
        *,
        threshold: float | None = None,
        precision: float | None = None,
        limit: int = 10,
        dry_run: bool = False,
    ) -> Job:
        """Write up to `limit` suggestions for each item as machine tags.

        Give the least confidence, 0.5 by default, or the share of them that should be right. The
        job's outcomes list them, also in a dry run, and its `revert_tags` takes them back.
        """
        if threshold is not None and precision is not None:
            raise InvalidArgument("give a threshold or a precision, not both")
        request = pb.CompleteTagsRequest(
            collection=self._name, limit=as_count(limit, "limit"), dry_run=dry_run
        )
        if threshold is not None:
            request.threshold = as_number(threshold, "threshold")
        if precision is not None:
            request.precision = as_number(precision, "precision")
        return Job(self._connection, self._stub.CompleteTags(request))

    def review_queue(self, tag: str | None = None) -> Iterator[ItemTag]:
        """The machine tags that await a verdict, the least confident first."""
        request = pb.ListReviewQueueRequest(collection=self._name, tag=tag or "")
        replies = pages(self._stub.ListReviewQueue, request)
        return (
            ItemTag(each.id, each.tag, each.confidence)
            for reply in replies
            for each in reply.pending
        )

    def review(self, *, accept: Pairs = (), reject: Pairs = ()) -> int:
        """Store verdicts on (id, tag) pairs. The next training learns from them."""
        verdicts = [
            *(_verdict(pair, True) for pair in accept),
            *(_verdict(pair, False) for pair in reject),
        ]
        # Sorted, so that verdicts that contradict each other meet in one batch.
        batches = wire.slices(sorted(verdicts, key=lambda verdict: verdict.id), _VERDICTS_AT_ONCE)
        name = self._name
        if len(verdicts) > _VERDICTS_AT_ONCE:
            # An alias could be repointed between the batches.
            name = self._connection.describe(name).name
        requests = (pb.ReviewTagsRequest(collection=name, verdicts=some) for some in batches)
        return sum(self._stub.ReviewTags(request).count for request in requests)

    def doubtful(self, limit: int = 100) -> list[ItemTag]:
        """The given tags that the model least believes, the worst first. Waits for a job."""
        request = pb.FindDoubtfulTagsRequest(collection=self._name, limit=as_count(limit, "limit"))
        job = Job(self._connection, self._stub.FindDoubtfulTags(request)).wait()
        return [ItemTag(each.id, each.tag, each.confidence) for each in job.outcomes()]

    def _edit(
        self,
        edit: pb.VocabularyEdit.ValueType,
        tags: str | Iterable[str],
        target: str | None = None,
    ) -> int:
        request = pb.EditVocabularyRequest(
            collection=self._name,
            edit=edit,
            tags=[rules.clean_tag(tag, "the vocabulary") for tag in as_list(tags)],
            target="" if target is None else rules.clean_tag(target, "the vocabulary"),
        )
        return self._stub.EditVocabulary(request).count


def export_columns(*, details: bool) -> Mapping[str, type]:
    return {"id": str, "tag": str} | ({"confidence": float, "state": str} if details else {})


def _verdict(pair: tuple[Id, str] | ItemTag, accepted: bool) -> pb.Verdict:
    if isinstance(pair, ItemTag):
        pair = pair.id, pair.tag
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InvalidArgument(f"{quote(pair)} is not a pair; give a list of (id, tag) pairs")
    item_id = as_ids(pair[0])[0]
    return pb.Verdict(
        id=item_id, tag=rules.clean_tag(pair[1], f"item {quote(item_id)}"), accepted=accepted
    )
