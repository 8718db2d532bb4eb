"""What a round knows: its examples and marks, each target once, at its latest grade."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeAlias

import numpy as np

from pathwood.errors import InvalidArgument, quote
from pathwood.rules import tag_key
from pathwood.v1 import index_pb2, ranking_pb2
from pathwood_learning.arrays import Indices, Mask, Vector
from pathwood_runtime.catalog.items import check_ever_existed
from pathwood_runtime.catalog.tags import resolve_alias
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.queries.examples import Examples, Points
from pathwood_services.index.queries.words import Words
from pathwood_services.index.replication.snapshot import Snapshot

_Judgements: TypeAlias = dict[int, tuple[float, int]]
"""The grade and the round of each row. Negative ones stand for things from outside."""


@dataclass(frozen=True)
class Evidence:
    points: Points
    grades: Vector
    rounds: Indices
    """Of each point."""
    marked_rows: Indices
    """Every stored item that is an example or has a mark, even one that teaches nothing."""
    words: Sequence[Words]
    tag_grades: Mapping[int, float]
    skipped_items: Sequence[str]
    skipped_tags: Sequence[str]

    @property
    def liked_tags(self) -> tuple[int, ...]:
        return tuple(column for column, grade in self.tag_grades.items() if grade > 0)


def gather_evidence(
    runtime: Runtime, snapshot: Snapshot, request: index_pb2.GetPoolRequest
) -> Evidence:
    runtime.settings.enforce("max_marks", len(request.marks), "marks")
    examples = Examples(runtime, snapshot)
    resolved = examples.resolve_all(request.query.examples)
    words = [each for each in resolved if isinstance(each, Words)]
    tag_grades = {column: 1.0 for each in words for column in each.tags}
    points = Points.of([each for each in resolved if not isinstance(each, Words)])
    outside, skipped_items, skipped_tags = list(points.outside), [], []
    judged: _Judgements = dict.fromkeys(points.rows.tolist(), (1.0, 0))

    marks = _latest(request.marks, snapshot.aliases)
    rows = snapshot.rows_of([key if isinstance(key, str) else "" for key in marks])
    for mark, row in zip(marks.values(), rows.tolist(), strict=True):
        grade = mark.grade
        if row >= 0:
            if grade and (grade < 1 or row not in judged):
                judged[row] = grade, mark.round or 1
        elif mark.HasField("item"):
            skipped_items.append(mark.item)
        elif mark.HasField("vector"):
            point = examples.from_vector(mark.vector, "a marked vector")
            if grade:
                judged[~len(outside)] = grade, mark.round or 1
                outside.append(point.families)
        elif (column := snapshot.find_tag(mark.tag)) is not None:
            tag_grades[column] = grade
        else:
            skipped_tags.append(mark.tag)
    if skipped_items:
        with runtime.catalog.read() as connection:
            check_ever_existed(connection, snapshot.collection, skipped_items)

    rows = np.fromiter(judged, np.intp)
    grades = np.array([grade for grade, _ in judged.values()], np.float32)
    rounds = np.array([number for _, number in judged.values()], np.intp)
    kept = ~_rejected_copies(snapshot, Points(rows, outside), grades > 0)
    return Evidence(
        Points(rows[kept], outside),
        grades[kept],
        rounds[kept],
        rows[rows >= 0],
        words,
        tag_grades,
        skipped_items,
        skipped_tags,
    )


def _rejected_copies(snapshot: Snapshot, points: Points, relevant: Mask) -> Mask:
    """Turning down a copy of something relevant means "not again", and not "nothing like it"."""
    if not points.outside:
        digests = snapshot.families["embedding"].digests[points.rows]
        if set(digests[relevant].tolist()).isdisjoint(digests[~relevant].tolist()):
            return np.zeros_like(relevant)
    embeddings = points.family(snapshot, "embedding")
    liked = set(map(bytes, embeddings[relevant]))
    copies: Mask = np.array([bytes(each) in liked for each in embeddings], bool) & ~relevant
    return copies


def _latest(
    marks: Sequence[ranking_pb2.Mark], aliases: Mapping[str, str]
) -> dict[Hashable, ranking_pb2.Mark]:
    """By target. Only an item's key is text."""
    latest: dict[Hashable, ranking_pb2.Mark] = {}
    for mark in sorted(marks, key=attrgetter("round")):
        key = mark.item or _key(mark, aliases)
        if not -1 <= mark.grade <= 1:
            raise InvalidArgument(f"{_subject(mark)} has the grade {mark.grade:g}; use -1 to 1")
        earlier = latest.pop(key, None)
        if earlier is not None and earlier.round == mark.round and earlier.grade != mark.grade:
            opposed = earlier.grade * mark.grade < 0
            problem = "as both relevant and irrelevant" if opposed else "with two grades"
            raise InvalidArgument(f"{_subject(mark)} is marked {problem}; keep one of the marks")
        latest[key] = mark
    return latest


def _key(mark: ranking_pb2.Mark, aliases: Mapping[str, str]) -> Hashable:
    match mark.WhichOneof("target"):
        case "item":
            return mark.item
        case "tag":
            return ("tag", tag_key(resolve_alias(mark.tag, aliases)))
        case "vector":
            return mark.vector.SerializeToString()
    raise InvalidArgument("a mark is empty; give it an item, a tag or a vector")


def _subject(mark: ranking_pb2.Mark) -> str:
    if mark.HasField("vector"):
        return "a vector"
    return f"item {quote(mark.item)}" if mark.HasField("item") else f"tag {quote(mark.tag)}"
