"""The last step of any job that proposes machine tags."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from pathwood.errors import InvalidArgument
from pathwood.rules import tag_key
from pathwood.v1 import jobs_pb2
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.items import item_ids
from pathwood_runtime.catalog.tags import (
    CARRIED,
    MachineTag,
    TagState,
    add_machine_tags,
    assignments_of,
    blocked_keys,
    is_blocked,
    read_aliases,
    remove_machine_tags,
    resolve_alias,
)
from pathwood_runtime.jobs.work import Work

DEFAULT_THRESHOLD = 0.5
_PROPOSALS_AT_ONCE = 2000


class Proposal(NamedTuple):
    item: str
    tag: str
    confidence: float


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InvalidArgument(f"the threshold is {threshold:g}; give one from 0 to 1")


def write_machine_tags(work: Work, proposals: Iterable[Proposal], *, dry_run: bool) -> None:
    """Store proposals in short transactions, report each, and finish the job."""
    collection = work.collection()
    with work.commit() as connection:
        work.clear_record(connection)
        remove_machine_tags(connection, collection, work.job_id)
    remaining, written = iter(proposals), 0
    while some := list(itertools.islice(remaining, _PROPOSALS_AT_ONCE)):
        work.check()
        with work.commit() as connection:
            new, outcomes = _weigh(connection, collection, some)
            if not dry_run:
                add_machine_tags(connection, collection, new, work.job_id)
                written += len(new)
            work.record(connection, outcomes)
    with work.finish(metrics={"tags_written": written}):
        pass


def _weigh(
    connection: sa.Connection, collection: Collection, proposals: Sequence[Proposal]
) -> tuple[list[MachineTag], list[jobs_pb2.Outcome]]:
    """Which proposals are new, by the catalog as it now stands, and what to report of each."""
    ids = item_ids(connection, collection, list({each.item for each in proposals}))
    aliases, blocked = read_aliases(connection, collection), blocked_keys(connection, collection)
    states = {
        (item_id, tag_key(each.tag)): each.state
        for item_id, assigned in assignments_of(connection, list(ids.values())).items()
        for each in assigned
    }
    new, outcomes = [], []
    for item, name, confidence in (each for each in proposals if each.item in ids):
        tag = resolve_alias(name, aliases)
        outcome = jobs_pb2.Outcome(id=item, tag=tag, confidence=confidence)
        state = states.get(pair := (ids[item], tag_key(tag)))
        if state in CARRIED:
            outcome.status = jobs_pb2.OUTCOME_STATUS_UNCHANGED
        elif state is not None or is_blocked(tag, blocked):
            outcome.status = jobs_pb2.OUTCOME_STATUS_SKIPPED
            outcome.message = "the tag is blocked" if state is None else "the tag was rejected"
        else:
            outcome.status, states[pair] = jobs_pb2.OUTCOME_STATUS_TAGGED, TagState.MACHINE
            new.append(MachineTag(ids[item], tag, confidence))
        outcomes.append(outcome)
    return new, outcomes
