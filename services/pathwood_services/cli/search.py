"""`pathwood search`, `facets`, `duplicates`, `rank` and `session`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from pathwood import Client, Example, Hit, InvalidArgument
from pathwood.errors import quote
from pathwood.queries import NEAR_COPY
from pathwood_services.cli.options import (
    filter_option,
    mark_options,
    method_options,
    query_options,
    with_client,
)
from pathwood_services.cli.output import Output, hit_lines

_EXAMPLE_FIELDS = ("item", "vector", "image", "text", "box")


@click.command()
@click.argument("collection")
@query_options
@click.option("--limit", type=int, default=10, show_default=True, help="Hits, or groups.")
@click.option("--min-score", type=float, help="Leave out hits that score less.")
@click.option("--recall", type=float, help="The share of the true hits to find; 1 is exact.")
@click.option("--diversity", type=float, help="From 0 to 1: prefer hits unlike those before.")
@click.option("--group-by", metavar="FIELD", help="Group hits by a metadata field, or by tags.")
@click.option("--group-size", type=int, help="Hits in each group.  [default: 1]")
@click.option("--cursor", help='Give one page: "" for the first, then the cursor that it gives.')
@click.option(
    "--batch",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Search for each row of a .npy matrix, or each line of JSON Lines.",
)
@with_client
def search(
    client: Client,
    output: Output,
    collection: str,
    group_by: str | None,
    group_size: int | None,
    cursor: str | None,
    batch: Path | None,
    **query: Any,
) -> None:
    """Find the items nearest to examples or words.

    A line of a batch is a vector, or an example such as {"item": "a.jpg"} or {"text": "snow"}.
    """
    if sum(each is not None for each in (group_by, cursor, batch)) > 1:
        raise click.UsageError("--group-by, --cursor and --batch do not go together; choose one")
    if group_size is not None and group_by is None:
        raise click.UsageError("--group-size needs --group-by")
    target = client.collection(collection)
    if batch is not None:
        results = target.search_batch(_read_batch(batch), **query)
        output.result(results, _headed((f"query {n}", hits) for n, hits in enumerate(results, 1)))
    elif group_by is not None:
        groups = target.search_groups(group_by, 1 if group_size is None else group_size, **query)
        output.result(groups, _headed((group.value, group.hits) for group in groups))
    elif cursor is not None:
        page = target.search_page(cursor, **query)
        output.result(page, hit_lines(page.hits))
        if page.cursor and not output.as_json:
            output.note(f"For the next page: --cursor {page.cursor}")
    else:
        output.hits(target.search(**query))


def _headed(parts: Iterable[tuple[object, Sequence[Hit]]]) -> Iterator[str]:
    for heading, hits in parts:
        yield from [f"{heading}:", *hit_lines(hits)]


def _read_batch(path: Path) -> Any:
    if path.suffix.lower() != ".npy":
        lines = enumerate(path.read_bytes().splitlines(), 1)
        return [_read_example(line, number) for number, line in lines if line.strip()]
    try:
        return np.load(path)
    except (EOFError, ValueError):
        raise InvalidArgument(
            f"{quote(path.name)} is not a matrix of numbers; write it with numpy.save"
        ) from None


def _read_example(line: bytes, number: int) -> Example:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        value = None
    if isinstance(value, list):
        return Example(vector=value)
    if not isinstance(value, dict) or not value or value.keys() - _EXAMPLE_FIELDS:
        raise InvalidArgument(
            f"line {number} is not a query; give a JSON list of numbers, "
            f"or an object with some of {', '.join(_EXAMPLE_FIELDS)}"
        )
    return Example(**value)


@click.command()
@click.argument("collection")
@click.argument("field")
@filter_option
@click.option("--limit", type=int, default=10, show_default=True)
@with_client
def facets(client: Client, output: Output, collection: str, field: str, **options: Any) -> None:
    """Count the commonest values of a metadata field, or of "tags"."""
    counted = client.collection(collection).facets(field, **options)
    output.records(({"value": value, "count": n} for value, n in counted), ("value", "count"))


@click.command()
@click.argument("collection")
@filter_option
@click.option(
    "--cosine", type=float, default=NEAR_COPY, show_default=True, help="How alike copies are."
)
@with_client
def duplicates(client: Client, output: Output, collection: str, **options: Any) -> None:
    """List the groups of near-copies: a line for each, with tabs between its ids."""
    groups = client.collection(collection).duplicates(**options)
    output.result(groups, map("\t".join, groups))


@click.command()
@click.argument("collection")
@query_options
@mark_options
@method_options
@with_client
def rank(client: Client, output: Output, collection: str, **request: Any) -> None:
    """Rank from examples and marks, storing nothing."""
    output.page(client.collection(collection).rank(**request))


@click.command()
@click.argument("collection", required=False)
@click.option("--resume", metavar="SESSION", help="Go on with an earlier session.")
@query_options
@method_options
@with_client
def session(
    client: Client, output: Output, collection: str | None, resume: str | None, **request: Any
) -> None:
    """Search interactively: look, mark, and get a better page."""
    from pathwood_services.cli.dialogue import converse

    if resume:
        current = client.session(resume)
    elif collection:
        current = client.collection(collection).start_session(**request)
    else:
        raise click.UsageError("name a COLLECTION and an example, or give --resume")
    converse(client.collection(current.collection), current)
    output.note(f"To go on later: pathwood session --resume {current.id}")
    output.result({"session": current.id, "round": current.round, "ranking": current.ranking()}, ())
