"""`pathwood ingest`."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import click

from pathwood import AlreadyExists, Client, Collection, FailedPrecondition, NotFound, Outcome
from pathwood.errors import quote
from pathwood.ingest import Ingest
from pathwood.v1 import index_pb2
from pathwood_services.cli.collections import encoder_option, keep_option
from pathwood_services.cli.options import FILE, wait_option, with_client
from pathwood_services.cli.output import (
    SOME_ITEMS_FAILED,
    Output,
    outcome_line,
    progress_bar,
    tally,
)

_NO_LIMITS = index_pb2.ItemLimits(
    max_tags=2**32 - 1, max_metadata_bytes=2**32 - 1, max_image_bytes=2**63
)


@click.command()
@click.argument("collection")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--tags", type=FILE, help="A table of id and tag.")
@click.option("--tag-separator", help="What stands between several tags in one cell.")
@click.option("--metadata", type=FILE, help="A table of id and any other columns.")
@click.option("--prefix", default="", help="Put this before each id.")
@click.option("--prune", is_flag=True, help="Delete the items whose files have left this folder.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@encoder_option
@keep_option
@wait_option
@with_client
def ingest(
    client: Client,
    output: Output,
    collection: str,
    folder: Path,
    dry_run: bool,
    encoder: str | None,
    keep: Literal["preview", "original"],
    wait: bool,
    **options: Any,
) -> None:
    """Add a folder's images to a collection, creating it if need be.

    Run it again to resume, or to pick up changes: only new and changed files are sent.
    """
    target = _existing(client, collection, encoder, keep)
    if dry_run:
        plan = (
            target.plan_ingest(folder, **options)
            if target
            else Ingest(folder, **options).plan(_NO_LIMITS, [])
        )
        _print_plan(output, plan)
        return
    if target is None:
        # A mistyped folder or a bad table should not leave an empty collection behind.
        Ingest(folder, **options)
        chosen: dict[str, Any] = {"encoder": encoder} if encoder else {}
        output.note(f"Creating collection {collection}. An encoder's first use downloads it.")
        with suppress(AlreadyExists):
            client.create_collection(collection, keep=keep, **chosen)
        target = client.collection(collection)
    with progress_bar("ingest") as show:
        job = target.ingest(folder, progress=show, **options)
    output.follow(job, wait=wait, listed=("skipped", "failed"))


def _existing(client: Client, name: str, encoder: str | None, keep: str) -> Collection | None:
    try:
        collection = client.collection(name)
    except NotFound:
        return None
    if encoder not in (None, collection.encoder) or keep not in ("preview", collection.keep):
        raise FailedPrecondition(
            f"collection {quote(name)} exists, with the encoder {quote(collection.encoder)} and "
            f"keeping each {collection.keep}; leave out --encoder and --keep, or choose a new name"
        )
    return collection


def _print_plan(output: Output, plan: list[Outcome]) -> None:
    counts = Counter(outcome.status for outcome in plan)
    lines = [outcome_line(outcome) for outcome in plan if outcome.status != "unchanged"]
    output.result(
        {"dry_run": True, "counts": counts, "outcomes": plan}, [*lines, f"Dry run: {tally(counts)}"]
    )
    if counts["failed"]:
        raise SystemExit(SOME_ITEMS_FAILED)
