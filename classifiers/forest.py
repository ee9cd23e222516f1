"""The base of the two forests."""

from math import isqrt
from typing import Any

import numpy as np

from ..core.arrays import Indices, Matrix
from ..core.inputs import require_range
from .trees import MAX_COLUMNS, Tree, TreeEnsemble


class Forest(TreeEnsemble):
    """The mean of many trees' class shares.

    A split tries the square root of the number of columns, or `max_features` if that is fewer: deep features
    repeat each other so much that trying more only makes the trees alike. A leaf holds at least
    `min_samples_leaf` rows, since class weights change nothing in a leaf of one.
    """

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_features: int = 16,
        min_samples_leaf: int = 3,
        max_columns: int = MAX_COLUMNS,
        random_state: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.max_columns = max_columns
        self.random_state = random_state

    def _forest(self, rows: int) -> Any:
        """scikit-learn's forest, with the settings that are its own."""
        raise NotImplementedError

    def _grow(self, X: Matrix, codes: Indices) -> list[Tree]:
        require_range(self, 1, np.inf, "max_features", "min_samples_leaf", whole=True)
        forest = self._forest(len(X)).set_params(
            n_estimators=self.n_estimators,
            max_features=min(self.max_features, isqrt(X.shape[1])),
            # A tiny set would not be split at all.
            min_samples_leaf=min(self.min_samples_leaf, max(1, len(X) // (4 * len(self.classes_)))),
            class_weight="balanced",
            random_state=self.random_state,
        )
        return [
            Tree(
                tree.feature, tree.threshold, np.c_[tree.children_left, tree.children_right], tree.value[:, 0]
            )
            for tree in (member.tree_ for member in forest.fit(X, codes).estimators_)
        ]

    def _logits(self, values: Matrix) -> Matrix:
        return np.log(values.mean(axis=1, dtype=float) + 0.1 / len(self.roots_))
