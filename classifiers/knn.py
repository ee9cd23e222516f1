"""Nearest neighbours."""

from math import isqrt

import numpy as np

from ..core.arrays import Indices, Matrix, Vector
from ..core.numerics.spectrum import centre_rows, products, squared_lengths, subtract_mean
from ..core.numerics.validation import balanced_weights, require_range
from .base import ProbabilisticClassifier
from .parts.size_limits import EXACT_ROWS, TUNING_ROWS, batches, in_batches, take_sample

COUNTS = (1, 3, 5, 9, 15, 25, 41, 65)


class KNNClassifier(ProbabilisticClassifier):
    """A vote of the nearest training rows, in which a rare class's rows count for more.

    Their number is the one that best classifies each training row from the other groups' rows.
    `n_neighbors` fixes it instead. The nearest neighbour settles a tie.
    """

    def __init__(self, *, n_neighbors: int | None = None, random_state: int = 0) -> None:
        self.n_neighbors = n_neighbors
        self.random_state = random_state

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        require_range(self, 1, np.inf, "n_neighbors", whole=True)
        self.rows_, self.mean_, _ = centre_rows(X)
        self.codes_ = codes
        self.n_neighbors_ = min(self.n_neighbors or self._tune(groups), len(X))

    def _tune(self, groups: Indices) -> int:
        rows, codes = self.rows_, self.codes_
        asked, theirs = np.arange(len(rows)), rows
        if len(rows) > EXACT_ROWS:
            asked, theirs = take_sample(rows, codes, TUNING_ROWS, self.random_state)
            self.approximation_ = f"number of neighbours chosen on {len(asked):,} rows"
        inner = products(theirs, rows)
        # A vote of more rows than a class has elsewhere would drown it.
        most = max(1, min(COUNTS[-1], len(rows) - np.bincount(groups).max(), len(rows) // len(self.classes_)))
        nearest = np.vstack(
            [
                self._nearest(np.where(groups[asked[part], None] == groups, -np.inf, inner[part]), most)
                for part in batches(len(asked), len(rows))
            ]
        )
        counts = [count for count in COUNTS if count <= most]
        weights = balanced_weights(codes[asked])
        right = [
            weights @ (self._votes(nearest[:, :count]).argmax(axis=1) == codes[asked]) for count in counts
        ]
        # Of equally good numbers, the largest gives the smoothest scores.
        return counts[::-1][int(np.argmax(right[::-1]))]

    def _scores(self, X: Matrix) -> Matrix:
        def scores(rows: Matrix) -> Matrix:
            votes = self._votes(self._nearest(products(rows, self.rows_), self.n_neighbors_))
            return np.log(votes + 0.5 / len(self.classes_))

        return in_batches(scores, subtract_mean(X, self.mean_), len(self.rows_))

    def _nearest(self, inner: Matrix, count: int) -> Indices:
        """The nearest training rows in order, from inner products with all of them."""
        distances = squared_lengths(self.rows_) - 2 * inner
        nearest = _least(distances, count)
        order = np.lexsort((nearest, np.take_along_axis(distances, nearest, axis=1)))
        return np.take_along_axis(nearest, order, axis=1)

    def _votes(self, nearest: Indices) -> Matrix:
        rows, classes = len(nearest), len(self.classes_)
        weights: Vector = balanced_weights(self.codes_)[nearest] * (
            1 + 1e-6 / np.arange(1, nearest.shape[1] + 1)
        )
        cells = self.codes_[nearest] + classes * np.arange(rows)[:, None]
        return np.bincount(cells.ravel(), weights.ravel(), rows * classes).reshape(rows, classes)


def _least(values: Matrix, count: int) -> Indices:
    """The columns of each row's `count` least values, in any order.

    The columns are dealt into piles, and only the `count` piles with the least minima can hold any. Taking
    minima is some ten times as quick as partitioning.
    """
    rows, columns = values.shape
    depth = isqrt(columns // count)
    if depth < 4:
        return np.argpartition(values, count - 1, axis=1)[:, :count]
    piles = columns // depth
    minima = values[:, : depth * piles].reshape(rows, depth, piles).min(axis=1)
    best = np.argpartition(minima, count - 1, axis=1)[:, :count]
    undealt = np.tile(np.arange(depth * piles, columns), (rows, 1))
    looked_at = np.hstack([undealt, *(best + piles * layer for layer in range(depth))])
    chosen = np.argpartition(np.take_along_axis(values, looked_at, axis=1), count - 1, axis=1)[:, :count]
    return np.take_along_axis(looked_at, chosen, axis=1)
