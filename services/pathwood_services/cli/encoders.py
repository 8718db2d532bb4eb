"""`pathwood encoders`."""

from pathlib import Path
from typing import Any

import click

from pathwood import Client
from pathwood_services.cli.options import FILE, settings_option, wait_option, with_client
from pathwood_services.cli.output import Output


@click.group()
def encoders() -> None:
    """Add your own ONNX models, and name or change a collection's encoder."""


@encoders.command()
@click.argument("name")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option("--hub", metavar="REPOSITORY", help="Take it from the Hugging Face hub.")
@click.option("--revision", help="The repository's branch, tag or commit.")
@settings_option("Overrides the model's own files, as in -o image_pooling=mean.")
@with_client
def add(
    client: Client,
    output: Output,
    name: str,
    folder: Path | None,
    hub: str | None,
    revision: str | None,
    options: dict[str, Any],
) -> None:
    """Upload an ONNX image model, or an image and text pair."""
    if misplaced := options.keys() & {"name", "folder", "hub", "revision"}:
        raise click.UsageError(f"{min(misplaced)} is not an option of the model")
    added = client.encoders.add(name, folder, hub=hub, revision=revision, **options)
    reads = "images and words" if added.reads_text else "images"
    output.result(added, f"Added {name}: {reads}, {added.dimensions} dimensions")


@encoders.command("list")
@with_client
def list_encoders(client: Client, output: Output) -> None:
    """List the encoders that were added."""
    output.records(client.encoders, ["name", "dimensions", "reads_text", "origin"])


@encoders.command()
@click.argument("name")
@with_client
def delete(client: Client, output: Output, name: str) -> None:
    """Delete an encoder that no collection uses."""
    client.encoders.delete(name)
    output.result({"deleted": name}, f"Deleted {name}")


@encoders.command("name")
@click.argument("collection")
@click.argument("encoder")
@click.option(
    "--sample",
    "samples",
    type=(str, FILE),
    multiple=True,
    required=True,
    metavar="ID FILE",
    help="A stored item and its image. Repeat for more.",
)
@click.option("--min-cosine", type=float, help="That each sample must reach.  [default: 0.95]")
@with_client
def name_encoder(
    client: Client,
    output: Output,
    collection: str,
    encoder: str,
    samples: list[tuple[str, Path]],
    min_cosine: float | None,
) -> None:
    """Say which encoder made a collection's vectors, after a check on samples."""
    target = client.collection(collection)
    cosines = target.name_encoder(encoder, dict(samples), min_cosine=min_cosine)
    summary = f"{collection} uses {encoder}; the lowest cosine is {min(cosines.values()):.3f}"
    output.result({"encoder": encoder, "cosines": cosines}, summary)


@encoders.command()
@click.argument("collection")
@click.argument("encoder")
@click.option("--from-previews", is_flag=True, help="Accept previews if no originals are kept.")
@wait_option
@with_client
def change(
    client: Client, output: Output, collection: str, encoder: str, from_previews: bool, wait: bool
) -> None:
    """Encode a collection again, then switch at once. Repeat it to resume."""
    job = client.collection(collection).change_encoder(encoder, from_previews=from_previews)
    output.follow(job, wait=wait)


@encoders.command("discard-change")
@click.argument("collection")
@with_client
def discard_change(client: Client, output: Output, collection: str) -> None:
    """Give up an unfinished change of encoder, and free its space."""
    client.collection(collection).discard_encoder_change()
    output.result({"discarded": collection}, f"{collection} keeps its encoder")
