"""Collections with their tags and sessions, for asyncio."""

from collections.abc import Callable
from functools import partial
from typing import Self

from pathwood.aio.bridge import run_in_thread, run_on_loop
from pathwood.aio.job import AsyncJob, relayed
from pathwood.aio.twins import Twin, chained, in_thread, iterated, on_loop
from pathwood.collection import Collection
from pathwood.inputs import PathLike
from pathwood.results import Mark, Page
from pathwood.session import Session
from pathwood.tagging import Tags


class AsyncSession(Twin[Session]):
    """Each round is on the server's disk before `mark` returns."""

    EXPORT_COLUMNS = Session.EXPORT_COLUMNS

    id: str
    collection: str
    method: str
    round: int

    mark = on_loop(Session.mark)
    undo = on_loop(Session.undo)
    ranking = on_loop(Session.ranking)
    export = in_thread(Session.export)
    apply = on_loop(Session.apply, AsyncJob)
    refresh = chained(Session.refresh)
    delete = on_loop(Session.delete)

    async def page(self) -> Page:
        """The page of the last round that this handle saw."""
        return await run_on_loop(lambda: self._sync.page)

    async def marks(self) -> list[Mark]:
        """Every mark, in the order given. A later one replaces an earlier one on the same thing."""
        return await run_on_loop(lambda: self._sync.marks)


class AsyncTags(Twin[Tags]):
    """A collection's vocabulary, tag files and tag models, and completing and reviewing."""

    vocabulary = on_loop(Tags.vocabulary)
    rename = on_loop(Tags.rename)
    merge = on_loop(Tags.merge)
    alias = on_loop(Tags.alias)
    unalias = on_loop(Tags.unalias)
    block = on_loop(Tags.block)
    unblock = on_loop(Tags.unblock)
    delete = on_loop(Tags.delete)
    add = on_loop(Tags.add)

    import_file = in_thread(Tags.import_file)
    import_table = in_thread(Tags.import_table)
    rows = iterated(Tags.rows)
    export_file = in_thread(Tags.export_file)

    models = on_loop(Tags.models)
    roll_back = on_loop(Tags.roll_back)
    scores = in_thread(Tags.scores)

    complete = on_loop(Tags.complete, AsyncJob)
    review_queue = iterated(Tags.review_queue)
    review = on_loop(Tags.review)
    doubtful = on_loop(Tags.doubtful)


class AsyncCollection(Twin[Collection]):
    """A handle that was opened by an alias has that as its name, and follows it when repointed."""

    name: str

    refresh = chained(Collection.refresh)

    plan_ingest = in_thread(Collection.plan_ingest)
    upsert = in_thread(Collection.upsert)
    get = on_loop(Collection.get)
    items = iterated(Collection.items)
    count = on_loop(Collection.count)
    delete = on_loop(Collection.delete)
    update = on_loop(Collection.update)
    scroll = on_loop(Collection.scroll)
    export = in_thread(Collection.export)
    image = on_loop(Collection.image)
    wait_indexed = on_loop(Collection.wait_indexed)

    search = on_loop(Collection.search)
    search_page = on_loop(Collection.search_page)
    search_groups = on_loop(Collection.search_groups)
    search_batch = in_thread(Collection.search_batch)
    facets = on_loop(Collection.facets)
    duplicates = on_loop(Collection.duplicates)

    rank = on_loop(Collection.rank)
    start_session = on_loop(Collection.start_session, AsyncSession)
    sessions = iterated(Collection.sessions, AsyncSession)

    train_tags = on_loop(Collection.train_tags, AsyncJob)
    suggest_tags = on_loop(Collection.suggest_tags)
    spread_labels = on_loop(Collection.spread_labels, AsyncJob)
    train_classifier = on_loop(Collection.train_classifier, AsyncJob)
    classify = on_loop(Collection.classify)
    classifiers = on_loop(Collection.classifiers)
    delete_classifier = on_loop(Collection.delete_classifier)

    name_encoder = on_loop(Collection.name_encoder)
    change_encoder = on_loop(Collection.change_encoder, AsyncJob)
    discard_encoder_change = on_loop(Collection.discard_encoder_change)

    @property
    def tags(self) -> AsyncTags:
        return AsyncTags(self._sync.tags)

    async def encoder(self) -> str | None:
        return await run_on_loop(lambda: self._sync.encoder)

    async def dimensions(self) -> int:
        return await run_on_loop(lambda: self._sync.dimensions)

    async def keep(self) -> str:
        return await run_on_loop(lambda: self._sync.keep)

    async def resolve(self) -> Self:
        """A handle that stays with the collection which this one stands for now."""
        return type(self)(await run_on_loop(self._sync.resolve))

    async def ingest(
        self,
        folder: PathLike,
        *,
        tags: PathLike | None = None,
        metadata: PathLike | None = None,
        tag_separator: str | None = None,
        prefix: str = "",
        prune: bool = False,
        progress: Callable[[AsyncJob], object] | None = None,
    ) -> AsyncJob:
        """As `Collection.ingest`. `progress` may be async. Cancelling this cancels the job."""
        send = partial(
            self._sync.ingest,
            folder,
            tags=tags,
            metadata=metadata,
            tag_separator=tag_separator,
            prefix=prefix,
            prune=prune,
            progress=relayed(progress, AsyncJob),
        )
        return AsyncJob(await run_in_thread(send))
