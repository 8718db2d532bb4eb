"""Spreading a few labels over a whole collection."""

import numpy as np

from pathwood.v1 import harmonic_pb2, types_pb2
from pathwood_runtime.catalog.arrays import read_embeddings, read_order
from pathwood_runtime.catalog.labels import check_classes_left
from pathwood_runtime.jobs.queue import JobKind
from pathwood_runtime.jobs.tagging import Proposal, write_machine_tags
from pathwood_runtime.jobs.work import Work
from pathwood_services.harmonic.spreading import spread_labels


def spread(work: Work) -> None:
    request = harmonic_pb2.SpreadLabelsRequest.FromString(work.request)
    labelled = types_pb2.Labels.FromString(work.chunk).items
    collection = work.collection()
    work.report(0, 2)
    with work.runtime.catalog.read() as connection:
        order = read_order(connection, collection)
        embeddings = read_embeddings(connection, collection, order)
    seeds = np.flatnonzero([name in labelled for name in order.names])
    given = np.array([labelled[name] for name in order.names if name in labelled])
    labels, classes = np.unique(given, return_inverse=True)
    check_classes_left(len(labels))
    work.report(1, 2)
    found, confidences = spread_labels(embeddings, seeds, classes)
    proposals = [
        Proposal(order.names[row], str(labels[found[row]]), float(confidences[row]))
        for row in np.argsort(-confidences, kind="stable")
        if confidences[row] >= request.threshold
    ]
    write_machine_tags(work, proposals, dry_run=request.dry_run)


SPREAD = JobKind("spread_labels", "training", spread)
KINDS = (SPREAD,)
