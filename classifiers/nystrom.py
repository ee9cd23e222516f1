"""Pairwise support vector machines for more rows than a whole kernel has room for."""

import numpy as np
from scipy import linalg

from ..core.arrays import Indices, Matrix, Vector
from ..core.inputs import balanced_weights
from .descent import minimised
from .margins import pair_signs

ROUNDING = 0.3
"""The least width over which the hinge's corner is rounded, so that L-BFGS can minimise it."""
TRUST = 0.5
"""The weight of what the landmarks miss. Training takes those parts of different rows to be unrelated,
which they are not quite, so at full weight they overshoot."""


class NystromSolver:
    """As `ExactSolver`, from each row's kernel with some landmark rows and with itself.

    It trains on the Nyström kernel with the true diagonal put back. That gives each row a feature of its
    own, which comes to the same as rounding its hinge. The rows' dual coefficients then serve with the
    true kernel, which wins back most of the accuracy that Nyström features alone lose.
    """

    def __init__(self, kernel: Matrix, diagonal: Vector, codes: Indices, landmarks: Indices) -> None:
        self.codes, self.landmarks = codes, landmarks
        strengths, axes = linalg.eigh(kernel[landmarks], driver="evd", check_finite=False)
        kept = strengths > 1e-6 * strengths[-1]
        self.basis = axes[:, kept] / np.sqrt(strengths[kept])
        self.features = kernel @ self.basis
        self.missed = np.maximum(diagonal - np.einsum("ij,ij->i", self.features, self.features), 0)
        self.mean = self.features.mean(axis=0)
        self.features -= self.mean

    def solve(self, rows: Indices, costs: tuple[float, ...]) -> list[tuple[Matrix, Vector]]:
        codes = self.codes[rows]
        weights = balanced_weights(codes)
        # A class's rows meet only the pairs that it is in, so many classes cost no more than they must.
        parts = [
            _ClassRows(self, rows[codes == code], signs, float(weights[codes == code][0]))
            for code, signs in enumerate(pair_signs(codes.max() + 1))
        ]
        return [self._solved(parts, cost) for cost in costs]

    def _solved(self, parts: list["_ClassRows"], cost: float) -> tuple[Matrix, Vector]:
        def objective(mix: Matrix) -> tuple[float, Matrix]:
            loss, gradient = (mix[:-1] ** 2).sum(dtype=float) / 2, mix.copy()
            gradient[-1] = 0
            for part in parts:
                hinge, duals = part.hinge(mix, cost)
                loss += hinge
                gradient[:, part.pairs] -= np.vstack([(duals.T @ part.features).T, duals.sum(axis=0)])
            return loss, gradient

        mix = minimised(objective, sum(part.curvatures(cost) for part in parts) + np.ones(1), tolerance=1e-5)
        coefficients = np.zeros((len(self.codes), mix.shape[1]), np.float32)
        for part in parts:
            coefficients[np.ix_(part.rows, part.pairs)] = TRUST * part.hinge(mix, cost)[1]
        # The landmarks make up the difference, so that within their span the machine is the one trained.
        spanned = self.features.T @ coefficients + np.outer(self.mean, coefficients.sum(axis=0))
        coefficients[self.landmarks] += self.basis @ (mix[:-1] - spanned)
        return coefficients, mix[-1] - self.mean @ mix[:-1]


class _ClassRows:
    """One class's share of the loss. `mix` is (features and an offset, pairs)."""

    def __init__(self, solver: NystromSolver, rows: Indices, signs: Vector, weight: float) -> None:
        self.rows, self.signs, self.weight = rows, signs, weight
        self.pairs = np.flatnonzero(signs)
        self.features, self.missed = solver.features[rows], solver.missed[rows, None]

    def hinge(self, mix: Matrix, cost: float) -> tuple[float, Matrix]:
        """The loss, and the (rows, own pairs) signed dual coefficients."""
        bound, signs = cost * self.weight, self.signs[self.pairs]
        width = np.maximum(bound * self.missed, ROUNDING)
        margins = signs * (self.features @ mix[:-1, self.pairs] + mix[-1, self.pairs])
        short = 1 + (width - bound * self.missed) / 2 - margins
        slope = np.clip(short / width, 0, 1)
        return bound * (slope * (short - slope * width / 2)).sum(dtype=float), bound * slope * signs

    def curvatures(self, cost: float) -> Matrix:
        """A guess at the second derivatives, if a tenth of the rows lie on the rounded corner."""
        bound = cost * self.weight
        bends = 0.1 * bound / np.maximum(bound * self.missed[:, 0], ROUNDING)
        return np.outer(
            np.r_[np.einsum("i,ij,ij->j", bends, self.features, self.features), bends.sum()], self.signs**2
        )
