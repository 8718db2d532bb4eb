"""`pathwood aliases`."""

import click

from pathwood import Client
from pathwood_services.cli.options import with_client
from pathwood_services.cli.output import Output


@click.group()
def aliases() -> None:
    """Give collections second names, which can be repointed."""


@aliases.command()
@click.argument("alias")
@click.argument("collection")
@with_client
def create(client: Client, output: Output, alias: str, collection: str) -> None:
    """Let ALIAS stand for COLLECTION."""
    _show(output, alias, client.create_alias(alias, collection))


@aliases.command()
@click.argument("alias")
@click.argument("collection")
@with_client
def repoint(client: Client, output: Output, alias: str, collection: str) -> None:
    """Switch ALIAS to COLLECTION, in one step."""
    _show(output, alias, client.repoint_alias(alias, collection))


@aliases.command("list")
@click.argument("collection", required=False)
@with_client
def list_aliases(client: Client, output: Output, collection: str | None) -> None:
    """List all aliases, or those of one collection."""
    found = client.aliases(collection).items()
    output.records(
        ({"alias": alias, "collection": target} for alias, target in found), ["alias", "collection"]
    )


@aliases.command()
@click.argument("alias")
@with_client
def delete(client: Client, output: Output, alias: str) -> None:
    """Delete an alias. Its collection stays."""
    client.delete_alias(alias)
    output.result({"deleted": alias}, f"Deleted the alias {alias}")


def _show(output: Output, alias: str, collection: str) -> None:
    output.result({"alias": alias, "collection": collection}, f"{alias} stands for {collection}")
