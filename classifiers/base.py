"""What all classifiers have in common: checked input, and one score for each class."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Indices, Labels, Matrix, Vector
from ..core.numerics.spectrum import subtract_mean
from ..core.numerics.validation import checked_rows, encoded_classes, encoded_groups
from ..core.shared import sharing


class Classifier(ClassifierMixin, BaseEstimator):
    """A classifier of fused rows, which weights classes equally.

    A subclass takes `random_state`, and writes `_fit` and `_scores`. Both get finite float32 rows,
    which they must not change.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    random_state: int

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        """Learn from classes and groups numbered from zero."""
        raise NotImplementedError

    def _scores(self, X: Matrix) -> Matrix:
        """Finite (rows, classes), higher for the likelier class."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X = checked_rows(self, X, fitting=True)
        self.classes_, codes = encoded_classes(y, len(X))
        self.approximation_: str | None = None
        with sharing():
            self._fit(X, codes, encoded_groups(groups, len(X)))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def class_scores(self, X: Any) -> Matrix:
        """(rows, classes) decision values or log-probabilities. The highest is the prediction."""
        check_is_fitted(self)
        return np.asarray(self._scores(checked_rows(self, X)), np.float64)

    def decision_function(self, X: Any) -> Matrix:
        """As `class_scores`, but for two classes one number a row, positive for the second."""
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> Labels:
        best = self.class_scores(X).argmax(axis=1)
        return self.classes_[best]


class ProbabilisticClassifier(Classifier):
    """A classifier whose `_scores` are logits."""

    def class_scores(self, X: Any) -> Matrix:
        return log_softmax(super().class_scores(X), axis=1)

    def predict_proba(self, X: Any) -> Matrix:
        return np.exp(self.class_scores(X))


class LinearClassifier(ProbabilisticClassifier):
    """A classifier whose `_fit` sets `mean_`, `weights_` (columns, classes) and `offsets_`."""

    mean_: Vector
    weights_: Matrix
    offsets_: Vector

    def _scores(self, X: Matrix) -> Matrix:
        return subtract_mean(X, self.mean_) @ self.weights_ + self.offsets_
