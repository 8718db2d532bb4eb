"""Every index and session call over gRPC as a collection grows; rounds beside Qdrant and a load.

Run `index_speed.py` first: rounds are compared at the sizes for which it left Qdrant's shard.
"""

import itertools
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from engines import Hosted, Qdrant
from grown import Catalogue, Real, grow
from harness import make_parser, peak_megabytes, print_table, serving, timed

import pathwood

_REPEATS = 20
_SESSIONS = 16
_LOAD_SECONDS = 20
_CHEAP = {"price": {"$lt": 0.01}}


def judge(session: pathwood.Session, classes: np.ndarray, wanted: int) -> dict[str, list[str]]:
    marks: dict[str, list[str]] = {"relevant": [], "irrelevant": []}
    for hit in session.page.to_judge:
        liked = hit.id.isdecimal() and classes[int(hit.id)] == wanted
        marks["relevant" if liked else "irrelevant"].append(hit.id)
    return marks


def median_ms(call: Callable[[int], object]) -> str:
    return f"{1000 * statistics.median(timed(call, turn)[0] for turn in range(_REPEATS)):.1f} ms"


def calls(shop: pathwood.Collection, catalogue: Catalogue) -> Iterator[tuple[str, str]]:
    queries, ids = catalogue.queries, list(map(str, range(100)))
    sessions: list[pathwood.Session] = []
    for name, call in {
        "`search`": lambda n: shop.search(vector=queries[n]),
        "… of an item, 1,000 hits": lambda n: shop.search(item=ids[n], limit=1000),
        "… with a filter of 1%": lambda n: shop.search(vector=queries[n], filter=_CHEAP),
        "… with `diversity`": lambda n: shop.search(vector=queries[n], diversity=0.5),
        "… with `collapse`": lambda n: shop.search(vector=queries[n], collapse=True),
        "`search_page`": lambda n: shop.search_page(vector=queries[n]),
        "`search_groups`, 3 classes": lambda n: shop.search_groups(
            "class", vector=queries[n], limit=3
        ),
        "`search_batch` of 100": lambda _: shop.search_batch(queries[:100]),
        "`facets`": lambda _: shop.facets("class"),
        "`count`": lambda _: shop.count(),
        "… with a filter": lambda _: shop.count(_CHEAP),
        "`get` of 100": lambda _: shop.get(ids),
        "`scroll`, 100": lambda _: shop.scroll(limit=100),
        "… with that filter": lambda _: shop.scroll(_CHEAP, limit=100),
        "`rank`": lambda n: shop.rank(item=ids[n], relevant=ids[50:55], irrelevant=ids[55:60]),
        "`start_session`": lambda n: sessions.append(shop.start_session(item=ids[n])),
        "`mark`": lambda n: sessions[n].mark(
            **judge(sessions[n], catalogue.classes, catalogue.classes[n])
        ),
        "`ranking` of 500": lambda n: sessions[n].ranking(500),
        "`undo`": lambda n: sessions[n].undo(),
        "Resuming a session": lambda n: sessions[n].refresh(),
        "Deleting a session": lambda n: sessions[n].delete(),
        "`upsert` of one, then `search`": lambda n: (
            shop.upsert([f"new {n}"], vectors=queries[n : n + 1]),
            shop.search(vector=queries[n]),
        ),
        "`update` of one": lambda n: shop.update([f"new {n}"], add_tags=["sale"]),
        "`delete` of one, then `search`": lambda n: (
            shop.delete([f"new {n}"]),
            shop.search(vector=queries[n]),
        ),
    }.items():
        yield name, median_ms(call)


def rounds(shop: pathwood.Collection, catalogue: Catalogue, peer: Hosted) -> list[str]:
    """Ten sessions, each timed in the rounds that bring it to 50 and to 200 marks."""
    times: dict[int, list[tuple[float, float]]] = {50: [], 200: []}
    for query in range(10):
        session, given = shop.start_session(item=str(query)), {"relevant": [], "irrelevant": []}
        for count in range(10, 201, 10):
            marks = judge(session, catalogue.classes, catalogue.classes[query])
            for kind, own in marks.items():
                given[kind] += map(int, own)
            for _ in range(3 if count in times else 0):
                ours = timed(lambda: session.mark(**marks))[0]  # noqa: B023
                session.undo()
                vectors = (catalogue.vectors[own] for own in given.values())
                times[count].append((ours, peer.call("best_score", *vectors)))
            session.mark(**marks)
    medians = (np.median(pairs, axis=0) for pairs in times.values())
    return [
        f"{1000 * ours:.1f} / {1000 * theirs:.1f} ms, {ours / theirs:.2f}×"
        for ours, theirs in medians
    ]


def synced_write(folder: Path) -> str:
    """A round commits once, and SQLite then syncs about so much of its log."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        return median_ms(lambda _: (file.write(bytes(48 << 10)), os.fsync(file.fileno())))


def keep_loading(address: str, real: Real) -> float:
    """The items a second that a bulk load adds."""
    vectors, added = grow(real.vectors, 200_000, seed=3)[0], 0
    with pathwood.Client(address) as client:
        shop, end = client.collection("shop"), time.monotonic() + _LOAD_SECONDS
        while time.monotonic() < end and len(some := vectors[added : added + 10_000]):
            shop.upsert([f"loaded {added + n}" for n in range(len(some))], vectors=some)
            added += len(some)
        return added / (time.monotonic() - end + _LOAD_SECONDS)


def crowd(
    shop: pathwood.Collection, catalogue: Catalogue, going_on: Callable[[], bool]
) -> np.ndarray:
    """The seconds of each round of sessions that never pause. Any error ends the benchmark."""

    def play(player: int) -> list[float]:
        times = []
        for query in itertools.takewhile(lambda _: going_on(), itertools.count(player, _SESSIONS)):
            session = shop.start_session(item=str(query))
            for _ in range(5):
                marks = judge(session, catalogue.classes, catalogue.classes[query])
                times.append(timed(lambda: session.mark(**marks))[0])  # noqa: B023
        return times

    with ThreadPoolExecutor(_SESSIONS) as players:
        return np.concatenate(list(players.map(play, range(_SESSIONS))))


def under_load(
    shop: pathwood.Collection, catalogue: Catalogue, address: str, real: Real
) -> Iterator[tuple[str, str]]:
    end = time.monotonic() + _LOAD_SECONDS / 2
    alone = crowd(shop, catalogue, lambda: time.monotonic() < end)
    before = shop.count()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as loader:
        load = loader.submit(keep_loading, address, real)
        while shop.count() == before and not load.done():
            time.sleep(0.1)
        beside = crowd(shop, catalogue, lambda: not load.done())
    for name, times in (("16 sessions: median, p99", alone), ("… beside a bulk load", beside)):
        yield name, "{:.0f}, {:.0f} ms".format(*1000 * np.percentile(times, (50, 99)))
    yield (
        "… p99 with it, against without",
        f"{np.percentile(beside, 99) / np.percentile(alone, 99):.1f}×",
    )
    yield "… which adds", f"{load.result():,.0f} items/s"


def measure(real: Real, count: int, shard: Path) -> Iterator[tuple[str, str]]:
    catalogue = Catalogue.of(real, count)
    ids, metadata = list(map(str, range(count))), catalogue.metadata(slice(None))

    def memory(pid: int) -> str:
        return f"{psutil.Process(pid).memory_info().rss / 1e6:.0f} MB"

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        with serving(work) as server:
            shop = server.client.create_collection("shop", dimensions=384)
            yield "The server's memory, empty", memory(server.pid)
            columns = {"vectors": catalogue.vectors, "metadata": metadata}
            yield "Bulk `upsert`", f"{timed(lambda: shop.upsert(ids, **columns))[0]:.1f} s"
            yield "… then `wait_indexed`", f"{timed(shop.wait_indexed)[0]:.1f} s"
            yield (
                "… memory then, and its peak",
                f"{memory(server.pid)}, {peak_megabytes(server.pid):.0f} MB",
            )
        yield (
            "The data folder",
            f"{sum(each.stat().st_size for each in work.rglob('*')) / 1e6:,.0f} MB",
        )
        if shard.exists():
            with (
                serving(work, "index") as index,
                serving(work, "harmonic", index=index.address) as ranker,
                serving(work, "sessions", index=index.address, harmonic=ranker.address) as sessions,
                pathwood.Client(index.address, services={"sessions": sessions.address}) as client,
                Hosted(Qdrant, shard) as peer,
            ):
                peer.call("load")
                split = rounds(client.collection("shop"), catalogue, peer)
        with serving(work) as server:
            shop = server.client.collection("shop")
            yield (
                "The first search after a restart",
                f"{timed(lambda: shop.search(item='0'))[0]:.1f} s",
            )
            shop.wait_indexed()
            shop.search_batch(catalogue.queries)
            yield "… memory after 1,000 more", memory(server.pid)
            yield "A synced write", synced_write(work)
            if shard.exists():
                with Hosted(Qdrant, shard) as peer:
                    peer.call("load")
                    whole = rounds(shop, catalogue, peer)
                titles = (
                    "A round / Qdrant, 50 marks",
                    "… 200 marks",
                    "… services split, 50",
                    "… services split, 200",
                )
                yield from zip(titles, whole + split, strict=True)
            yield from calls(shop, catalogue)
            yield "Memory after all those calls", memory(server.pid)
            yield from under_load(shop, catalogue, server.address, real)
            yield "`duplicates`", f"{timed(shop.duplicates)[0]:.1f} s"
            yield (
                "`delete` by a filter of 1%",
                f"{timed(lambda: shop.delete(filter=_CHEAP))[0]:.2f} s",
            )


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[10_000, 100_000, 200_000, 1_000_000]
    )
    arguments = parser.parse_args()
    corel5k = Real.of(arguments.data / "corel5k", arguments.work)
    for size in arguments.sizes:
        kept = arguments.work / f"corel5k-{size}" / "Qdrant"
        print_table(f"{size:,} × 384 over gRPC", ["", "Measured"], measure(corel5k, size, kept))
