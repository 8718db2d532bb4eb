"""Training a classifier."""

import numpy as np

from pathwood.v1 import opf_pb2, types_pb2
from pathwood_runtime.catalog.features import unpack_features
from pathwood_runtime.catalog.items import all_names, read_items
from pathwood_runtime.catalog.labels import check_classes_left
from pathwood_runtime.jobs.queue import JobKind
from pathwood_runtime.jobs.work import Work
from pathwood_runtime.options import read_options
from pathwood_services.opf import store
from pathwood_services.opf.feedback import Forest, Options
from pathwood_services.opf.forest import UNLABELLED, OptimumPathForest

# Growing a forest takes time quadratic in its samples.
_UNLABELLED_SAMPLE = 10_000


def train(work: Work) -> None:
    request = opf_pb2.TrainClassifierRequest.FromString(work.request)
    options = read_options(request, Options)
    labelled = dict(sorted(types_pb2.Labels.FromString(work.chunk).items.items()))
    collection = work.collection()
    work.report(0, 1)
    with work.runtime.catalog.read() as connection:
        names = list(labelled)
        if options.forest is Forest.SEMI_SUPERVISED:
            others = [name for name in all_names(connection, collection) if name not in labelled]
            names += [
                others[at]
                for at in np.random.default_rng(0).permutation(len(others))[:_UNLABELLED_SAMPLE]
            ]
        found = read_items(connection, collection, names)
    items = [found[name] for name in names if name in found]
    labels = sorted({labelled[item.name] for item in items if item.name in labelled})
    check_classes_left(len(labels))
    numbers = {label: number for number, label in enumerate(labels)}
    classes = np.array([numbers.get(labelled.get(item.name, ""), UNLABELLED) for item in items])
    vectors = unpack_features(collection.layout, [item.features for item in items])["embedding"]
    forest = OptimumPathForest.grow(vectors, classes, options.distance)
    registry = store.classifiers(work.runtime.blobs)
    stored = registry.store(
        collection, forest.to_arrays(), {"labels": labels, "plan": options.plan}
    )
    with work.finish({"samples": len(items), "classes": len(labels)}) as connection:
        registry.publish(connection, collection, request.name, stored)


TRAIN = JobKind("train_classifier", "training", train)
KINDS = (TRAIN,)
