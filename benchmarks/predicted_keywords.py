"""The main experiment on harmonic dual learning again, with keywords predicted from pixels.

Each photo's keywords come from a model that saw none of that photo's own.
"""

import numpy as np
from harmonic_paper import Experiments, print_runs
from harness import make_parser, serving

import pathwood
from pathwood.tables import read_labels
from pathwood_services.evaluation.comparison import Comparison
from pathwood_services.evaluation.simulation import Protocol
from pathwood_services.evaluation.truth import Truth

_FOLDS = 3
_KEYWORDS = 5


def replace_with_predictions(collection: pathwood.Collection, seed: int) -> float:
    """Returns the share of the true keywords that were predicted."""
    given = {item.id: item.tags for item in collection.items()}
    predicted = {}
    for fold in np.array_split(np.random.default_rng(seed).permutation(list(given)), _FOLDS):
        hidden = dict.fromkeys(fold.tolist(), ())
        collection.upsert(given, tags=list((given | hidden).values()))
        collection.train_tags(seed=seed).wait()
        names, scores = collection.tags.scores(hidden)
        for item, best in zip(hidden, np.argsort(-scores)[:, :_KEYWORDS], strict=True):
            predicted[item] = [names[column] for column in best]
    collection.upsert(predicted, tags=list(predicted.values()))
    found = sum(len(set(tags) & set(predicted[item])) for item, tags in given.items())
    return found / sum(map(len, given.values()))


def main() -> None:
    arguments = make_parser(__doc__, queries=100).parse_args()
    folder = arguments.data / "corel5k"
    with serving(arguments.work) as server:
        collection, _ = server.labelled(folder, tagged=True)
        recall = replace_with_predictions(collection, arguments.seed)
        print(f"The {_KEYWORDS} predicted keywords hold {recall:.1%} of the true ones.\n")
        collection.wait_indexed()
        truth = Truth.read(collection, read_labels(folder / "classes.csv"))
        queries = truth.queries(arguments.queries, arguments.seed)
        protocol = Protocol(page_size=20, seed=arguments.seed)
        experiments = Experiments(Comparison(server.client, collection, truth, queries, protocol))
        print_runs("With predicted keywords.", experiments.with_baselines(wrong=0))


if __name__ == "__main__":
    main()
