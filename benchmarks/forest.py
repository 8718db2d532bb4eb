"""The forest's accuracy beside scikit-learn's, on the data sets that come with it."""

from dataclasses import replace

import numpy as np
from harness import print_table
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import QuantileTransformer

from pathwood_services.segmentation.trees.forest import Criterion, Forest, ForestOptions

OURS = {
    "The defaults (32 trees)": ForestOptions(),
    "100 trees": ForestOptions(trees=100),
    "… by information gain": ForestOptions(trees=100, criterion=Criterion.INFORMATION_GAIN),
    "… with weighted votes": ForestOptions(trees=100, weighted_votes=True),
}


def accuracies(samples: np.ndarray, labels: np.ndarray) -> list[float]:
    scores = []
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=0)
    for seed, (train, test) in enumerate(folds.split(samples, labels)):
        peer = RandomForestClassifier(100, random_state=seed).fit(samples[train], labels[train])
        ranks = QuantileTransformer(n_quantiles=100).fit(samples[train]).transform(samples)
        codes = np.rint(254 * ranks).astype(np.uint8)
        forests = (
            Forest.grow(codes[train], labels[train].astype(np.uint8), replace(options, seed=seed))
            for options in OURS.values()
        )
        found = [peer.predict(samples[test]), *(each.predict(codes[test]) for each in forests)]
        scores.append([np.mean(each == labels[test]) for each in found])
    return np.mean(scores, axis=0).tolist()


if __name__ == "__main__":
    names = ("digits", "wine", "breast_cancer")
    columns = [accuracies(*getattr(datasets, f"load_{name}")(return_X_y=True)) for name in names]
    print_table(
        "Accuracy in five folds, repeated ten times",
        ["Forest", *names],
        zip(["scikit-learn, 100 trees", *OURS], *columns, strict=True),
    )
