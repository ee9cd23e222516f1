"""What the tree ensembles have in common: screened columns, and trees kept as plain arrays.

Predicting is left to NumPy, which checks every index. Compiled code would read memory wherever a saved
file told it to.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Indices, Matrix, Vector
from ...core.numerics.screening import class_separation
from ...core.numerics.validation import require_range
from ...core.shared import shared
from ..base import ProbabilisticClassifier
from .size_limits import in_batches

MAX_COLUMNS = 1024


class Tree(NamedTuple):
    """One entry a node, the root first. A row goes left if its value is at most the threshold."""

    columns: Indices
    thresholds: Vector
    children: Indices
    """(nodes, 2), negative at a leaf."""
    values: Matrix
    """(nodes, outputs)."""


class TreeEnsemble(ProbabilisticClassifier):
    """Trees on the `max_columns` columns that differ most between classes, whose numbers are `columns_`."""

    n_estimators: int
    max_columns: int

    def _grow(self, X: Matrix, codes: Indices) -> list[Tree]:
        raise NotImplementedError

    def _logits(self, values: Matrix) -> Matrix:
        """(rows, classes) from the (rows, trees, outputs) values of the leaves reached."""
        raise NotImplementedError

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        require_range(self, 1, np.inf, "n_estimators", "max_columns", whole=True)
        self.columns_, screened = _screen_columns(X, codes, self.max_columns)
        trees = self._grow(screened, codes)
        sizes = [len(tree.columns) for tree in trees]
        self.roots_ = np.cumsum([0, *sizes[:-1]])
        columns, self.thresholds_, children, values = map(np.concatenate, zip(*trees, strict=True))
        self.node_columns_ = np.maximum(columns, 0).astype(np.int32)
        self.children_ = np.where(children < 0, -1, children + self.roots_.repeat(sizes)[:, None]).astype(
            np.int32
        )
        self.values_ = values.astype(np.float32)

    def _scores(self, X: Matrix) -> Matrix:
        def logits(rows: Matrix) -> Matrix:
            return self._logits(self.values_[self._leaves(rows[:, self.columns_])])

        return in_batches(logits, X, len(self.roots_) * self.values_.shape[1])

    def _leaves(self, X: Matrix) -> Indices:
        """(rows, trees) leaves, found by taking all rows down all trees a level at a time."""
        nodes = np.tile(self.roots_, len(X))
        moving = np.flatnonzero(self.children_[nodes, 0] >= 0)
        while len(moving):
            at = nodes[moving]
            right = X[moving // len(self.roots_), self.node_columns_[at]] > self.thresholds_[at]
            nodes[moving] = reached = self.children_[at, right.astype(np.intp)]
            # Children come after their parents, so even a damaged tree is left in the end.
            moving = moving[(self.children_[reached, 0] >= 0) & (reached > at)]
        return nodes.reshape(len(X), -1)


@shared
def _screen_columns(X: Matrix, codes: Indices, limit: int) -> tuple[Indices, Matrix]:
    """The numbers of the columns kept, and those columns, each in one piece of memory as trees read them."""
    kept = np.arange(X.shape[1])
    if X.shape[1] > limit:
        kept = np.sort(np.argsort(-class_separation(X, codes), kind="stable")[:limit])
    return kept, np.asfortranarray(X.take(kept, axis=1))
