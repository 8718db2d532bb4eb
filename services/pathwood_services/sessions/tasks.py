"""Applying a session to a whole collection."""

from pathwood.rules import clean_tag
from pathwood.v1 import ranking_pb2, sessions_pb2
from pathwood.wire import slices
from pathwood_runtime.catalog.items import all_names
from pathwood_runtime.jobs.queue import JobKind
from pathwood_runtime.jobs.tagging import DEFAULT_THRESHOLD, Proposal, write_machine_tags
from pathwood_runtime.jobs.work import Work
from pathwood_services.sessions.rankers import ask_for_ranking, rank

_ITEMS_AT_ONCE = 5000


def apply(work: Work) -> None:
    """Score everything before writing anything, since new tags would change later scores."""
    options = sessions_pb2.ApplySessionRequest.FromString(work.request)
    tag = clean_tag(options.tag, "the tag")
    threshold = options.threshold if options.HasField("threshold") else DEFAULT_THRESHOLD
    request = ranking_pb2.RankRequest.FromString(work.chunk)
    with work.runtime.catalog.read() as connection:
        names = all_names(connection, work.collection())
    size = min(_ITEMS_AT_ONCE, work.runtime.settings.max_results)
    ask_for_ranking(request, size)
    proposals = []
    for number, some in enumerate(slices(names, size)):
        work.report(number * size, len(names))
        request.only[:] = some
        hits = rank(work.runtime.stubs, request).results
        proposals += [Proposal(hit.id, tag, hit.score) for hit in hits if hit.score >= threshold]
    proposals.sort(key=lambda each: (-each.confidence, each.item))
    write_machine_tags(work, proposals, dry_run=options.dry_run)


APPLY = JobKind("apply", "training", apply)
KINDS = (APPLY,)
