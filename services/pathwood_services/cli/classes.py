"""`pathwood spread` and `pathwood classifiers`."""

from pathlib import Path
from typing import Any

import click

from pathwood import Client
from pathwood_services.cli.options import (
    FILE,
    label_options,
    labels_by_item,
    wait_option,
    with_client,
)
from pathwood_services.cli.output import Output


@click.command()
@click.argument("collection")
@label_options
@click.option(
    "--threshold", type=float, default=0.0, show_default=True, help="The least confidence."
)
@click.option("--dry-run", is_flag=True, help="List the classes, and write no tag.")
@wait_option
@with_client
def spread(
    client: Client, output: Output, collection: str, labels: Path | None, wait: bool, **request: Any
) -> None:
    """Tag a whole collection from a few labelled items."""
    target = client.collection(collection)
    output.follow(
        target.spread_labels(labels_by_item(target, labels), **request),
        wait=wait,
        listed=["tagged"],
    )


@click.group()
def classifiers() -> None:
    """Train and use Optimum-Path Forest classifiers."""


@classifiers.command()
@click.argument("collection")
@click.argument("name")
@label_options
@click.option(
    "--forest",
    type=click.Choice(["supervised", "semi_supervised"]),
    default="supervised",
    show_default=True,
)
@click.option(
    "--plan",
    type=click.Choice(["cheapest_root", "cheapest_class"]),
    default="cheapest_root",
    show_default=True,
)
@click.option(
    "--distance", type=click.Choice(["euclidean", "cosine"]), default="euclidean", show_default=True
)
@wait_option
@with_client
def train(
    client: Client,
    output: Output,
    collection: str,
    name: str,
    labels: Path | None,
    wait: bool,
    **request: Any,
) -> None:
    """Train a classifier, replacing any of the same name."""
    target = client.collection(collection)
    output.follow(
        target.train_classifier(name, labels_by_item(target, labels), **request), wait=wait
    )


@classifiers.command()
@click.argument("collection")
@click.argument("name")
@click.option("--item", multiple=True, help="Repeat for more.")
@click.option("--image", multiple=True, type=FILE, help="Repeat for more.")
@with_client
def predict(
    client: Client,
    output: Output,
    collection: str,
    name: str,
    item: tuple[str, ...],
    image: tuple[Path, ...],
) -> None:
    """Give a class to items and image files."""
    if not item and not image:
        raise click.UsageError("give --item or --image")
    predictions = client.collection(collection).classify(name, item=item, image=list(image))
    rows = (
        {"example": str(example), "label": each.label, "confidence": each.confidence}
        for example, each in zip([*item, *image], predictions, strict=True)
    )
    output.records(rows, ["example", "label", "confidence"])


@classifiers.command("list")
@click.argument("collection")
@with_client
def list_classifiers(client: Client, output: Output, collection: str) -> None:
    """List a collection's classifiers."""
    output.records(client.collection(collection).classifiers(), ["name", "version", "labels"])


@classifiers.command()
@click.argument("collection")
@click.argument("name")
@with_client
def delete(client: Client, output: Output, collection: str, name: str) -> None:
    """Delete a classifier."""
    client.collection(collection).delete_classifier(name)
    output.result({"deleted": name}, f"Deleted {name}")
