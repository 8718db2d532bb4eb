"""`pathwood segment`."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from pathwood import Canvas, Client, FailedPrecondition, NotFound, Report, Segmenter, exports
from pathwood.errors import blaming, quote
from pathwood.segmentation.series import SUFFIXES, labelled_images
from pathwood_services.cli.canvas import describe_canvas
from pathwood_services.cli.options import (
    FILE,
    filter_option,
    settings_option,
    wait_option,
    with_client,
)
from pathwood_services.cli.output import Output, progress_bar, table
from pathwood_services.cli.segment_options import (
    EXISTING,
    background_option,
    layout_options,
    name_argument,
    result_options,
)

_FEATURES_SHOWN = 10
_FILE_SUFFIXES = SUFFIXES | {*exports.SUFFIXES, ".json"}

mode_option = click.option(
    "--mode",
    type=click.Choice(["texture", "object"]),
    help="texture for cells and materials, object for things in photos.  [default: texture]",
)
learning_option = settings_option("Such as trees=100 or normalisation=none.")
channel_option = click.option(
    "--channel",
    "channels",
    multiple=True,
    metavar="TEXT",
    help="In a folder: the part of a file's name that marks its channel. Repeat for each.",
)


@click.group()
def segment() -> None:
    """Learn masks from strokes or label files, and apply them."""


@segment.command()
@name_argument
@mode_option
@learning_option
@with_client
def create(
    client: Client, output: Output, name: str, mode: str | None, options: dict[str, Any]
) -> None:
    """Create an empty segmenter."""
    segmenter = client.create_segmenter(name, **_with_mode(options, mode))
    output.result(_describe(segmenter), f"Created {name}")


@segment.command("list")
@with_client
def list_segmenters(client: Client, output: Output) -> None:
    """List segmenters."""
    output.records(map(_describe, client.segmenters()), ["name", "mode", "normalisation", "trees"])


@segment.command()
@name_argument
@learning_option
@with_client
def configure(client: Client, output: Output, name: str, options: dict[str, Any]) -> None:
    """Show a segmenter's options, or change how it learns."""
    segmenter = client.segmenter(name)
    if options:
        segmenter.configure(**options)
    output.result(_describe(segmenter), table(list(segmenter.options.items())))


@segment.command()
@name_argument
@click.argument("label", type=int, required=False)
@click.argument("class_name", metavar="[NAME]", required=False)
@click.option("--colour", default="", help="Such as #56b4e9.  [default: from a palette]")
@with_client
def classes(
    client: Client,
    output: Output,
    name: str,
    label: int | None,
    class_name: str | None,
    colour: str,
) -> None:
    """List the classes that have names or colours, or give one those."""
    if (label is None) != (class_name is None) or (colour and label is None):
        raise click.UsageError("give both a class's LABEL and its NAME")
    segmenter = client.segmenter(name)
    if label is not None and class_name is not None:
        segmenter.name_class(label, class_name, colour)
    styles = ({"label": each, **style._asdict()} for each, style in segmenter.classes.items())
    output.records(styles, ["label", "name", "colour"])


@segment.command()
@name_argument
@click.option("--canvas", help="Delete only this image, with its strokes.")
@click.confirmation_option(prompt="Delete it with its strokes?")
@with_client
def delete(client: Client, output: Output, name: str, canvas: str | None) -> None:
    """Delete a segmenter, or one of its canvases."""
    if canvas is None:
        client.delete_segmenter(name)
    else:
        client.segmenter(name).canvas(canvas).delete()
    output.result({"deleted": canvas or name}, f"Deleted {canvas or name}")


@segment.command()
@name_argument
@click.argument("images", type=EXISTING)
@click.argument("labels", type=EXISTING)
@mode_option
@learning_option
@background_option
@layout_options
@channel_option
@with_client
def train(
    client: Client,
    output: Output,
    name: str,
    images: Path,
    labels: Path,
    mode: str | None,
    options: dict[str, Any],
    background: int,
    channels: tuple[str, ...],
    **layout: Any,
) -> None:
    """Learn from an image and its label file, or from two folders of them with matching names.

    The segmenter is created if need be. A label file replaces what was painted on its image.
    """
    pairs = labelled_images(images, labels, channels)
    segmenter, taught = _open_or_create(client, name, _with_mode(options, mode)), []
    for image_id, (image, truth) in pairs.items():
        with blaming(f"image {quote(image_id)}"):
            canvas = segmenter.add_image(image, image_id, **layout)
            canvas.scribble(truth, background=background, replace=True, predict=False)
        taught.append(canvas.refresh())
    classes = _learnt_classes(taught[-1], background)
    output.result(
        {"canvases": [describe_canvas(each) for each in taught], "classes": classes},
        f"{name} learnt the classes {classes} from {len(taught)} image(s)",
    )


@segment.command()
@name_argument
@click.argument("source", type=EXISTING, required=False)
@click.option("--collection", help="Segment a collection's originals, in place of SOURCE.")
@click.option("--previews", is_flag=True, help="Segment the collection's previews.")
@filter_option
@click.option(
    "--output",
    "target",
    type=click.Path(path_type=Path),
    required=True,
    help="A folder, or for one image a file.",
)
@click.option(
    "--write",
    "outputs",
    multiple=True,
    metavar="KIND[.FORMAT]",
    help="labels, probabilities, uncertainty, overlay, cutout, instances, objects or coco. "
    "Repeat for more.  [default: labels]",
)
@result_options
@layout_options
@channel_option
@wait_option
@with_client
def predict(
    client: Client,
    output: Output,
    name: str,
    source: Path | None,
    collection: str | None,
    previews: bool,
    filter: dict[str, Any] | None,
    target: Path,
    wait: bool,
    channels: tuple[str, ...],
    **arguments: Any,
) -> None:
    """Segment an image, a folder or a collection. Run it again to resume."""
    if (source is None) == (collection is None) or (source and (previews or filter)):
        raise click.UsageError("give either SOURCE, or --collection and its options")
    if source and source.resolve() == target.resolve():
        raise click.UsageError("the results could overwrite SOURCE; give another --output")
    segmenter = client.segmenter(name)
    if target.is_file() or (target.suffix.lower() in _FILE_SUFFIXES and not target.is_dir()):
        kind, *others = arguments.pop("outputs") or ["labels"]
        if others or channels or not source:
            raise click.UsageError("several images or outputs need a folder as --output")
        layout = {each: arguments.pop(each) for each in ("axes", "spacing", "unit")}
        segmenter.open(source, **layout).export(target, kind, **arguments)
        output.result({"files": [target]}, f"Wrote {target}")
        return
    with progress_bar("sending") as show:
        if source:
            batch = segmenter.predict_folder(
                source, channels=channels, exclude=target, progress=show, **arguments
            )
        else:
            items = client.collection(str(collection))
            batch = segmenter.predict_collection(
                items, filter, previews=previews, progress=show, **arguments
            )
    if not wait:
        output.note(f"To fetch the results: pathwood segment results {batch.id} --output FOLDER")
    output.follow(
        batch,
        wait=wait,
        then=lambda: output.note(f"Wrote {len(batch.save(target))} file(s) in {target}"),
    )


@segment.command()
@click.argument("job_id", metavar="JOB")
@click.option("--output", "target", type=click.Path(file_okay=False, path_type=Path), required=True)
@with_client
def results(client: Client, output: Output, job_id: str, target: Path) -> None:
    """Fetch the files that a job has made so far."""
    files = client.batch(job_id).save(target)
    output.result({"files": files}, f"Wrote {len(files)} file(s) in {target}")


@segment.command()
@name_argument
@click.argument("images", type=EXISTING, required=False)
@click.argument("labels", type=EXISTING, required=False)
@click.option(
    "--background",
    type=int,
    metavar="CLASS",
    help="The class of the label files' zeros, or 0 not to judge them.  [default: as in training]",
)
@layout_options
@channel_option
@with_client
def evaluate(
    client: Client,
    output: Output,
    name: str,
    images: Path | None,
    labels: Path | None,
    channels: tuple[str, ...],
    **arguments: Any,
) -> None:
    """Score on images with their true labels, or else on held-out strokes."""
    if images and not labels:
        raise click.UsageError("give LABELS with IMAGES")
    cases = labelled_images(images, labels, channels).values() if images and labels else ()
    report = client.segmenter(name).evaluate(cases, **arguments)
    output.result(report, _report_lines(report))


@segment.command("export")
@name_argument
@click.argument("path", metavar="FILE", type=FILE)
@with_client
def export_model(client: Client, output: Output, name: str, path: Path) -> None:
    """Write the model as one file."""
    client.segmenter(name).save(path)
    output.result({"files": [path]}, f"Wrote {path}")


@segment.command("import")
@name_argument
@click.argument("path", metavar="FILE", type=FILE)
@with_client
def import_model(client: Client, output: Output, name: str, path: Path) -> None:
    """Create a segmenter from a model file."""
    output.result(_describe(client.import_segmenter(name, path)), f"Created {name}")


def _with_mode(options: dict[str, Any], mode: str | None) -> dict[str, Any]:
    if "name" in options:
        raise click.UsageError("the name is not an option; give it as SEGMENTER")
    return options | ({"mode": mode} if mode else {})


def _learnt_classes(canvas: Canvas, background: int) -> list[int]:
    """One pixel's mask is enough to learn them, or to be told that there is only one."""
    try:
        return canvas.segment(visible=dict.fromkeys(canvas.axes, 0), only_visible=True).classes
    except FailedPrecondition as error:
        if background:
            raise
        raise FailedPrecondition(
            f"{error}. If 0 in the label files is a class, give it a number with --background"
        ) from None


def _open_or_create(client: Client, name: str, options: dict[str, Any]) -> Segmenter:
    try:
        segmenter = client.segmenter(name)
    except NotFound:
        return client.create_segmenter(name, **options)
    if differing := [
        each for each, value in options.items() if segmenter.options.get(each) != value
    ]:
        raise click.UsageError(
            f"segmenter {quote(name)} exists with another {differing[0]}; leave that out, use "
            "`pathwood segment configure`, or choose another name"
        )
    return segmenter


def _describe(segmenter: Segmenter) -> dict[str, Any]:
    return {"name": segmenter.name, **segmenter.options}


def _report_lines(report: Report) -> list[str]:
    scores = [[label, *dataclasses.astuple(each)] for label, each in report.classes.items()]
    overall = {
        "accuracy": report.accuracy,
        "G-mean": report.g_mean,
        "out-of-bag error": report.out_of_bag_error,
    }
    features = list(report.importance.items())[:_FEATURES_SHOWN]
    return [
        *table([["class", "pixels", "sensitivity", "Dice", "IoU"], *scores]),
        "",
        *table(list(overall.items())),
        "",
        *table([("feature", "importance"), *features]),
    ]
