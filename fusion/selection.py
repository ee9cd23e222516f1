"""The base of the fusions that keep some columns and drop the rest."""

import numpy as np

from ..core.arrays import Indices, Matrix, Vector, runs
from ..core.numerics.scaling import apply_scaling, block_scaling
from ..core.numerics.screening import sample_rows
from ..core.numerics.validation import require_range
from ..core.shared import unshared
from .base import Fusion

TURNED_ROWS = 64
"""Transposed at a time."""


class Selection(Fusion):
    """A fusion whose `_select` searches at most `max_rows` rows. `selected_` holds the columns' numbers."""

    max_rows: int

    def _select(self, columns: Matrix, spreads: Vector, codes: Indices, groups: Indices) -> Indices:
        """Choose among standardised (columns, rows), none constant, which it may change.

        `spreads` are their blocks' weights.
        """
        raise NotImplementedError

    def _scale(self, X: Matrix) -> Matrix:
        """The search needs a transposed copy, so `_fit` gets the rows unscaled and makes only that one."""
        self.scaling_ = block_scaling(X, sum(self.blocks_, ()))
        return X

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> Matrix:
        require_range(self, 2, np.inf, "max_rows", whole=True)
        rows = np.arange(len(X))
        if len(X) > self.max_rows:
            rows = sample_rows(codes, self.max_rows, self.random_state)
            self.approximation_ = f"columns chosen on {len(rows):,} rows"
        with unshared():
            self.selected_ = self._search(X, rows, codes[rows], groups[rows])
            return self._scaled(X, self.selected_)

    def _search(self, X: Matrix, rows: Indices, codes: Indices, groups: Indices) -> Indices:
        live = np.flatnonzero(self.scaling_[1])
        if not len(live):
            return np.zeros(1, np.intp)
        columns = np.empty((len(live), len(rows)), np.float32)
        for part in runs(len(rows), TURNED_ROWS):
            columns[:, part] = self._scaled(X[rows[part]], live).T
        columns -= columns.mean(axis=1, keepdims=True)
        spreads = np.sqrt(np.einsum("ij,ij->i", columns, columns) / len(rows))
        varying = spreads > 1e-3 * spreads.max()
        if not varying.any():
            return np.zeros(1, np.intp)
        if not varying.all():
            live, columns, spreads = live[varying], columns[varying], spreads[varying]
        columns /= spreads[:, None]
        return np.sort(live[self._select(columns, spreads, codes, groups)])

    def _scaled(self, X: Matrix, columns: Indices) -> Matrix:
        return apply_scaling(X.take(columns, axis=1), *(each[columns] for each in self.scaling_))

    def _transform(self, X: Matrix) -> Matrix:
        return X.take(self.selected_, axis=1)
