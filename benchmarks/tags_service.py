"""Tags through the client: how import, training and completion grow, and what a suggestion costs.

The items that grow are synthetic, with 8 of 6,000 tags each.
"""

import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from harness import Server, make_parser, print_table, serving
from tags_speed import TAGS_AN_IMAGE, synthetic_tags

import pathwood
from pathwood.v1 import tags_pb2, tags_pb2_grpc, types_pb2

_CALLS = 2000


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def write_table(path: Path, images: int) -> None:
    """Every other item lacks one of its tags, so that completion has something to find."""
    rows = synthetic_tags(images).indices.reshape(-1, TAGS_AN_IMAGE).tolist()
    with path.open("w") as file:
        file.write("id,tag\n")
        for number, tags in enumerate(rows):
            if number % 2:
                del tags[number // 2 % TAGS_AN_IMAGE]
            file.writelines(f"{number:07},tag {tag}\n" for tag in tags)


def grow(client: pathwood.Client, folder: Path, images: int) -> Sequence[object]:
    table = folder / "tags.csv"
    write_table(table, images)
    collection = client.create_collection(f"tags-{images}", encoder=None)
    jobs = []
    seconds = [
        timed(lambda: collection.tags.import_file(table)),
        timed(lambda: jobs.append(collection.train_tags().wait())),
        timed(lambda: jobs.append(collection.tags.complete(threshold=0.1).wait())),
    ]
    epochs, written = int(jobs[0].metrics["epochs"]), jobs[1].counts.get("tagged", 0)
    return [f"{images:,}", *(f"{each:.1f}" for each in seconds), epochs, f"{written:,}"]


def suggestion_costs(server: Server, name: str) -> Iterator[Sequence[object]]:
    """Medians of calls made in turn. The empty call is gRPC's own health check."""
    collection = server.client.collection(name)
    items = list(itertools.islice(collection.items(), _CALLS))
    with grpc.insecure_channel(server.address) as channel:
        health, stub = health_pb2_grpc.HealthStub(channel), tags_pb2_grpc.TagsServiceStub(channel)
        request = tags_pb2.SuggestTagsRequest
        calls: dict[str, Callable[[pathwood.Item], object]] = {
            "An empty call": lambda _: health.Check(health_pb2.HealthCheckRequest()),
            "For a list of tags": lambda item: stub.SuggestTags(
                request(collection=name, tags=item.tags, limit=5)
            ),
            "For a stored item": lambda item: stub.SuggestTags(
                request(collection=name, example=types_pb2.Example(item=item.id), limit=5)
            ),
            "For a list, by the Python client": lambda item: collection.suggest_tags(
                tags=item.tags, limit=5
            ),
            "For an item, by the Python client": lambda item: collection.suggest_tags(
                item=item, limit=5
            ),
        }
        times: dict[str, list[float]] = {label: [] for label in calls}
        for start in range(0, len(items), 100):
            for label, call in calls.items():
                for item in items[start : start + 100]:
                    began = time.perf_counter()
                    call(item)
                    times[label].append(time.perf_counter() - began)
    medians = {label: statistics.median(own) for label, own in times.items()}
    for label, median in medians.items():
        yield [label, f"{1000 * median:.2f}", f"{median / medians['An empty call']:.1f}×"]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    sizes, costs = arguments.images, ["", "Milliseconds", "Ratio"]
    with serving(arguments.work) as server:
        collection, _ = server.labelled(arguments.data / "corel5k", tagged=True)
        collection.train_tags().wait()
        print_table("Corel5k, with pixels.", costs, suggestion_costs(server, collection.name))
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as server:
        print_table(
            "Seconds through the client.",
            ["Items", "Import", "Training", "Completion", "Epochs", "Tags written"],
            (grow(server.client, Path(folder), images) for images in sizes),
        )
        print_table("6,000 tags.", costs, suggestion_costs(server, f"tags-{sizes[0]}"))


if __name__ == "__main__":
    main()
