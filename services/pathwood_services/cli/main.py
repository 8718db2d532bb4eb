"""The entry point: the tree of commands, and the exit code for each error."""

import json
import sys
from typing import Any, NoReturn

import click

from pathwood import errors
from pathwood_services.cli import (
    aliases,
    canvas,
    classes,
    collections,
    demo,
    encoders,
    evaluate,
    hosting,
    ingest,
    installation,
    items,
    jobs,
    search,
    segment,
    sessions,
    tags,
)

_EXIT_CODES: dict[type[errors.PathwoodError], int] = {
    errors.InvalidArgument: 2,
    errors.LimitExceeded: 2,
    errors.AmbiguousAxes: 2,
    errors.NotFound: 3,
    errors.AlreadyExists: 4,
    errors.Conflict: 4,
    errors.FailedPrecondition: 4,
    errors.Unavailable: 5,
    errors.DeadlineExceeded: 5,
    errors.ResourceExhausted: 5,
    errors.Unauthenticated: 6,
    errors.JobFailed: 7,
    errors.Cancelled: 7,
}
_INTERRUPTED = 130


def _fail(error: errors.PathwoodError, as_json: bool) -> NoReturn:
    described = {"error": {"reason": error.reason, "message": str(error)}}
    click.echo(json.dumps(described) if as_json else f"Error: {error}", err=True)
    sys.exit(_EXIT_CODES.get(type(error), 1))


class _Root(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        as_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except errors.PathwoodError as error:
            _fail(error, as_json)
        except click.UsageError as error:
            if not as_json:
                raise
            _fail(errors.InvalidArgument(error.format_message()), as_json)
        except UnicodeEncodeError as error:
            problem = f"{errors.quote(error.object)} is not valid {error.encoding}"
            _fail(errors.InvalidArgument(f"{problem}; check the terminal's encoding"), as_json)
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)


@click.group(
    cls=_Root,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        demo.demo,
        hosting.serve,
        hosting.worker,
        collections.collections,
        aliases.aliases,
        encoders.encoders,
        ingest.ingest,
        items.items,
        search.search,
        search.facets,
        search.duplicates,
        search.rank,
        search.session,
        sessions.sessions,
        tags.tags,
        classes.spread,
        classes.classifiers,
        segment.segment,
        canvas.canvas,
        jobs.jobs,
        evaluate.evaluate,
        installation.doctor,
        installation.fetch,
    ],
)
@click.version_option(package_name="pathwood")
def main() -> None:
    """Image search that learns from its user."""
