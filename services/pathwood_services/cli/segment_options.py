"""Options that `pathwood segment` and `pathwood canvas` share."""

from pathlib import Path

import click

from pathwood_services.cli.options import Numbers, stacked

EXISTING = click.Path(exists=True, path_type=Path)

name_argument = click.argument("name", metavar="SEGMENTER")
layout_options = stacked(
    click.option("--axes", help="Such as ZCYX, where the files do not say."),
    click.option("--spacing", type=Numbers(), help="Between pixels, in the order of the axes."),
    click.option("--unit", help="Of the spacing, such as um."),
)
result_options = stacked(
    click.option("--min-size", type=float, default=0, help="Remove smaller regions."),
    click.option(
        "--split", type=float, default=0, help="Split objects whose centres are this far apart."
    ),
    click.option(
        "--class",
        "classes",
        type=int,
        multiple=True,
        help="A class of objects. Repeat for more.  [default: all but the background]",
    ),
)
background_option = click.option(
    "--background",
    type=int,
    default=0,
    metavar="CLASS",
    help="The class of the label files' zeros.  [default: they are unlabelled]",
)
