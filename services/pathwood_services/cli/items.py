"""`pathwood items`."""

import itertools
import json
from pathlib import Path
from typing import Any, BinaryIO, Literal

import click

from pathwood import Client, InvalidArgument
from pathwood.errors import quote
from pathwood_services.cli.options import filter_option, with_client
from pathwood_services.cli.output import SOME_ITEMS_FAILED, Output, outcome_line, tally

_COLUMNS = ("id", "tags", "metadata")
_FIELDS = ("id", "vector", "tags", "metadata")


@click.group()
def items() -> None:
    """Store, read and delete single items."""


@items.command()
@click.argument("collection")
@click.argument("file", type=click.File("rb"))
@click.option(
    "--on-error", type=click.Choice(["raise", "skip"]), default="raise", show_default=True
)
@with_client
def upsert(
    client: Client,
    output: Output,
    collection: str,
    file: BinaryIO,
    on_error: Literal["raise", "skip"],
) -> None:
    """Store items from JSON Lines, or from standard input with "-".

    Each line has an "id", and any of "vector", "tags" and "metadata".
    """
    rows = [_read_line(line, number) for number, line in enumerate(file, 1) if line.strip()]
    columns: list[list[Any]] = [[row.get(name) for row in rows] for name in _FIELDS]
    ids, vectors, tags, metadata = columns
    done = client.collection(collection).upsert(
        ids, vectors, tags=tags, metadata=metadata, on_error=on_error
    )
    counts = {
        "added": done.added,
        "updated": done.updated,
        "unchanged": done.unchanged,
        "failed": len(done.failures),
    }
    output.result(
        done, [*map(outcome_line, done.failures), tally(counts) or "The file holds no items"]
    )
    if done.failures:
        raise SystemExit(SOME_ITEMS_FAILED)


@items.command()
@click.argument("collection")
@click.argument("ids", nargs=-1, required=True)
@with_client
def get(client: Client, output: Output, collection: str, ids: tuple[str, ...]) -> None:
    """Show items by id; with --json, their vectors too."""
    output.records(client.collection(collection).get(ids), _COLUMNS)


@items.command("list")
@click.argument("collection")
@filter_option
@click.option("--limit", type=click.IntRange(min=1), help="At most this many.")
@with_client
def list_items(
    client: Client, output: Output, collection: str, filter: Any, limit: int | None
) -> None:
    """List items by id."""
    output.records(itertools.islice(client.collection(collection).items(filter), limit), _COLUMNS)


@items.command()
@click.argument("collection")
@filter_option
@with_client
def count(client: Client, output: Output, collection: str, filter: Any) -> None:
    """Count items."""
    counted = client.collection(collection).count(filter)
    output.result({"count": counted}, str(counted))


@items.command()
@click.argument("collection")
@click.argument("ids", nargs=-1, required=True)
@click.option("--missing-ok", is_flag=True, help="Pass over ids that never existed.")
@with_client
def delete(
    client: Client, output: Output, collection: str, ids: tuple[str, ...], missing_ok: bool
) -> None:
    """Delete items by id."""
    deleted = client.collection(collection).delete(ids, missing_ok=missing_ok)
    output.result({"deleted": deleted}, f"{deleted} deleted")


@items.command()
@click.argument("collection")
@click.argument("item", metavar="ID")
@click.argument("target", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--original", is_flag=True, help="The file as it was sent, if the collection keeps it."
)
@with_client
def image(
    client: Client, output: Output, collection: str, item: str, target: Path, original: bool
) -> None:
    """Save an item's preview, a JPEG, to a new file."""
    data = client.collection(collection).image(item, original=original)
    try:
        with target.open("xb") as file:
            file.write(data)
    except OSError as error:
        raise InvalidArgument(f"cannot write {quote(target)}: {error.strerror}") from None
    output.result({"file": target}, f"Wrote {target}")


def _read_line(line: bytes, number: int) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(
            f"line {number} is not JSON ({error}); put one object on each line"
        ) from None
    if not isinstance(row, dict) or "id" not in row:
        raise InvalidArgument(f'line {number} is not an object with an "id"')
    if (unknown := min(row.keys() - set(_FIELDS), default=None)) is not None:
        raise InvalidArgument(
            f'line {number} has the field {quote(unknown)}; put it inside "metadata"'
        )
    return row
