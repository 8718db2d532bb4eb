"""The Optimum-Path Forest as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pathwood_learning.arrays import Matrix, Vector
from pathwood_services.opf.forest import UNLABELLED, OptimumPathForest, Plan
from pathwood_services.opf.spanning import Distance


class OPFClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify by the cheapest path to a prototype, where a path costs its longest edge.

    Parameters
    ----------
    distance : {"euclidean", "cosine"}
    plan : {"cheapest_root", "cheapest_class"}
        Take the class of the cheapest root, or the class whose roots are cheapest on average.
    semi_supervised : bool
        Read the label -1 as no label, and let paths run through those samples.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    forest_ : OptimumPathForest
        Its labels are positions in `classes_`.
    transduction_ : ndarray of shape (n_samples,)
        The class that conquered each training sample.
    """

    def __init__(
        self,
        distance: str = "euclidean",
        plan: str = "cheapest_root",
        semi_supervised: bool = False,
    ) -> None:
        self.distance = distance
        self.plan = plan
        self.semi_supervised = semi_supervised

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # noqa: N803
        distance, _ = Distance(self.distance), Plan(self.plan)
        samples, targets = validate_data(self, X, y, dtype=np.float32, copy=True)
        labelled = targets != UNLABELLED if self.semi_supervised else np.ones(len(targets), bool)
        check_classification_targets(targets[labelled])
        labels = np.full(len(targets), UNLABELLED)
        self.classes_, labels[labelled] = np.unique(targets[labelled], return_inverse=True)
        self.forest_ = OptimumPathForest.grow(samples, labels, distance)
        self.transduction_ = self.classes_[self.forest_.labels]
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:  # noqa: N803
        vectors = self._validate(X)
        return np.take(self.classes_, self.forest_.predict(vectors, Plan(self.plan)).labels)

    def predict_confidence(self, X: ArrayLike) -> Vector:  # noqa: N803
        """How far the winning class undercuts the next: 0 on a border, 1 on a prototype."""
        vectors = self._validate(X)
        return self.forest_.predict(vectors, Plan(self.plan)).confidences

    def _validate(self, rows: ArrayLike) -> Matrix:
        check_is_fitted(self)
        return np.asarray(validate_data(self, rows, dtype=np.float32, reset=False))
