"""Feedback by `auto` on Corel5k with each pretrained encoder, from an image and from words.

The words of a query are its photo's keywords, and the user wants that photo's class.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from harness import Server, make_parser, print_table, serving

from pathwood.tables import read_tags
from pathwood_services.evaluation.simulation import Protocol, served, simulate

# Without tags, only `siglip2` has anything to match words with.
_RUNS = (
    (None, False, ["image"]),
    ("siglip2", False, ["image", "words", "image and words"]),
    (None, True, ["image", "words"]),
    ("siglip2", True, ["image", "words"]),
)


def measure(
    server: Server, folder: Path, count: int, protocol: Protocol
) -> Iterator[Sequence[object]]:
    table = read_tags(folder / "tags.csv")
    for encoder, tagged, starts in _RUNS:
        collection, truth = server.labelled(folder, encoder, tagged=tagged)
        both = [
            replace(query, text=", ".join(keywords))
            for query in truth.queries(count, protocol.seed)
            if (keywords := table.get(Path(str(query.item)).stem))
        ]
        queries = {
            "image": [replace(query, text=None) for query in both],
            "words": [replace(query, item=None) for query in both],
            "image and words": both,
        }
        for start in starts:
            (scores,) = simulate(served(collection, "auto"), truth, queries[start], protocol)
            setting = [f"`{collection.encoder}`", "yes" if tagged else "no", start, len(both)]
            yield [*setting, *scores.mean(axis=0)]


def main() -> None:
    arguments = make_parser(__doc__, queries=300).parse_args()
    protocol = Protocol(seed=arguments.seed)
    with serving(arguments.work) as server:
        print_table(
            "R-precision by round.",
            ["Encoder", "Tags", "From", "Queries", *range(protocol.rounds + 1)],
            measure(server, arguments.data / "corel5k", arguments.queries, protocol),
        )


if __name__ == "__main__":
    main()
