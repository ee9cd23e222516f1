"""Nearest neighbours."""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from ..core.arrays import Indices, Matrix
from .base import ProbabilisticClassifier


class KNNClassifier(ProbabilisticClassifier):
    """A vote of the nearest training rows."""

    def __init__(self, *, n_neighbors: int = 5, random_state: int = 0) -> None:
        self.n_neighbors = n_neighbors
        self.random_state = random_state

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        self.voters_ = KNeighborsClassifier(min(self.n_neighbors, len(X)), algorithm="brute").fit(X, codes)
        self.counts_ = np.bincount(codes)

    def _scores(self, X: Matrix) -> Matrix:
        return np.log(self.voters_.predict_proba(X) / self.counts_ * self.counts_.mean() + 1e-3)
