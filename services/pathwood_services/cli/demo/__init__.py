"""`pathwood demo`: a feedback search from start to finish, on a server of its own."""

from pathlib import Path

import click

from pathwood_services.cli.options import json_option
from pathwood_services.cli.output import Output


@click.command()
@click.option(
    "--photos",
    type=click.Path(path_type=Path),
    help="Use a sample of this folder, and not drawings.",
)
@click.option("--encoder", help="[default: classic for drawings, dinov2-small for photos]")
@click.option(
    "--sheet",
    type=click.Path(dir_okay=False, path_type=Path),
    default="pathwood-demo/contact-sheet.jpg",
    show_default=True,
    help="Where to write the contact sheet.",
)
@json_option
def demo(photos: Path | None, encoder: str | None, sheet: Path, as_json: bool) -> None:
    """Watch a simulated user's marks improve a search.

    Photos that lie in subfolders are searched for their subfolder. Otherwise each photo is cut
    into pieces, and one piece is searched for the others.
    """
    from pathwood_services.cli.demo.run import run_demo

    run_demo(Output(as_json), photos, encoder or ("dinov2-small" if photos else "classic"), sheet)
