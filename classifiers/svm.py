"""The support vector machine."""

import numpy as np
from sklearn.svm import SVC

from ..core.arrays import Indices, Matrix
from .base import Classifier


class SVMClassifier(Classifier):
    """Support vector machine with a Gaussian kernel."""

    def __init__(self, *, C: float = 1.0, random_state: int = 0) -> None:
        self.C = C
        self.random_state = random_state

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        self.machine_ = SVC(C=self.C, class_weight="balanced").fit(X, codes)

    def _scores(self, X: Matrix) -> Matrix:
        scores = self.machine_.decision_function(X)
        return np.c_[-scores, scores] if scores.ndim == 1 else scores
