"""`pathwood sessions`: each step of a session as a command, for scripts."""

from pathlib import Path
from typing import Any

import click

from pathwood import Client, Session
from pathwood.exports import print_table
from pathwood_services.cli.options import (
    example_options,
    export_option,
    mark_options,
    method_options,
    query_options,
    wait_option,
    with_client,
)
from pathwood_services.cli.output import Output

session_argument = click.argument("session_id", metavar="SESSION")


@click.group()
def sessions() -> None:
    """Start, mark, export and apply stored searches."""


@sessions.command()
@click.argument("collection")
@query_options
@method_options
@click.option("--ttl", type=float, help="Delete it after this many idle seconds.")
@with_client
def start(client: Client, output: Output, collection: str, **request: Any) -> None:
    """Start a session and show its first page."""
    _show(output, client.collection(collection).start_session(**request))


@sessions.command()
@session_argument
@with_client
def show(client: Client, output: Output, session_id: str) -> None:
    """Show the current page."""
    _show(output, client.session(session_id))


@sessions.command()
@session_argument
@mark_options
@example_options
@with_client
def mark(client: Client, output: Output, session_id: str, **marks: Any) -> None:
    """Play a round. Examples and words join the query."""
    session = client.session(session_id)
    session.mark(**marks)
    _show(output, session)


@sessions.command()
@session_argument
@with_client
def undo(client: Client, output: Output, session_id: str) -> None:
    """Take back the last round."""
    session = client.session(session_id)
    session.undo()
    _show(output, session)


@sessions.command()
@session_argument
@click.option("--limit", type=int, default=100, show_default=True)
@with_client
def ranking(client: Client, output: Output, session_id: str, limit: int) -> None:
    """Show the whole answer so far."""
    output.hits(client.session(session_id).ranking(limit))


@sessions.command()
@session_argument
@export_option
@click.option(
    "--limit", type=int, default=1000, show_default=True, help="The length of the ranking."
)
@with_client
def export(
    client: Client, output: Output, session_id: str, target: Path | None, limit: int
) -> None:
    """Write the ranking and the marks as one table."""
    rows = client.session(session_id).export(target, limit=limit)
    if target:
        output.result({"file": target, "rows": len(rows)}, f"Wrote {len(rows)} rows to {target}")
    elif output.as_json:
        output.result(rows, ())
    else:
        print_table(Session.EXPORT_COLUMNS, rows)


@sessions.command()
@session_argument
@click.argument("tag")
@click.option("--threshold", type=float, help="The least score.  [default: 0.5]")
@click.option("--dry-run", is_flag=True, help="List the items, and write no tag.")
@wait_option
@with_client
def apply(client: Client, output: Output, session_id: str, wait: bool, **request: Any) -> None:
    """Tag everything that the session scores highly. `pathwood jobs revert` takes it back."""
    output.follow(client.session(session_id).apply(**request), wait=wait, listed=["tagged"])


@sessions.command("list")
@click.argument("collection")
@with_client
def list_sessions(client: Client, output: Output, collection: str) -> None:
    """List a collection's sessions, newest first."""
    found = client.collection(collection).sessions()
    output.records(
        ({"id": each.id, "method": each.method, "round": each.round} for each in found),
        ["id", "method", "round"],
    )


@sessions.command()
@session_argument
@with_client
def delete(client: Client, output: Output, session_id: str) -> None:
    """Delete a session."""
    client.session(session_id).delete()
    output.result({"deleted": session_id}, f"Deleted {session_id}")


def _show(output: Output, session: Session) -> None:
    output.page(session.page, session=session.id, round=session.round)
