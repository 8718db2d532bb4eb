"""A feedback round over HTTP and JSON, against the same round over gRPC.

Each search is played in two sessions with the same marks, one by each protocol, taking turns to
go first. Both keep their connection open, and the time includes encoding and decoding.
"""

import http.client
import json
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import urlsplit

import harness
import numpy as np

from pathwood.v1 import sessions_pb2
from pathwood_services.evaluation.truth import Query

_ROUNDS = 8
_PAGE_SIZES = (10, 50)


def over_grpc(session: str, marks: list[dict]) -> list[str]:
    request = sessions_pb2.AddMarksRequest(session=session, marks=marks)
    return [hit.id for hit in server.client.connection.sessions.AddMarks(request).page.results]


def over_http(session: str, marks: list[dict]) -> list[str]:
    body = json.dumps({"marks": marks}).encode()
    web.request("POST", f"/v1/sessions/{session}/marks", body, {"Content-Type": "application/json"})
    return [hit["id"] for hit in json.load(web.getresponse())["page"]["results"]]


def play(query: Query, page_size: int) -> Iterator[tuple[object, float]]:
    twins = [
        (protocol, collection.start_session(item=query.item, page_size=page_size))
        for protocol in (over_grpc, over_http)
    ]
    shown = [hit.id for hit in twins[0][1].page.results]
    for _ in range(_ROUNDS):
        marks = [{"item": item, "grade": 1 if item in query.wanted else -1} for item in shown]
        pages = []
        for protocol, session in twins:
            seconds, shown = harness.timed(protocol, session.id, marks)
            pages.append(shown)
            yield protocol, seconds
        assert pages[0] == pages[1], "the protocols gave different pages"
        twins.reverse()
    for _, session in twins:
        session.delete()


def measure(page_size: int) -> list[object]:
    warm_up, *queries = truth.queries(arguments.queries + 1, arguments.seed)
    list(play(warm_up, page_size))
    times = defaultdict(list)
    for query in queries:
        for protocol, seconds in play(query, page_size):
            times[protocol].append(1000 * seconds)
    base, own = (np.percentile(times[protocol], [50, 95]) for protocol in (over_grpc, over_http))
    return [page_size, *(f"{each:.1f}" for each in (*base, *own)), f"{own[0] / base[0]:.2f}×"]


arguments = harness.make_parser(__doc__, queries=50).parse_args()
with harness.serving(arguments.work) as server:
    collection, truth = server.labelled(arguments.data / "corel5k")
    web = http.client.HTTPConnection(urlsplit(server.url).netloc)
    harness.print_table(
        f"Milliseconds a round, over {arguments.queries} searches of {_ROUNDS} rounds",
        ["Marks a round", "gRPC median", "gRPC p95", "HTTP median", "HTTP p95", "Ratio of medians"],
        map(measure, _PAGE_SIZES),
    )
