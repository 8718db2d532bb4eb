"""Options that several commands share."""

import functools
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import click

import pathwood
from pathwood.channel import DEFAULT_ADDRESS
from pathwood.connection import SERVICES
from pathwood.tables import IdMatcher, read_labels
from pathwood_services.cli.output import Output

Command: TypeAlias = Callable[..., None]

FILE = click.Path(dir_okay=False, path_type=Path)


class Json(click.ParamType[Any]):
    name = "json"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return json.loads(value) if isinstance(value, str) else value
        except (ValueError, RecursionError) as error:
            self.fail(f"it is not JSON ({error})", param, ctx)


class Numbers(click.ParamType[list[float]]):
    name = "numbers"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> list[float]:
        try:
            return [float(part) for part in value.strip("[] ").split(",")]
        except ValueError:
            self.fail("give numbers with commas between them", param, ctx)


def stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator that applies several, listed in the order of the help text."""
    return lambda command: functools.reduce(
        lambda inner, option: option(inner), reversed(options), command
    )


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
address_option = click.option(
    "--address",
    envvar="PATHWOOD_ADDRESS",
    default=DEFAULT_ADDRESS,
    show_default=True,
    help="The server.",
)
filter_option = click.option("--filter", type=Json(), help='Such as \'{"price": {"$lt": 50}}\'.')
export_option = click.option(
    "--output",
    "target",
    type=FILE,
    help="A .csv, .xlsx, .jsonl or .parquet file.  [default: CSV on standard output]",
)
on_error_option = click.option(
    "--on-error", type=click.Choice(["raise", "skip"]), default="raise", show_default=True
)
wait_option = click.option(
    "--wait/--no-wait", default=True, help="Follow the job to its end.  [default: wait]"
)


def connect(address: str, timeout: float | None = None) -> pathwood.Client:
    # The key is not an option, which would show it in the list of processes.
    elsewhere = {name: os.environ.get(f"PATHWOOD_{name.upper()}_ADDRESS") for name in SERVICES}
    services = {name: other for name, other in elsewhere.items() if other}
    return pathwood.Client(
        address, os.environ.get("PATHWOOD_API_KEY"), timeout=timeout, services=services
    )


def with_client(command: Command) -> Command:
    """Add --address and --json, and pass a connected `Client` and an `Output` ahead of the rest."""

    @address_option
    @json_option
    @functools.wraps(command)
    def run(address: str, as_json: bool, **arguments: Any) -> None:
        with connect(address) as client:
            command(client, Output(as_json), **arguments)

    return run


example_options = stacked(
    click.option("--item", multiple=True, help="An example, by id. Repeat for more."),
    click.option("--image", multiple=True, type=FILE, help="An example, as a file."),
    click.option("--text", help="Words."),
    click.option("--vector", type=Numbers(), help="An example, as numbers: 0.1,0.7,..."),
    click.option(
        "--box",
        type=Numbers(),
        metavar="L,T,R,B",
        help="A part of the one item or image, in pixels.",
    ),
    click.option(
        "--mask", type=FILE, help="A part of any shape: a label image, or COCO RLE as .json."
    ),
    click.option("--mask-class", type=int, help="The class to look for, in a mask with several."),
)
query_options = stacked(
    example_options,
    filter_option,
    click.option("--collapse", is_flag=True, help="Show one of each set of near-copies."),
)
mark_options = stacked(
    click.option("--relevant", "-r", multiple=True, metavar="ID", help="Repeat for more."),
    click.option("--irrelevant", "-x", multiple=True, metavar="ID"),
    click.option("--relevant-tag", "relevant_tags", multiple=True, metavar="TAG"),
    click.option("--irrelevant-tag", "irrelevant_tags", multiple=True, metavar="TAG"),
    click.option(
        "--grade",
        "grades",
        type=(str, float),
        multiple=True,
        metavar="ID GRADE",
        callback=lambda _context, _option, pairs: dict(pairs),
        help="From -1 to 1; 0 takes back a mark.",
    ),
)


def _read_settings(
    _context: click.Context, _option: click.Parameter, given: Iterable[str]
) -> dict[str, Any]:
    settings = {}
    for name, _, text in (each.partition("=") for each in given):
        try:
            settings[name.replace("-", "_")] = json.loads(text)
        except ValueError:
            settings[name.replace("-", "_")] = text
    return settings


def settings_option(help: str, *names: str) -> Callable[[Command], Command]:
    """Repeated NAME=VALUE pairs, as a dict."""
    return click.option(
        *(names or ("--option", "-o", "options")),
        multiple=True,
        metavar="NAME=VALUE",
        callback=_read_settings,
        help=help,
    )


method_options = stacked(
    click.option(
        "--method",
        type=click.Choice(["auto", "opf", "harmonic"]),
        default="auto",
        show_default=True,
    ),
    settings_option("For the method."),
    click.option("--page-size", type=int, default=10, show_default=True, help="Results on a page."),
    click.option("--to-judge", type=int, help="Items to ask about.  [default: the page size]"),
    click.option("--tags-to-judge", type=int, help="Tags to ask about.  [default: 2]"),
    click.option("--seed", type=int, default=0),
)
label_options = stacked(
    click.option("--labels", type=FILE, help="A table of id and class."),
    click.option(
        "--tag", "tags", multiple=True, help="A tag that stands for a class. Repeat for more."
    ),
)


def labels_by_item(collection: pathwood.Collection, table: Path | None) -> dict[str, str]:
    """A table's classes, under the ids of the items that its rows match."""
    if table is None:
        return {}
    matcher = IdMatcher({item.id for item in collection.items()})
    return {matcher.match(row_id) or row_id: label for row_id, label in read_labels(table).items()}
