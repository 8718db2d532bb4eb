"""`pathwood collections`."""

from pathlib import Path
from typing import Any, Literal

import click

from pathwood import Client, Collection
from pathwood_services.cli.options import FILE, on_error_option, with_client
from pathwood_services.cli.output import Output

encoder_option = click.option(
    "--encoder", help="dinov2-small, siglip2, classic or an added one.  [default: dinov2-small]"
)
keep_option = click.option(
    "--keep",
    type=click.Choice(["preview", "original"]),
    default="preview",
    show_default=True,
    help="Of each image.",
)


@click.group()
def collections() -> None:
    """Create, list, export, import and delete collections."""


@collections.command()
@click.argument("name")
@encoder_option
@click.option("--dimensions", type=int, help="Hold your own vectors, of this length.")
@click.option("--tags-only", is_flag=True, help="Hold tags and metadata, and no vectors.")
@keep_option
@with_client
def create(
    client: Client,
    output: Output,
    name: str,
    encoder: str | None,
    dimensions: int | None,
    tags_only: bool,
    keep: Literal["preview", "original"],
) -> None:
    """Create an empty collection."""
    if tags_only and (encoder or dimensions):
        raise click.UsageError("--tags-only goes with neither --encoder nor --dimensions")
    chosen: dict[str, Any] = {"encoder": encoder} if encoder or tags_only else {}
    created = client.create_collection(name, dimensions=dimensions, keep=keep, **chosen)
    output.result(_describe(created), f"Created {name}")


@collections.command("list")
@with_client
def list_collections(client: Client, output: Output) -> None:
    """List collections with their sizes."""
    output.records(
        map(_describe, client.collections()), ["name", "items", "encoder", "dimensions", "keep"]
    )


@collections.command()
@click.argument("name")
@click.confirmation_option(prompt="Delete the collection with its items, sessions and models?")
@with_client
def delete(client: Client, output: Output, name: str) -> None:
    """Delete a collection. The files that it was ingested from are not touched."""
    client.delete_collection(name)
    output.result({"deleted": name}, f"Deleted {name}")


@collections.command()
@click.argument("name")
@click.argument("file", type=FILE)
@with_client
def export(client: Client, output: Output, name: str, file: Path) -> None:
    """Write a whole collection as one Parquet file."""
    count = client.collection(name).export(file)
    output.result({"file": file, "items": count}, f"Wrote {count} items to {file}")


@collections.command("import")
@click.argument("name")
@click.argument("file", type=FILE)
@click.option("--id-column", help="Of a plain table.  [default: id]")
@click.option("--vector-column", help="[default: vector, embedding, or the only list of floats]")
@click.option("--tags-column", help="[default: tags, if it is there]")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Repeat for more.")
@on_error_option
@with_client
def import_file(client: Client, output: Output, name: str, file: Path, **options: Any) -> None:
    """Upsert an export or a plain Parquet table, creating the collection if need be."""
    output.upserted(client.import_collection(name, file, **options))


@collections.command("wait-indexed")
@click.argument("name")
@with_client
def wait_indexed(client: Client, output: Output, name: str) -> None:
    """Wait until background indexing has caught up."""
    client.collection(name).wait_indexed()
    output.result({"indexed": name}, f"{name} is indexed")


def _describe(collection: Collection) -> dict[str, Any]:
    fields = ("name", "encoder", "dimensions", "keep")
    return {name: getattr(collection, name) for name in fields} | {"items": collection.count()}
