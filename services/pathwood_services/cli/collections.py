"""`pathwood collections`."""

from typing import Any, Literal

import click

from pathwood import Client, Collection
from pathwood_services.cli.options import with_client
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
    """Create, list and delete collections."""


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
