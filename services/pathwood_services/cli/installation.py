"""`pathwood doctor` and `pathwood fetch`."""

from pathlib import Path

import click

from pathwood_services.cli.hosting import data_dir_option
from pathwood_services.cli.options import address_option, json_option
from pathwood_services.cli.output import Output, table


@click.command()
@data_dir_option
@address_option
@json_option
def doctor(data_dir: Path | None, address: str, as_json: bool) -> None:
    """Check that this installation works. Nothing is changed or downloaded."""
    from pathwood_services.cli.checks import run_checks

    findings = run_checks(data_dir, address)
    Output(as_json).result(
        findings, table([[each.status, each.name, each.detail] for each in findings])
    )
    if any(each.status == "failed" for each in findings):
        raise SystemExit(1)


@click.command()
@click.argument("names", metavar="[ENCODER]...", nargs=-1)
@json_option
def fetch(names: tuple[str, ...], as_json: bool) -> None:
    """Download and build encoders ahead of time, for use offline.

    ENCODER is dinov2-small, the default, or siglip2. Run this where the server and workers run.
    """
    from pathwood_runtime.encoders import DEFAULT_ENCODER, Encoders
    from pathwood_runtime.settings import load_settings

    folder = load_settings().model_dir
    encoders = [Encoders(folder).get(name) for name in names or [DEFAULT_ENCODER]]
    for encoder in encoders:
        encoder.fetch()
    ready = [encoder.name for encoder in encoders]
    Output(as_json).result(
        {"encoders": ready, "folder": folder}, f"Ready in {folder}: {', '.join(ready)}"
    )
