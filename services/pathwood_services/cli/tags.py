"""`pathwood tags`."""

import itertools
from pathlib import Path
from typing import Any

import click

from pathwood import Client, NotFound
from pathwood.exports import print_table
from pathwood.tables import read_weighted_tags
from pathwood.tagging import export_columns
from pathwood_services.cli.options import FILE, export_option, wait_option, with_client
from pathwood_services.cli.output import SOME_ITEMS_FAILED, Output, outcome_line, tally

_UNMATCHED_SHOWN = 50
_PAIR = ("id", "tag", "confidence")

collection_argument = click.argument("collection")
names_argument = click.argument("names", metavar="TAG...", nargs=-1, required=True)


@click.group()
def tags() -> None:
    """Import, complete, review and tidy tags."""


@tags.command("import")
@collection_argument
@click.argument("file", type=FILE)
@click.option("--tag-separator", help="What stands between several tags in one cell.")
@click.option("--names", type=FILE, help="A table that turns label codes into names.")
@click.option(
    "--header/--no-header", default=True, help="Without one, the columns are id and tags."
)
@click.option(
    "--create-items/--no-create-items",
    default=None,
    help="Add missing ids to a collection of tags alone.  [default: if it is empty]",
)
@with_client
def import_file(
    client: Client,
    output: Output,
    collection: str,
    file: Path,
    tag_separator: str | None,
    create_items: bool | None,
    **form: Any,
) -> None:
    """Replace the given tags of the items in a CSV, JSON Lines or Parquet file.

    A collection that does not exist is created, to hold tags alone.
    """
    table = read_weighted_tags(file, tag_separator, **form)
    try:
        target = client.collection(collection)
    except NotFound:
        output.note(f"Creating collection {collection}, to hold tags alone.")
        target = client.create_collection(collection, encoder=None)
    done = target.tags.import_table(table, create_items=create_items)
    lines = [f"no item matches {row_id!r}" for row_id in done.unmatched[:_UNMATCHED_SHOWN]]
    if (more := len(done.unmatched) - _UNMATCHED_SHOWN) > 0:
        lines.append(f"and {more} more ids, which --json lists")
    if done.unmatched and not target.dimensions:
        lines.append("--create-items would add them")
    counts = {
        "items added": done.added,
        "items updated": done.updated,
        "items unchanged": done.unchanged,
        "items failed": len(done.failures),
        "rows unmatched": done.unmatched_rows,
    }
    lines += map(outcome_line, done.failures)
    output.result(done, [*lines, tally(counts) or "The file has no rows"])
    if done.failures:
        raise SystemExit(SOME_ITEMS_FAILED)


@tags.command()
@collection_argument
@export_option
@click.option(
    "--machine/--no-machine", default=True, help="Include machine tags.  [default: machine]"
)
@click.option("--details", is_flag=True, help="Add confidences, states and rejected tags.")
@with_client
def export(
    client: Client,
    output: Output,
    collection: str,
    target: Path | None,
    machine: bool,
    details: bool,
) -> None:
    """Write an id and a tag for each tag that an item carries."""
    own = client.collection(collection).tags
    if target:
        own.export_file(target, machine=machine, details=details)
        output.result({"file": target}, f"Wrote {target}")
    elif output.as_json:
        output.result(list(own.rows(machine=machine, details=details)), ())
    else:
        print_table(export_columns(details=details), own.rows(machine=machine, details=details))


@tags.command()
@collection_argument
@click.option(
    "--model",
    type=click.Choice(["auto", "bpr", "funksvd", "ease"]),
    default="auto",
    show_default=True,
)
@click.option("--seed", type=int, default=0)
@click.option("--factors", type=int)
@click.option("--epochs", type=int, help="At most; training stops early.")
@click.option("--learning-rate", type=float)
@click.option("--regularisation", type=float)
@wait_option
@with_client
def train(client: Client, output: Output, collection: str, wait: bool, **settings: Any) -> None:
    """Train a model, which goes live when it is done."""
    output.follow(client.collection(collection).train_tags(**settings), wait=wait)


@tags.command()
@collection_argument
@with_client
def models(client: Client, output: Output, collection: str) -> None:
    """List the models that are kept."""
    output.records(
        client.collection(collection).tags.models(), ["version", "model", "live", "metrics"]
    )


@tags.command()
@collection_argument
@click.option("--to", "version", type=int, help="[default: the version before the live one]")
@with_client
def rollback(client: Client, output: Output, collection: str, version: int | None) -> None:
    """Make an earlier model the live one."""
    model = client.collection(collection).tags.roll_back(version)
    output.result(model, f"Version {model.version} ({model.model}) is live")


@tags.command()
@collection_argument
@click.option("--item", help="A stored item.")
@click.option("--image", type=FILE, help="An image file.")
@click.option("--tag", "tags", multiple=True, help="A tag known to apply. Repeat for more.")
@click.option("--limit", type=int, default=10, show_default=True)
@with_client
def suggest(client: Client, output: Output, collection: str, **request: Any) -> None:
    """Suggest missing tags."""
    suggestions = client.collection(collection).suggest_tags(**request)
    if suggestions.unknown_tags:
        output.note(f"The model does not know: {', '.join(suggestions.unknown_tags)}")
    output.records(suggestions, ["tag", "score", "because"])


@tags.command()
@collection_argument
@click.option("--threshold", type=float, help="The least confidence.  [default: 0.5]")
@click.option("--precision", type=float, help="Or the share of the tags that should be right.")
@click.option(
    "--limit", type=int, default=10, show_default=True, help="Tags for each item, at most."
)
@click.option("--dry-run", is_flag=True, help="List the tags, and write none.")
@wait_option
@with_client
def complete(client: Client, output: Output, collection: str, wait: bool, **request: Any) -> None:
    """Write suggestions as machine tags. `pathwood jobs revert` takes them back."""
    output.follow(
        client.collection(collection).tags.complete(**request), wait=wait, listed=["tagged"]
    )


@tags.command()
@collection_argument
@click.option("--tag", help="Only this tag.")
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True)
@with_client
def queue(client: Client, output: Output, collection: str, tag: str | None, limit: int) -> None:
    """List the machine tags that await a verdict, the least confident first."""
    output.records(
        itertools.islice(client.collection(collection).tags.review_queue(tag), limit), _PAIR
    )


@tags.command()
@collection_argument
@click.option("--accept", type=(str, str), multiple=True, metavar="ID TAG", help="Repeat for more.")
@click.option("--reject", type=(str, str), multiple=True, metavar="ID TAG")
@with_client
def review(client: Client, output: Output, collection: str, **verdicts: Any) -> None:
    """Accept or reject tags. The next training learns from it."""
    if not any(verdicts.values()):
        raise click.UsageError("give --accept or --reject; `pathwood tags queue` lists what awaits")
    stored = client.collection(collection).tags.review(**verdicts)
    output.result({"verdicts": stored}, f"{stored} verdicts stored")


@tags.command()
@collection_argument
@click.option("--limit", type=int, default=50, show_default=True)
@with_client
def doubtful(client: Client, output: Output, collection: str, limit: int) -> None:
    """List the given tags that look wrong, the worst first."""
    output.records(client.collection(collection).tags.doubtful(limit), _PAIR)


@tags.command("list")
@collection_argument
@with_client
def list_tags(client: Client, output: Output, collection: str) -> None:
    """List the vocabulary with its counts."""
    output.records(
        client.collection(collection).tags.vocabulary(),
        ["name", "count", "machine_count", "blocked", "aliases"],
    )


@tags.command()
@collection_argument
@click.argument("tag")
@click.argument("new_name")
@with_client
def rename(client: Client, output: Output, collection: str, tag: str, new_name: str) -> None:
    """Rename a tag and those under it."""
    _report(output, client.collection(collection).tags.rename(tag, new_name))


@tags.command()
@collection_argument
@names_argument
@click.option("--into", required=True, metavar="TAG")
@with_client
def merge(
    client: Client, output: Output, collection: str, names: tuple[str, ...], into: str
) -> None:
    """Move tags' items to another tag."""
    _report(output, client.collection(collection).tags.merge(names, into))


@tags.command()
@collection_argument
@names_argument
@click.option("--of", "tag", required=True, metavar="TAG")
@with_client
def alias(
    client: Client, output: Output, collection: str, names: tuple[str, ...], tag: str
) -> None:
    """Merge tags into another, and let their names stand for it from now on."""
    _report(output, client.collection(collection).tags.alias(names, tag))


def _add_plain_edit(name: str, help_text: str) -> None:
    @tags.command(name, help=help_text)
    @collection_argument
    @names_argument
    @with_client
    def edit(client: Client, output: Output, collection: str, names: tuple[str, ...]) -> None:
        _report(output, getattr(client.collection(collection).tags, name)(names))


def _report(output: Output, changed: int) -> None:
    output.result({"items_changed": changed}, f"Done; {changed} items changed")


_add_plain_edit("unalias", "Let aliases be ordinary names again.")
_add_plain_edit("block", "Never suggest tags, and remove them where they are machine tags.")
_add_plain_edit("unblock", "Suggest blocked tags again.")
_add_plain_edit("add", "List tags that no item carries, for siglip2 to suggest by name.")
_add_plain_edit("delete", "Take tags off every item, and forget them.")
