"""Fusion by L1-penalised selection."""

import numpy as np
from scipy.special import log_softmax

from ..core.arrays import Indices, Matrix, Vector
from ..core.numerics.screening import class_separation
from ..core.numerics.splits import inner_splits
from ..core.numerics.validation import balanced_weights, require_range
from .base import Widths
from .lasso_solver import first_penalty, lasso_path
from .selection import Selection

PATH = 0.7 ** np.arange(1, 14)
"""The penalties to try, as shares of the least one that chooses nothing."""
INNER_TOLERANCE = 0.1
"""Ranking the penalties takes less exact fits than choosing the columns."""


class LassoSelection(Selection):
    """The columns that an L1-penalised logistic regression keeps.

    The penalty is the largest on a path whose loss over `n_folds` grouped inner folds is within one
    standard error of the least. `penalty` fixes it instead, as a share of the least penalty that chooses
    nothing. The selection is never empty.
    """

    def __init__(
        self,
        widths: Widths = None,
        *,
        penalty: float | None = None,
        n_folds: int = 3,
        max_rows: int = 6000,
        random_state: int = 0,
    ) -> None:
        self.widths = widths
        self.penalty = penalty
        self.n_folds = n_folds
        self.max_rows = max_rows
        self.random_state = random_state

    def _select(self, columns: Matrix, spreads: Vector, codes: Indices, groups: Indices) -> Indices:
        require_range(self, 1e-4, 1, "penalty")
        require_range(self, 2, np.inf, "n_folds", whole=True)
        first = first_penalty(columns, codes) or 1.0
        self.penalty_ = self.penalty or self._tune(columns, codes, groups, first)
        shares = np.r_[PATH[self.penalty_ < PATH], self.penalty_]
        *_, (chosen, _, _) = lasso_path(columns, codes, first * shares)
        return chosen if len(chosen) else np.array([class_separation(columns.T, codes).argmax()])

    def _tune(self, columns: Matrix, codes: Indices, groups: Indices, first: float) -> float:
        splits = inner_splits(codes, groups, self.n_folds, self.random_state)
        if not splits:
            return float(np.median(PATH))
        paths = [
            lasso_path(columns.take(train, axis=1), codes[train], first * PATH, INNER_TOLERANCE)
            for train, _ in splits
        ]
        weights = balanced_weights(codes)
        losses = []
        for fits in zip(*paths, strict=True):
            losses.append([])
            for (chosen, coefficients, intercepts), (_, held) in zip(fits, splits, strict=True):
                scores = log_softmax(columns[chosen][:, held].T @ coefficients.T + intercepts, axis=1)
                losses[-1].append(
                    -np.average(scores[np.arange(len(held)), codes[held]], weights=weights[held])
                )
            # Small penalties cost the most, and past the minimum they only overfit further.
            if len(losses) - np.argmin(np.mean(losses, axis=1)) > 2:
                break
        return float(PATH[one_standard_error(np.array(losses))])


def one_standard_error(losses: Matrix) -> int:
    """The first of (penalties, folds) losses whose mean is within one standard error of the least."""
    means, folds = losses.mean(axis=1), losses.shape[1]
    error = losses[means.argmin()].std(ddof=1) / np.sqrt(folds) if folds > 1 else 0
    return int(np.argmax(means <= means.min() + error))
