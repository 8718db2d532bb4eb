"""`pathwood canvas`."""

from pathlib import Path
from typing import Any

import click

from pathwood import Canvas, Client, Segmentation
from pathwood.exports import replacing
from pathwood_services.cli.options import FILE, Numbers, settings_option, stacked, with_client
from pathwood_services.cli.output import Output
from pathwood_services.cli.segment_options import (
    EXISTING,
    background_option,
    layout_options,
    name_argument,
    result_options,
)

slice_option = settings_option("The slice, such as z=40.", "--at", "at")
canvas_arguments = stacked(name_argument, click.argument("canvas_name", metavar="CANVAS"))


@click.group()
def canvas() -> None:
    """Paint on a segmenter's images, one stroke at a time."""


@canvas.command()
@name_argument
@click.argument("files", metavar="FILE...", type=EXISTING, nargs=-1, required=True)
@click.option("--name", "canvas_name", help="[default: the first file's]")
@layout_options
@with_client
def add(
    client: Client,
    output: Output,
    name: str,
    files: tuple[Path, ...],
    canvas_name: str | None,
    **layout: Any,
) -> None:
    """Store an image: one file, a DICOM folder, or a file for each channel."""
    image = files if len(files) > 1 else files[0]
    added = client.segmenter(name).add_image(image, canvas_name or files[0].name, **layout)
    output.result(describe_canvas(added), f"Added {added.name}: {added.shape} along {added.axes}")


@canvas.command("list")
@name_argument
@with_client
def list_canvases(client: Client, output: Output, name: str) -> None:
    """List a segmenter's images."""
    found = map(describe_canvas, client.segmenter(name).canvases())
    output.records(found, ["name", "axes", "shape", "channels", "strokes"])


@canvas.command()
@canvas_arguments
@click.argument("points", metavar="X,Y...", type=Numbers(), nargs=-1, required=True)
@click.option("--label", type=int, required=True, help="The class, or 0 to erase.")
@click.option("--radius", type=float, default=2, show_default=True)
@slice_option
@with_client
def draw(client: Client, output: Output, name: str, canvas_name: str, **stroke: Any) -> None:
    """Paint along points, and say where to paint next."""
    _show_stroke(output, "Painted", client.segmenter(name).canvas(canvas_name).draw(**stroke))


@canvas.command()
@canvas_arguments
@click.argument("labels", type=FILE)
@background_option
@slice_option
@with_client
def scribble(client: Client, output: Output, name: str, canvas_name: str, **stroke: Any) -> None:
    """Paint a label file over the earlier strokes."""
    _show_stroke(output, "Painted", client.segmenter(name).canvas(canvas_name).scribble(**stroke))


@canvas.command()
@canvas_arguments
@with_client
def undo(client: Client, output: Output, name: str, canvas_name: str) -> None:
    """Take back the last stroke."""
    _show_stroke(output, "Took back", client.segmenter(name).canvas(canvas_name).undo())


@canvas.command()
@canvas_arguments
@click.argument("path", metavar="PNG", type=FILE)
@click.option(
    "--layer",
    type=click.Choice(["image", "labels", "mask", "uncertainty"]),
    default="image",
    show_default=True,
)
@slice_option
@click.option("--box", type=Numbers(), help="LEFT,TOP,RIGHT,BOTTOM.  [default: the whole plane]")
@click.option("--step", type=int, default=0, help="Shrink by this.  [default: to fit 1,024 pixels]")
@click.option("--channel", "channels", type=int, multiple=True, help="From 0. Repeat for more.")
@click.option("--contrast", type=Numbers(), help="The intensities of black and white: LOW,HIGH.")
@with_client
def view(
    client: Client,
    output: Output,
    name: str,
    canvas_name: str,
    path: Path,
    box: list[float] | None,
    **arguments: Any,
) -> None:
    """Write a part of one plane as a screen shows it."""
    from PIL import Image

    if path.suffix.lower() != ".png":
        raise click.UsageError("a view is a PNG; end its name with .png")
    corners = [round(each) for each in box] if box else None
    pixels = client.segmenter(name).canvas(canvas_name).view(box=corners, **arguments)
    with replacing(path) as partial:
        Image.fromarray(pixels).save(partial, "PNG")
    output.result({"files": [path]}, f"Wrote {path}")


@canvas.command("export")
@canvas_arguments
@click.argument("path", metavar="FILE", type=FILE)
@click.option(
    "--write", "kind", default="labels", show_default=True, help="As in `segment predict`."
)
@result_options
@with_client
def export_result(
    client: Client,
    output: Output,
    name: str,
    canvas_name: str,
    path: Path,
    kind: str,
    **arguments: Any,
) -> None:
    """Write the mask, or another result, in the format of the file's suffix."""
    client.segmenter(name).canvas(canvas_name).export(path, kind, **arguments)
    output.result({"files": [path]}, f"Wrote {path}")


def _show_stroke(output: Output, verb: str, result: Segmentation) -> None:
    spots = [
        dict(zip(result.axes.lower(), each.position, strict=True)) for each in result.suggestions
    ]
    places = (" ".join(f"{axis}={at}" for axis, at in spot.items()) for spot in spots)
    output.result(
        {"stroke": result.stroke, "classes": result.classes, "suggestions": spots},
        [f"{verb} stroke {result.stroke}", *(f"Doubtful at {each}" for each in places)],
    )


def describe_canvas(each: Canvas) -> dict[str, Any]:
    fields = ("name", "axes", "shape", "channels", "spacing", "unit", "strokes")
    return {name: getattr(each, name) for name in fields}
