"""Plain searches of a collection."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from numpy.typing import ArrayLike

from pathwood import queries, wire
from pathwood.collection.handle import Handle
from pathwood.inputs import (
    as_count,
    as_number,
)
from pathwood.queries import Example
from pathwood.results import (
    Group,
    Hit,
    HitPage,
    read_hits,
)
from pathwood.searches import (
    SearchArguments,
    as_cursor,
    as_field,
    pack_batches,
    pack_search,
    read_groups,
)
from pathwood.v1 import index_pb2 as pb


class Searching(Handle):
    def search(self, **arguments: Unpack[SearchArguments]) -> list[Hit]:
        """The nearest items by cosine, leaving out those given as examples."""
        return read_hits(
            self._index.Search(pack_search(self._writer, arguments)).hits, self._origin
        )

    def search_page(
        self, cursor: str | None = None, **arguments: Unpack[SearchArguments]
    ) -> HitPage:
        """The hits after an earlier page's `cursor`. Writes in between repeat or skip none."""
        request = pack_search(self._writer, arguments, page_token=as_cursor(cursor))
        reply = self._index.Search(request)
        return HitPage(read_hits(reply.hits, self._origin), reply.next_page_token or None)

    def search_groups(
        self, field: str, size: int = 1, **arguments: Unpack[SearchArguments]
    ) -> list[Group]:
        """The best `limit` values of a metadata field, or tags, each with its `size` best hits."""
        request = pack_search(
            self._writer, arguments, group_by=as_field(field), group_size=as_count(size, "size")
        )
        return read_groups(self._index.Search(request).hits, self._origin)

    def search_batch(
        self, queries: Iterable[Example] | Iterable[ArrayLike], **arguments: Unpack[SearchArguments]
    ) -> list[list[Hit]]:
        """The hits for each Example, or for each row of a matrix."""
        target = self.resolve()
        requests = pack_batches(target._writer, queries, pack_search(target._writer, arguments))
        replies = (reply for request in requests for reply in self._index.SearchBatch(request))
        return [
            read_hits(result.hits, target._origin) for reply in replies for result in reply.results
        ]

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
