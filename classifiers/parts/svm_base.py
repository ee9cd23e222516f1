"""What the support vector machines have in common, which is all but the kernel."""

from typing import TYPE_CHECKING

import numpy as np

from ...core.arrays import Indices, Matrix, Vector, runs
from ...core.numerics.spectrum import centre_rows, products, squared_lengths, subtract_mean
from ...core.numerics.splits import inner_splits
from ...core.numerics.validation import balanced_weights, require_range
from ..base import Classifier
from .size_limits import TUNING_ROWS, in_batches, take_sample
from .svm_exact import ExactSolver, class_margins, pair_signs

if TYPE_CHECKING:
    from .svm_nystrom import NystromSolver

COSTS = (1.0, 10.0)
INNER_FOLDS = 3
PRIOR_ROWS = 10
CACHED_NUMBERS = 2**16


class KernelMachine(Classifier):
    """One machine for each pair of classes. A class's score is its worst margin against another.

    With no `C`, grouped inner folds choose it, and move each pair's boundary towards the middle of the two
    classes' held-out rows. Class weights alone cannot do that: with many columns no training row is
    misclassified, yet new rows of the rarer class fall on the wrong side.
    """

    C: float | None
    gamma: float
    exact_rows: int
    landmarks: int

    def _kernel(self, inner: Matrix, lengths: Matrix, other_lengths: Matrix) -> Matrix:
        """The kernel from inner products and squared lengths, all times `gamma`. It may change `inner`."""
        raise NotImplementedError

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        require_range(self, 1e-6, 1e6, "C", "gamma")
        require_range(self, 1, np.inf, "exact_rows", "landmarks", whole=True)
        X, self.mean_, size = centre_rows(X)
        self.gamma_ = float(self.gamma / size)
        splits = [] if self.C else inner_splits(codes, groups, INNER_FOLDS, self.random_state)
        self.rows_ = X
        if len(X) <= self.exact_rows:
            solver = ExactSolver(self._between(X, X), codes)
            asked, kernel = np.arange(len(X)), solver.kernel
        else:
            solver = self._nystrom(X, codes)
            asked, rows = take_sample(X, codes, TUNING_ROWS, self.random_state)
            kernel = self._between(rows, X) if splits else rows
        self.C_, shifts = _tune(solver, splits, asked, kernel) if splits else (float(self.C or COSTS[0]), 0)
        [(self.coefficients_, offsets)] = solver.solve(np.arange(len(X)), (self.C_,))
        self.offsets_ = offsets - shifts

    def _nystrom(self, X: Matrix, codes: Indices) -> "NystromSolver":
        # Predicting has no need of Numba, which is slow to import.
        from .svm_nystrom import NystromSolver

        landmarks, rows = take_sample(X, codes, self.landmarks, self.random_state)
        self.approximation_ = f"Nyström features, {len(landmarks):,} landmarks"
        lengths = self.gamma_ * squared_lengths(X)[:, None]
        diagonal = self._kernel(lengths.copy(), lengths, lengths)[:, 0]
        return NystromSolver(self._between(rows, X), diagonal, codes, landmarks)

    def _between(self, rows: Matrix, others: Matrix) -> Matrix:
        lengths, other_lengths = (self.gamma_ * squared_lengths(each) for each in (rows, others))
        inner, step = products(rows, others), 1 + CACHED_NUMBERS // len(others)
        kernel = np.empty_like(inner)
        for part in runs(len(rows), step):
            kernel[part] = self._kernel(self.gamma_ * inner[part], lengths[part, None], other_lengths)
        return kernel

    def _scores(self, X: Matrix) -> Matrix:
        def decisions(rows: Matrix) -> Matrix:
            return self._between(rows, self.rows_) @ self.coefficients_ + self.offsets_

        return class_margins(
            in_batches(decisions, subtract_mean(X, self.mean_), len(self.rows_)), len(self.classes_)
        )


def _tune(
    solver: "ExactSolver | NystromSolver",
    splits: list[tuple[Indices, Indices]],
    asked: Indices,
    kernel: Matrix,
) -> tuple[float, Vector]:
    """The cost with the best held-out balanced accuracy, and the shift of each pair's boundary.

    Held-out rows count if they are among those `asked`, whose `kernel` with all rows is given.
    """
    parts, judged = [], [np.isin(asked, held) for _, held in splits]
    for (train, _), own in zip(splits, judged, strict=True):
        rows = kernel[own]
        parts.append([rows @ coefficients + offsets for coefficients, offsets in solver.solve(train, COSTS)])
    decisions, codes = np.hstack(parts), solver.codes[np.concatenate([asked[own] for own in judged])]
    classes = solver.codes.max() + 1
    in_pair, members = np.abs(pair_signs(classes)), np.eye(classes)[codes]
    counts = members.sum(axis=0)
    means = members.T @ decisions / np.maximum(counts, 1)[:, None]
    # A few held-out rows place a boundary badly, so it moves only as far as their number warrants.
    noise = PRIOR_ROWS / np.maximum(counts, 1e-9) @ in_pair
    shifts = (means * in_pair).sum(axis=1) / 2 / (1 + noise)
    predicted = [class_margins(each, classes).argmax(axis=1) for each in decisions - shifts[:, None]]
    low, high = (predicted == codes) * balanced_weights(codes)
    # On a sample of a large set, the low cost must win by a standard error: more rows favour the high.
    doubt = 0 if isinstance(solver, ExactSolver) else (high - low).std() / np.sqrt(len(codes))
    best = int(high.mean() + doubt > low.mean())
    return COSTS[best], shifts[best]
