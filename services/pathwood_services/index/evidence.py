"""What a round knows: its examples and marks, each target once, at its latest grade."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from pathwood.errors import InvalidArgument, quote
from pathwood.rules import tag_key
from pathwood.v1 import index_pb2, ranking_pb2
from pathwood_runtime.catalog.items import check_ever_existed
from pathwood_runtime.catalog.tags import resolve_alias
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.examples import Examples, Point, families_of
from pathwood_services.index.snapshot import Snapshot
from pathwood_services.index.words import Words


@dataclass(frozen=True)
class Judged:
    point: Point
    grade: float
    round: int


@dataclass
class Evidence:
    judged: list[Judged] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    """Every stored item that is an example or has a mark, even one that teaches nothing."""
    words: list[Words] = field(default_factory=list)
    tag_grades: dict[int, float] = field(default_factory=dict)
    skipped_items: list[str] = field(default_factory=list)
    skipped_tags: list[str] = field(default_factory=list)

    @property
    def liked_tags(self) -> tuple[int, ...]:
        return tuple(column for column, grade in self.tag_grades.items() if grade > 0)


def gather_evidence(
    runtime: Runtime, snapshot: Snapshot, request: index_pb2.GetPoolRequest
) -> Evidence:
    runtime.settings.enforce("max_marks", len(request.marks), "marks")
    examples, evidence = Examples(runtime, snapshot), Evidence()
    judged: dict[Hashable, Judged] = {}
    for example in examples.resolve_all(request.query.examples):
        if isinstance(example, Words):
            evidence.words.append(example)
            evidence.tag_grades.update(dict.fromkeys(example.tags, 1.0))
        else:
            judged[object() if example.row is None else example.row] = Judged(example, 1, 0)
    marks = _latest(request.marks, snapshot.aliases)
    for mark, row in zip(
        marks, snapshot.rows_of([mark.item for mark in marks]).tolist(), strict=True
    ):
        target, number = mark.WhichOneof("target"), max(mark.round, 1)
        if target == "vector":
            point = examples.from_vector(mark.vector, "a marked vector")
            if mark.grade:
                judged[object()] = Judged(point, mark.grade, number)
        elif target == "tag" and (column := snapshot.find_tag(mark.tag)) is not None:
            evidence.tag_grades[column] = mark.grade
        elif target == "tag":
            evidence.skipped_tags.append(mark.tag)
        elif row < 0:
            evidence.skipped_items.append(mark.item)
        elif mark.grade and (row not in judged or mark.grade < 1):
            judged[row] = Judged(Point(row), mark.grade, number)
    evidence.rows = [each.point.row for each in judged.values() if each.point.row is not None]
    evidence.judged = _without_rejected_copies(snapshot, list(judged.values()))
    if evidence.skipped_items:
        with runtime.catalog.read() as connection:
            check_ever_existed(connection, snapshot.collection, evidence.skipped_items)
    return evidence


def _without_rejected_copies(snapshot: Snapshot, judged: Sequence[Judged]) -> list[Judged]:
    """Turning down a copy of something relevant means "not again", and not "nothing like it"."""
    embeddings = families_of([each.point for each in judged], snapshot, ["embedding"])["embedding"]
    pairs = list(zip(judged, map(bytes, embeddings), strict=True))
    relevant = {embedding for each, embedding in pairs if each.grade > 0}
    return [each for each, embedding in pairs if each.grade > 0 or embedding not in relevant]


def _latest(
    marks: Sequence[ranking_pb2.Mark], aliases: Mapping[str, str]
) -> list[ranking_pb2.Mark]:
    latest: dict[Hashable, ranking_pb2.Mark] = {}
    for mark in sorted(marks, key=lambda mark: mark.round):
        key = _key(mark, aliases)
        if not -1 <= mark.grade <= 1:
            raise InvalidArgument(f"{_subject(mark)} has the grade {mark.grade:g}; use -1 to 1")
        earlier = latest.pop(key, None)
        if earlier is not None and earlier.round == mark.round and earlier.grade != mark.grade:
            opposed = earlier.grade * mark.grade < 0
            problem = "as both relevant and irrelevant" if opposed else "with two grades"
            raise InvalidArgument(f"{_subject(mark)} is marked {problem}; keep one of the marks")
        latest[key] = mark
    return list(latest.values())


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
