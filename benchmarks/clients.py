"""What a call costs through the asyncio client, against the sync one on the same server."""

import argparse
import asyncio
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import fresh_server, print_table

import pathwood

ITEMS, DIMENSIONS = 5000, 384
VECTORS = np.random.default_rng(0).normal(size=(ITEMS, DIMENSIONS)).astype("f4")
CALLS: dict[str, Callable[[Any], Any]] = {
    "count": lambda own: own.count(),
    "search, 10 hits": lambda own: own.search(vector=VECTORS[0]),
    "get, 10 items": lambda own: own.get(range(10)),
    "rank, 20 marks": lambda own: own.rank(item=0, relevant=range(1, 6), irrelevant=range(6, 21)),
    "upsert, 1 item": lambda own: own.upsert([0], VECTORS[:1]),
}


async def compare(address: str, blocking: pathwood.Collection, repeats: int) -> list[list[str]]:
    rows = []
    async with pathwood.AsyncClient(address) as client:
        awaiting = await client.collection(blocking.name)
        for name, call in CALLS.items():
            sync, twin = [], []
            for _ in range(repeats):
                started = time.perf_counter()
                call(blocking)
                between = time.perf_counter()
                await call(awaiting)
                sync.append(between - started)
                twin.append(time.perf_counter() - between)
            started = time.perf_counter()
            await asyncio.gather(*(call(awaiting) for _ in range(repeats)))
            together = (time.perf_counter() - started) / repeats
            seconds = statistics.median(sync), statistics.median(twin), together
            rows.append([name, *(f"{1000 * each:.2f}" for each in seconds)])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=300, help="calls for each figure")
    repeats = parser.parse_args().repeats
    with fresh_server() as server:
        collection = server.client.create_collection("vectors", dimensions=DIMENSIONS)
        collection.upsert(range(ITEMS), VECTORS)
        collection.wait_indexed()
        rows = asyncio.run(compare(server.address, collection, repeats))
    print_table("Milliseconds a call", ["Call", "Sync", "Asyncio", f"{repeats} at once"], rows)


if __name__ == "__main__":
    main()
