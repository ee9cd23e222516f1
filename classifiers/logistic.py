"""Logistic regression."""

import numpy as np

from ..core.arrays import Indices, Matrix, Vector, runs
from ..core.numerics.log_loss import log_loss
from ..core.numerics.ridge import discriminant
from ..core.numerics.spectrum import centre_rows, spectrum
from ..core.numerics.validation import balanced_weights, require_range
from .base import LinearClassifier
from .parts.descent import minimise

CURVATURE = 0.1
"""A typical p(1 − p), by which the log loss is flatter than the squared error."""
CACHED_NUMBERS = 2**17
"""Rows of about this size are still in the processor's cache when the gradient reads them again.
A matrix a few times as large gains too little from that to pay for the extra calls."""


class LogisticClassifier(LinearClassifier):
    """Multinomial logistic regression with an L2 penalty that suits the data.

    The penalty follows from the one that is best for ridge regression when each group is left out,
    which has a closed form. `C` fixes it instead, and means what it does in scikit-learn's multinomial model.
    """

    def __init__(self, *, C: float | None = None, random_state: int = 0) -> None:
        self.C = C
        self.random_state = random_state

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        require_range(self, 1e-12, 1e12, "C")
        X, self.mean_, size = centre_rows(X)
        axes = spectrum(X)
        self.C_ = self.C or 1 / (CURVATURE * size * discriminant(X, codes, groups, None).ridge)
        # On the principal axes the problem has no more unknowns than rows, and they hardly interact.
        mix, self.offsets_ = solve_logistic(axes.left(), axes.strengths, codes, self.C_)
        self.weights_, self.approximation_ = axes.directions(mix), axes.approximation


def solve_logistic(left: Matrix, strengths: Vector, codes: Indices, C: float) -> tuple[Matrix, Vector]:
    """The (rank, classes) coefficients on the orthonormal (rows, rank) `left`, and the classes' offsets.

    The penalty is the one that `C` puts on the coefficients of `left * strengths`.
    """
    classes, root = codes.max() + 1, np.float32(np.sqrt(len(left)))
    weights = balanced_weights(codes).astype(np.float32)
    targets = np.eye(classes, dtype=np.float32)[:, codes]
    penalties = np.r_[1 / (C * strengths**2), 0].astype(np.float32)[:, None]
    step = len(left) if left.size < 8 * CACHED_NUMBERS else max(CACHED_NUMBERS // left.shape[1], 4 * classes)

    def objective(mix: Matrix) -> tuple[float, Matrix]:
        slopes, offsets = np.ascontiguousarray(mix[:-1].T), mix[-1, :, None] / root
        total, gradient = (penalties * mix**2).sum(dtype=float) / 2, np.ascontiguousarray((penalties * mix).T)
        for part in runs(len(left), step):
            loss, residuals = log_loss(slopes @ left[part].T + offsets, targets[:, part], weights[part])
            total += loss
            gradient[:, :-1] += residuals @ left[part]
            gradient[:, -1] += residuals.sum(axis=1) / root
        return total, gradient.T

    mix = minimise(objective, (CURVATURE / 2 + penalties).repeat(classes, axis=1), tolerance=1e-6)
    return mix[:-1], mix[-1] / root
