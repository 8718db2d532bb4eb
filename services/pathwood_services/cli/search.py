"""`pathwood search`, `pathwood rank` and `pathwood session`."""

from typing import Any

import click

from pathwood import Client
from pathwood_services.cli.options import mark_options, method_options, query_options, with_client
from pathwood_services.cli.output import Output


@click.command()
@click.argument("collection")
@query_options
@click.option("--limit", type=int, default=10, show_default=True)
@with_client
def search(client: Client, output: Output, collection: str, **query: Any) -> None:
    """Find the items nearest to examples or words."""
    output.hits(client.collection(collection).search(**query))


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
