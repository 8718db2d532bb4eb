"""The ids that a filter matches, in order, a page at a time."""

import bisect

from pathwood_runtime.catalog.items import all_names
from pathwood_runtime.database import Database
from pathwood_services.index.columns.selection import Selection
from pathwood_services.index.replication.snapshot import Snapshot

_SORTED_SHARE = 0.02


def names_after(
    catalog: Database, snapshot: Snapshot, allowed: Selection, last: str, count: int
) -> list[str]:
    """Few matches are sorted here. Many are picked from the catalog's own order."""
    if allowed.count <= max(count, _SORTED_SHARE * len(snapshot)):
        if "by name" not in allowed.derived:
            allowed.derived["by name"] = snapshot.by_name(allowed.rows)
        rows = allowed.derived["by name"]
        start = bisect.bisect_right(rows, last, key=snapshot.names.__getitem__)
        return snapshot.names_of(rows[start : start + count])
    found: list[str] = []
    step = count * snapshot.living.count // allowed.count + count
    with catalog.read() as connection:
        while len(found) < count and (
            names := all_names(connection, snapshot.collection, last, step)
        ):
            rows, last = snapshot.rows_of(names), names[-1]
            found += snapshot.names_of(rows[(rows >= 0) & allowed.mask[rows]])
    return found[:count]
