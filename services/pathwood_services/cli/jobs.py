"""`pathwood jobs`."""

import itertools

import click

from pathwood import Client
from pathwood_services.cli.options import with_client
from pathwood_services.cli.output import Output, describe_job, outcome_line

job_argument = click.argument("job_id", metavar="JOB")


@click.group()
def jobs() -> None:
    """Watch, cancel and inspect long work."""


@jobs.command("list")
@click.argument("collection", required=False)
@click.option("--segmenter", help="Only this segmenter's.")
@click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True)
@with_client
def list_jobs(
    client: Client, output: Output, collection: str | None, segmenter: str | None, limit: int
) -> None:
    """List jobs, newest first."""
    found = itertools.islice(client.jobs(collection, segmenter=segmenter), limit)
    output.records(
        map(describe_job, found),
        ["id", "kind", "collection", "segmenter", "state", "done", "total"],
    )


@jobs.command()
@job_argument
@with_client
def show(client: Client, output: Output, job_id: str) -> None:
    """Show a job as it stands."""
    output.job(client.job(job_id))


@jobs.command()
@job_argument
@with_client
def wait(client: Client, output: Output, job_id: str) -> None:
    """Follow a job to its end."""
    output.follow(client.job(job_id))


@jobs.command()
@job_argument
@with_client
def cancel(client: Client, output: Output, job_id: str) -> None:
    """Stop a job. What it has written stays."""
    output.job(client.job(job_id).cancel())


@jobs.command()
@job_argument
@click.option("--status", help="Only those that were added, failed, tagged and so on.")
@with_client
def outcomes(client: Client, output: Output, job_id: str, status: str | None) -> None:
    """List what a job did with each item."""
    found = list(client.job(job_id).outcomes(status))
    output.result(found, map(outcome_line, found))


@jobs.command()
@job_argument
@with_client
def revert(client: Client, output: Output, job_id: str) -> None:
    """Take back the machine tags that a job wrote."""
    removed = client.job(job_id).revert_tags()
    output.result({"removed": removed}, f"{removed} machine tags removed")
