"""Printing results, for people or as JSON. Notes and progress go to standard error."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click
import numpy as np

from pathwood import Hit, Job, Outcome, Page, Upserted

SOME_ITEMS_FAILED = 8
"""The exit code of a command that ran to its end and reported bad items."""

_OUTCOMES_SHOWN = 20


@dataclasses.dataclass(frozen=True)
class Output:
    as_json: bool

    def result(self, value: object, text: str | Iterable[str]) -> None:
        """Print `value` as one JSON document, or else the lines of `text`."""
        if self.as_json:
            click.echo(json.dumps(value, default=_plain))
        else:
            for line in [text] if isinstance(text, str) else text:
                click.echo(line)

    def records(self, records: Iterable[Any], columns: Sequence[str]) -> None:
        """Print dataclasses or dicts: whole in JSON, or else these columns of them."""
        rows = [each if isinstance(each, Mapping) else _plain(each) for each in records]
        self.result(rows, table([columns, *([row[name] for name in columns] for row in rows)]))

    def note(self, text: str) -> None:
        click.echo(text, err=True)

    def hits(self, hits: Sequence[Hit]) -> None:
        self.result(hits, hit_lines(hits))

    def page(self, page: Page, **heading: object) -> None:
        self.result(
            {**heading, **_plain(page)},
            [*(f"{k}: {v}" for k, v in heading.items()), *_page_lines(page)],
        )

    def upserted(self, done: Upserted) -> None:
        """Bad items set the exit code."""
        counts = {
            "added": done.added,
            "updated": done.updated,
            "unchanged": done.unchanged,
            "failed": len(done.failures),
        }
        summary = tally(counts) or "The file holds no items"
        self.result(done, [*map(outcome_line, done.failures), summary])
        if done.failures:
            raise SystemExit(SOME_ITEMS_FAILED)

    def job(self, job: Job, listed: Sequence[str] = ("failed",)) -> None:
        """Print a job, with its outcomes of the `listed` statuses."""
        found = {status: job.outcomes(status) for status in listed if job.counts.get(status)}
        if self.as_json:
            outcomes = [outcome for each in found.values() for outcome in each]
            self.result({**describe_job(job), "outcomes": outcomes}, ())
            return
        for status, each in found.items():
            # Every bad item is named. Of the rest, a sample is enough.
            shown = job.counts[status] if status == "failed" else _OUTCOMES_SHOWN
            for _, outcome in zip(range(shown), each, strict=False):
                click.echo(outcome_line(outcome))
            if (more := job.counts[status] - shown) > 0:
                click.echo(f"and {more} more: pathwood jobs outcomes {job.id} --status {status}")
        figures = [
            tally(job.counts),
            *(f"{name} {value:.4g}" for name, value in job.metrics.items()),
            job.error,
        ]
        click.echo(
            f"Job {job.id} {job.state}: {', '.join(filter(None, figures))}".removesuffix(": ")
        )

    def follow(
        self,
        job: Job,
        *,
        wait: bool = True,
        listed: Sequence[str] = ("failed",),
        then: Callable[[], None] = lambda: None,
    ) -> None:
        """Wait for a job under a progress bar, call `then`, and print the job.

        Bad items set the exit code.
        """
        if wait:
            with progress_bar(job.kind) as show:
                try:
                    job.wait(progress=show)
                except KeyboardInterrupt:
                    self.note(f"The job goes on. To stop it: pathwood jobs cancel {job.id}")
                    raise
            then()
        self.job(job, listed)
        if job.counts.get("failed"):
            raise SystemExit(SOME_ITEMS_FAILED)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[Job], None]]:
    """A bar on standard error, if that is a terminal."""
    from rich import console, progress

    terminal = console.Console(stderr=True)
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(
        *columns,
        console=terminal,
        transient=True,
        refresh_per_second=4,
        disable=not terminal.is_terminal,
    ) as bar:
        task = bar.add_task(label, total=None)

        def show(job: Job) -> None:
            waiting = job.state == "queued"
            description = f"{label} (waiting for a worker)" if waiting else label
            bar.update(task, completed=job.done, total=job.total or None, description=description)

        yield show


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    """Lines with the cells in columns."""
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def describe_job(job: Job) -> dict[str, Any]:
    fields = ("id", "kind", "collection", "segmenter", "state", "done", "total", "counts")
    return {name: getattr(job, name) for name in (*fields, "metrics", "error")}


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count)


def hit_lines(hits: Iterable[Hit]) -> list[str]:
    return [f"{hit.score:7.4f}  {hit.id}" for hit in hits]


def outcome_line(outcome: Outcome) -> str:
    if outcome.tag:
        return f"{outcome.status:9} {outcome.id}  {outcome.tag}  {outcome.confidence:.3f}"
    # The id of a bad file may be bad because of what it would do to a terminal.
    name = outcome.id if outcome.id.isprintable() else ascii(outcome.id)
    named = f'"{outcome.id}"' in outcome.message
    return f"{outcome.status:9} {'' if named else name + '  '}{outcome.message}".rstrip()


def leanings(page: Page) -> str:
    features = ", ".join(f"{name} {weight:.0%}" for name, weight in page.leaning_features.items())
    return "; ".join(filter(None, [features, ", ".join(page.leaning_tags)]))


def _page_lines(page: Page) -> Iterator[str]:
    for title, hits in (("results", page.results), ("to judge", page.to_judge)):
        yield from [f"{title}:", *hit_lines(hits)]
    for title, text in (
        ("tags to judge", ", ".join(page.tags_to_judge)),
        ("leaning on", leanings(page)),
        ("skipped", ", ".join(page.skipped_items + page.skipped_tags)),
    ):
        if text:
            yield f"{title}: {text}"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(_cell, value))
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False) if value else ""
    return "" if value is None else str(value)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, bytes):
        return value.hex()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value)
