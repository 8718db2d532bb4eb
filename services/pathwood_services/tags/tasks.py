"""The tags service's jobs: training, completing a collection, and finding doubtful tags."""

import heapq
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pathwood.errors import FailedPrecondition, quote
from pathwood.rules import LEVELS
from pathwood.v1 import jobs_pb2, tags_pb2
from pathwood.wire import slices
from pathwood_learning.arrays import Matrix, unit
from pathwood_runtime.catalog.arrays import read_embeddings, read_order
from pathwood_runtime.catalog.collections import Collection, next_tags_version
from pathwood_runtime.catalog.items import StoredItem, all_names, read_items
from pathwood_runtime.catalog.tags import TagState
from pathwood_runtime.jobs.queue import JobKind
from pathwood_runtime.jobs.tagging import DEFAULT_THRESHOLD, Proposal, write_machine_tags
from pathwood_runtime.jobs.work import Work
from pathwood_runtime.options import read_options
from pathwood_services.tags import store, training
from pathwood_services.tags.advisor import Advisor
from pathwood_services.tags.corpus import read_judgements

DEFAULT_LIMIT = 10
_DEFAULT_DOUBTS = 100
_ITEMS_AT_ONCE = 2000
_SCORES_AT_ONCE = 1 << 23


def train(work: Work) -> None:
    options = read_options(tags_pb2.TrainTagsRequest.FromString(work.request), training.Options)
    collection = work.collection()
    sees = options.model is training.ModelKind.AUTO and collection.dimensions
    with work.runtime.catalog.read() as connection:
        order = read_order(connection, collection)
        judgements = read_judgements(connection, collection, order)
        embeddings = read_embeddings(connection, collection, order) if sees else None
    if not order.names:
        raise FailedPrecondition(
            f"collection {quote(collection.name)} is empty; add items with tags, then train"
        )
    name_vectors = _name_vectors(work, collection, judgements.tag_names) if sees else None
    corpus = training.Corpus(judgements.given, judgements.rejected, embeddings, name_vectors)
    try:
        completer = training.train(
            corpus, options, work.report, work.runtime.settings.worker_threads
        )
    except ValueError as error:
        raise FailedPrecondition(str(error)) from None
    registry, metrics = store.tag_models(work.runtime.blobs), dict(completer.metrics)
    model = store.TagModel(completer, judgements.tag_ids)
    stored = registry.store(
        collection, model.to_arrays(), {"model": options.model, "metrics": metrics}
    )
    with work.finish(metrics) as connection:
        registry.publish(connection, collection, store.NAME, stored)
        next_tags_version(connection, collection)


def _name_vectors(work: Work, collection: Collection, names: Sequence[str]) -> Matrix | None:
    if not (
        names and collection.encoder and (encoder := work.runtime.encoder_of(collection)).reads_text
    ):
        return None

    def encode(name: str) -> np.typing.NDArray[np.float32]:
        work.check()
        return encoder.encode_text(name.rpartition(LEVELS)[2].strip() or name)

    with ThreadPoolExecutor(work.runtime.settings.worker_threads) as threads:
        return unit(np.array(list(threads.map(encode, names))))


def threshold_of(request: tags_pb2.CompleteTagsRequest, advisor: Advisor) -> float:
    if not request.HasField("precision"):
        return request.threshold if request.HasField("threshold") else DEFAULT_THRESHOLD
    if (threshold := advisor.completer.threshold_for(round(request.precision, 6))) > 1:
        raise FailedPrecondition(
            f"the model never reached a precision of {request.precision:g} in validation; "
            "ask for less, or train on more tags"
        )
    return threshold


def complete(work: Work) -> None:
    request = tags_pb2.CompleteTagsRequest.FromString(work.request)
    first = _advisor(work)
    threshold, limit = threshold_of(request, first), request.limit or DEFAULT_LIMIT

    def proposals() -> Iterator[Proposal]:
        for advisor, items in _every_item(work, first):
            chances = advisor.confidences(items)
            for row in np.flatnonzero(chances.max(axis=1) >= threshold).tolist():
                # Even at a threshold of 0, a tag that the model rules out is no suggestion.
                columns = np.flatnonzero((chances[row] >= threshold) & (chances[row] > 0))
                for column in columns[
                    np.argsort(-chances[row, columns], kind="stable")[:limit]
                ].tolist():
                    yield Proposal(
                        items[row].name, advisor.names[column], float(chances[row, column])
                    )

    write_machine_tags(work, proposals(), dry_run=request.dry_run)


def find_doubtful(work: Work) -> None:
    limit = tags_pb2.FindDoubtfulTagsRequest.FromString(work.request).limit or _DEFAULT_DOUBTS

    def doubts() -> Iterator[tuple[float, str, str]]:
        for advisor, items in _every_item(work, _advisor(work)):
            known = advisor.matrix([advisor.standing(item.tags).known for item in items])
            support = advisor.completer.support(known, advisor.embeddings(items))
            for item, start, end in zip(items, known.indptr, known.indptr[1:], strict=False):
                # With no other tag and no pixels, there is nothing to doubt a tag by.
                if end - start > 1 or advisor.completer.uses_embeddings:
                    given = {each.tag for each in item.tags if each.state == TagState.GIVEN}
                    for at in range(start, end):
                        if (tag := advisor.names[known.indices[at]]) in given:
                            yield float(support[at]), item.name, tag

    outcomes = [
        jobs_pb2.Outcome(
            id=item, status=jobs_pb2.OUTCOME_STATUS_DOUBTED, tag=tag, confidence=support
        )
        for support, item, tag in heapq.nsmallest(limit, doubts())
    ]
    with work.finish(metrics={}) as connection:
        work.record(connection, outcomes)


def _advisor(work: Work) -> Advisor:
    collection = work.collection()
    with work.runtime.catalog.read() as connection:
        return Advisor(connection, collection, store.tag_models(work.runtime.blobs))


def _every_item(work: Work, advisor: Advisor) -> Iterator[tuple[Advisor, list[StoredItem]]]:
    """Batches of items, each with an advisor that knows of any edit made since the job began."""
    collection = work.collection()
    size = max(1, min(_ITEMS_AT_ONCE, _SCORES_AT_ONCE // len(advisor.names)))
    with work.runtime.catalog.read() as connection:
        names = all_names(connection, collection)
    for number, some in enumerate(slices(names, size)):
        work.report(number * size, len(names))
        if work.collection().tags_version != advisor.tags_version:
            advisor = _advisor(work)
        with work.runtime.catalog.read() as connection:
            found = read_items(connection, collection, some)
        if found:
            yield advisor, [found[name] for name in some if name in found]


TRAIN = JobKind("train_tags", "training", train)
COMPLETE = JobKind("complete_tags", "training", complete)
FIND_DOUBTFUL = JobKind("find_doubtful_tags", "training", find_doubtful)
KINDS = (TRAIN, COMPLETE, FIND_DOUBTFUL)
