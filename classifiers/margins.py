"""Solvers for one support vector machine for each pair of classes.

Pairs come in the order of `np.triu_indices`, and a positive decision favours the first of a pair. A solver
takes the numbers of some rows and a cost C, and gives (anchors, pairs) coefficients and (pairs) offsets.
The decisions of any rows are their kernel with the anchors, times the coefficients, plus the offsets.
"""

import numpy as np
from scipy import linalg
from sklearn import config_context
from sklearn.svm import SVC

from ..core.arrays import Indices, Matrix, Vector
from ..core.inputs import balanced_weights
from .descent import minimised

ROUNDING = 0.5
"""The width over which the hinge's corner is rounded, so that L-BFGS can minimise it."""


def pair_signs(classes: int) -> Matrix:
    """(classes, pairs): 1 where the class is the first of the pair, −1 where the second, else 0."""
    first, second = np.triu_indices(classes, 1)
    members = np.eye(classes, dtype=np.float32)
    return members[:, first] - members[:, second]


def class_margins(decisions: Matrix, classes: int) -> Matrix:
    """Each class's worst decision against another. A class that wins all its pairs comes out highest."""
    return np.column_stack(
        [(decisions[:, own != 0] * own[own != 0]).min(axis=1) for own in pair_signs(classes)]
    )


class ExactSolver:
    """libsvm on the kernel of all rows, every one of which is an anchor."""

    def __init__(self, kernel: Matrix, codes: Indices) -> None:
        self.kernel, self.codes = kernel, codes

    def solve(self, rows: Indices, costs: tuple[float, ...]) -> list[tuple[Matrix, Vector]]:
        kernel = self.kernel if len(rows) == len(self.kernel) else self.kernel[rows].take(rows, axis=1)
        kernel, codes = kernel.astype(float), self.codes[rows]
        signs = pair_signs(codes.max() + 1)
        solutions = []
        for cost in costs:
            with config_context(assume_finite=True):
                machine = SVC(C=cost, kernel="precomputed", class_weight="balanced", random_state=0)
                machine.fit(kernel, codes)
            coefficients = np.zeros((len(self.kernel), signs.shape[1]), np.float32)
            for code, own in enumerate(signs):
                theirs = codes[machine.support_] == code
                coefficients[np.ix_(rows[machine.support_[theirs]], own != 0)] = machine.dual_coef_[
                    :, theirs
                ].T
            # For two classes alone, scikit-learn turns the sign round.
            sign = -1 if len(signs) == 2 else 1
            solutions.append((sign * coefficients, sign * machine.intercept_))
        return solutions


class NystromSolver:
    """The same problem, with the decisions confined to what the kernels of some landmark rows span."""

    def __init__(self, kernel: Matrix, codes: Indices, landmarks: Indices) -> None:
        self.kernel, self.codes = kernel, codes
        strengths, axes = linalg.eigh(kernel[landmarks], driver="evd", check_finite=False)
        kept = strengths > 1e-6 * strengths[-1]
        self.basis = axes[:, kept] / np.sqrt(strengths[kept])
        self.features = kernel @ self.basis
        self.mean = self.features.mean(axis=0)
        self.features -= self.mean

    def solve(self, rows: Indices, costs: tuple[float, ...]) -> list[tuple[Matrix, Vector]]:
        codes = self.codes[rows]
        signs = pair_signs(codes.max() + 1)
        weights = balanced_weights(codes)
        # A class's rows meet only the pairs that it is in, so many classes cost no more than they must.
        parts = [
            (
                self.features[rows[codes == code]],
                np.flatnonzero(own),
                own[own != 0],
                weights[codes == code][0],
            )
            for code, own in enumerate(signs)
        ]
        energies = np.array(
            [weight * np.r_[np.einsum("ij,ij->j", x, x), len(x)] for x, _, _, weight in parts]
        )
        solutions = []
        for cost in costs:

            def objective(mix: Matrix, cost: float = cost) -> tuple[float, Matrix]:
                loss, gradient = (mix[:-1] ** 2).sum(dtype=float) / 2, mix.copy()
                gradient[-1] = 0
                for features, pairs, own, weight in parts:
                    short = 1 + ROUNDING / 2 - own * (features @ mix[:-1, pairs] + mix[-1, pairs])
                    slope = np.clip(short / ROUNDING, 0, 1)
                    loss += cost * weight * (slope * (short - slope * ROUNDING / 2)).sum(dtype=float)
                    pull = -float(cost * weight) * own * slope
                    gradient[:, pairs] += np.vstack([(pull.T @ features).T, pull.sum(axis=0)])
                return loss, gradient

            mix = minimised(objective, 1 + 0.2 * cost * energies.T @ np.abs(signs), tolerance=1e-4)
            solutions.append((self.basis @ mix[:-1], mix[-1] - self.mean @ mix[:-1]))
        return solutions
