"""`pathwood items`."""

import itertools
import json
from pathlib import Path
from typing import Any, BinaryIO, Literal

import click

from pathwood import Client, InvalidArgument
from pathwood.errors import quote
from pathwood_services.cli.options import Json, filter_option, on_error_option, stacked, with_client
from pathwood_services.cli.output import Output

_COLUMNS = ("id", "tags", "metadata")
_FIELDS = ("id", "vector", "tags", "metadata")

_choice_options = stacked(
    click.argument("ids", nargs=-1),
    filter_option,
    click.option("--everything", is_flag=True, help="All items, in place of ids or a filter."),
)


@click.group()
def items() -> None:
    """Store, read, update and delete items."""


@items.command()
@click.argument("collection")
@click.argument("file", type=click.File("rb"))
@on_error_option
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
    output.upserted(done)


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
@filter_option
@click.option("--limit", type=click.IntRange(min=1), default=100, show_default=True)
@click.option("--cursor", help="From the page before.")
@with_client
def scroll(
    client: Client, output: Output, collection: str, filter: Any, limit: int, cursor: str | None
) -> None:
    """List one page of items, with the cursor for the next."""
    page = client.collection(collection).scroll(filter, limit=limit, cursor=cursor)
    if output.as_json:
        output.result(page, ())
        return
    output.records(page.items, _COLUMNS)
    if page.cursor:
        output.note(f"For the next page: --cursor {page.cursor}")


@items.command()
@click.argument("collection")
@_choice_options
@click.option("--set", "set_metadata", type=Json(), help="Metadata, such as '{\"price\": 25}'.")
@click.option("--remove", "remove_metadata", multiple=True, metavar="KEY", help="From metadata.")
@click.option("--add-tag", "add_tags", multiple=True, metavar="TAG", help="Repeat for more.")
@click.option("--remove-tag", "remove_tags", multiple=True, metavar="TAG")
@with_client
def update(
    client: Client, output: Output, collection: str, ids: tuple[str, ...], **options: Any
) -> None:
    """Merge a change into the tags and metadata of items, by id or by a filter."""
    done = client.collection(collection).update(ids or None, **options)
    output.result(done, f"{done.updated} updated, {done.unchanged} unchanged")


@items.command()
@click.argument("collection")
@_choice_options
@click.option("--missing-ok", is_flag=True, help="Pass over ids that never existed.")
@with_client
def delete(
    client: Client, output: Output, collection: str, ids: tuple[str, ...], **options: Any
) -> None:
    """Delete items, by id or by a filter."""
    deleted = client.collection(collection).delete(ids or None, **options)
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
