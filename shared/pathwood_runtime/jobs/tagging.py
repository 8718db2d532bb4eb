"""The last step of any job that proposes machine tags."""

from collections.abc import Sequence
from typing import NamedTuple

from pathwood.errors import InvalidArgument
from pathwood.rules import tag_key
from pathwood.v1 import jobs_pb2
from pathwood_runtime.catalog.items import item_ids
from pathwood_runtime.catalog.tags import (
    MachineTag,
    TagState,
    add_machine_tags,
    assignments_of,
    remove_machine_tags,
)
from pathwood_runtime.database import slices
from pathwood_runtime.jobs.work import Work


class Proposal(NamedTuple):
    item: str
    tag: str
    confidence: float


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InvalidArgument(f"the threshold is {threshold:g}; give one from 0 to 1")


def write_machine_tags(work: Work, proposals: Sequence[Proposal], *, dry_run: bool) -> None:
    """Store distinct proposals in short transactions, report each, and finish the job.

    An item that already has a say on the tag, even a rejection, keeps it.
    """
    collection = work.collection()
    with work.commit() as connection:
        work.clear_record(connection)
        remove_machine_tags(connection, collection, work.job_id)
    for some in slices(proposals, 2000):
        work.check()
        with work.commit() as connection:
            ids = item_ids(connection, collection, [each.item for each in some])
            states = {
                (item_id, tag_key(each.tag)): each.state
                for item_id, assigned in assignments_of(connection, list(ids.values())).items()
                for each in assigned
            }
            new, outcomes = [], []
            for item, tag, confidence in some:
                if item not in ids:
                    continue
                if (state := states.get((ids[item], tag_key(tag)))) is None:
                    new.append(MachineTag(ids[item], tag, confidence))
                status = _STATUS_BY_STATE.get(state, jobs_pb2.OUTCOME_STATUS_UNCHANGED)
                outcomes.append(
                    jobs_pb2.Outcome(id=item, status=status, tag=tag, confidence=confidence)
                )
            if not dry_run:
                add_machine_tags(connection, collection, new, work.job_id)
            work.record(connection, outcomes)
    with work.finish(metrics={}):
        pass


_STATUS_BY_STATE: dict[str | None, jobs_pb2.OutcomeStatus.ValueType] = {
    None: jobs_pb2.OUTCOME_STATUS_TAGGED,
    TagState.REJECTED: jobs_pb2.OUTCOME_STATUS_SKIPPED,
}
