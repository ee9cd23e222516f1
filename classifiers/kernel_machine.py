"""What the support vector machines have in common, which is all but the kernel."""

import numpy as np

from ..core.arrays import Indices, Matrix, Vector
from ..core.inputs import balanced_weights, require_range
from ..core.screening import sample_rows
from ..core.shared import shared
from ..core.spectrum import centred, products, shifted, squared_lengths
from ..core.splits import inner_splits
from .base import Classifier
from .kernels import in_batches
from .margins import ExactSolver, NystromSolver, class_margins, pair_signs

COSTS = (1.0, 10.0)
INNER_FOLDS = 3


class KernelMachine(Classifier):
    """One machine for each pair of classes. A class's score is its worst margin against another.

    With no `C`, grouped inner folds choose it, and move each pair's boundary midway between the two
    classes' held-out rows. Class weights alone cannot do that: with many columns no training row is
    misclassified, yet new rows of the rarer class fall on the wrong side.
    """

    C: float | None
    gamma: float
    exact_rows: int
    landmarks: int | None

    def _kernel(self, inner: Matrix, lengths: Vector, anchor_lengths: Vector) -> Matrix:
        """The kernel from inner products and squared lengths, all times `gamma`. It may change `inner`."""
        raise NotImplementedError

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        require_range(self, 1e-6, 1e6, "C", "gamma")
        require_range(self, 1, np.inf, "exact_rows", "landmarks", whole=True)
        X, self.mean_, size = centred(X)
        self.gamma_ = self.gamma / size
        splits = [] if self.C else inner_splits(codes, groups, INNER_FOLDS, self.random_state)
        if len(X) <= self.exact_rows:
            self.anchors_ = X
            solver = ExactSolver(self._against_anchors(X), codes)
        else:
            count = self.landmarks or int(np.clip(8 * X.shape[1], 500, 3000))
            landmarks = sample_rows(codes, count, self.random_state)
            self.anchors_ = _rows(X, landmarks)
            self.approximation_ = f"Nyström features, {len(landmarks):,} landmarks"
            solver, splits = NystromSolver(self._against_anchors(X), codes, landmarks), splits[:1]
        self.C_, shifts = _tuned(solver, splits) if splits else (self.C or COSTS[0], 0)
        [(self.coefficients_, offsets)] = solver.solve(np.arange(len(X)), (self.C_,))
        self.offsets_ = offsets - shifts

    def _against_anchors(self, X: Matrix) -> Matrix:
        lengths = self.gamma_ * squared_lengths(X), self.gamma_ * squared_lengths(self.anchors_)
        return self._kernel(self.gamma_ * products(X, self.anchors_), *lengths)

    def pair_decisions(self, X: Matrix) -> Matrix:
        """(rows, pairs) for float32 rows, as scikit-learn's one-against-one decision function gives them."""
        decisions = in_batches(
            lambda rows: self._against_anchors(rows) @ self.coefficients_, shifted(X, self.mean_)
        )
        return decisions + self.offsets_

    def _scores(self, X: Matrix) -> Matrix:
        return class_margins(self.pair_decisions(X), len(self.classes_))


@shared
def _rows(X: Matrix, rows: Indices) -> Matrix:
    return X[rows]


def _tuned(
    solver: ExactSolver | NystromSolver, splits: list[tuple[Indices, Indices]]
) -> tuple[float, Vector]:
    """The cost with the best held-out balanced accuracy, and the shift of each pair's boundary."""
    decisions = np.hstack(
        [
            [
                solver.kernel[held] @ coefficients + offsets
                for coefficients, offsets in solver.solve(train, COSTS)
            ]
            for train, held in splits
        ]
    )
    codes = solver.codes[np.concatenate([held for _, held in splits])]
    classes = solver.codes.max() + 1
    in_pair, members = np.abs(pair_signs(classes)), np.eye(classes)[codes]
    counts = members.sum(axis=0)
    means = members.T @ decisions / np.maximum(counts, 1)[:, None]
    # A class that could not be held out says nothing about its boundaries.
    shifts = (means * in_pair).sum(axis=1) / 2 * ((counts == 0) @ in_pair == 0)
    predicted = [class_margins(each, classes).argmax(axis=1) for each in decisions - shifts[:, None]]
    best = int(np.argmax((predicted == codes) @ balanced_weights(codes)))
    return COSTS[best], shifts[best]
