"""The Gram matrix and the principal axes of a set of rows: the work that most estimators start from."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from ..arrays import Matrix, Vector, runs
from ..shared import shared

DOUBLE_SIDE = 256
"""Up to this many rows or columns, double precision costs nothing and tells weak axes from rounding."""
EXACT_SIDE = 5000
SKETCH_RANK = 2000
POWER_ROWS = 6000
"""The power step takes this many rows, or a quarter of them if that is more."""
STEP_ROWS = 2048


@shared
def centre_rows(X: Matrix) -> tuple[Matrix, Vector, float]:
    """The rows less their mean, that mean, and their mean squared length (1 if they are all equal).

    Rows that are centred already come back as they are, so the work done on them is found again.
    """
    mean = X.mean(axis=0, dtype=np.float64)
    if mean @ mean < 1e-10 * squared_lengths(X).mean(dtype=np.float64):
        mean[:] = 0
    else:
        X = X - mean.astype(np.float32)
    return X, mean.astype(np.float32), float(squared_lengths(X).mean(dtype=np.float64)) or 1.0


@shared
def subtract_mean(X: Matrix, mean: Vector) -> Matrix:
    """New rows less the mean that `centre_rows` found."""
    return X - mean if mean.any() else X


@shared
def squared_lengths(X: Matrix) -> Vector:
    return np.einsum("ij,ij->i", X, X)


@shared
def products(rows: Matrix, others: Matrix) -> Matrix:
    """(rows, others) inner products. For one matrix given twice, BLAS computes only half."""
    return rows @ others.T


class Spectrum(NamedTuple):
    """The singular value decomposition of centred rows, strongest axis first, up to their rank."""

    rows: Matrix
    strengths: Vector
    axes: Matrix
    """Orthonormal: (rows, rank) if `wide`, or else (columns, rank). The other side is formed on demand."""
    wide: bool
    approximation: str | None = None
    known_left: Matrix | None = None
    """All of `left()`, where finding the axes gave it nearly for free."""

    def left(self, count: int | None = None) -> Matrix:
        """The first `count` of the orthonormal (rows, rank)."""
        if self.known_left is not None:
            return self.known_left[:, :count]
        axes = self.axes[:, :count]
        return axes if self.wide else _unit_scores(self.rows, axes, self.strengths[:count])

    def along(self, row_weights: Matrix) -> Matrix:
        """`row_weights @ left()`, for a few weighted sums of the rows."""
        return row_weights @ self.axes if self.wide else row_weights @ self.rows @ self.axes / self.strengths

    def directions(self, mix: Matrix) -> Matrix:
        """The (columns, outputs) that take the rows to `left(len(mix)) @ mix`."""
        mixed = self.axes[:, : len(mix)] @ (mix / self.strengths[: len(mix), None] ** (1 + self.wide)).astype(
            np.float32
        )
        return self.rows.T @ mixed if self.wide else mixed.astype(np.float32, copy=False)


@shared
def _unit_scores(X: Matrix, axes: Matrix, strengths: Vector) -> Matrix:
    return (X @ (axes / strengths.astype(axes.dtype))).astype(np.float32, copy=False)


def spectrum(X: Matrix) -> Spectrum:
    """Decompose centred rows on the smaller side of the matrix. Constant rows get one idle axis."""
    return Spectrum(X, *_decompose(X))


@shared
def _decompose(X: Matrix) -> tuple[Any, ...]:
    """A spectrum without its rows, so that a memo can keep the one and let go of the other."""
    if not squared_lengths(X).any():
        return np.ones(1), np.zeros((len(X), 1), np.float32), True
    if min(X.shape) > EXACT_SIDE:
        return _decompose_within(X, _strong_subspace(X))
    exact = X.astype(np.float64) if min(X.shape) <= DOUBLE_SIDE else X
    if X.shape[0] >= X.shape[1]:
        return *_principal(exact.T @ exact, len(X)), False
    strengths, axes = _principal(products(exact, exact), len(X))
    return strengths, axes.astype(np.float32, copy=False), True


def _decompose_within(X: Matrix, basis: Matrix) -> tuple[Any, ...]:
    """The exact decomposition of the rows' projection on an orthonormal basis."""
    inside = X @ basis
    strengths, axes = _principal(inside.T @ inside, len(X))
    left, turn = inside[:, : len(strengths)], axes / strengths.astype(np.float32)
    for part in runs(len(X), STEP_ROWS):
        left[part] = inside[part] @ turn
    return strengths, basis @ axes, False, f"randomised decomposition, {SKETCH_RANK:,} axes", left


def _strong_subspace(X: Matrix) -> Matrix:
    """An orthonormal basis of some rows' span, turned towards the strongest axes by one power step."""
    shuffled = np.random.default_rng(0).permutation(len(X))
    start = linalg.lu(X[shuffled[:SKETCH_RANK]].T, permute_l=True, overwrite_a=True, check_finite=False)[0]
    turned, others = np.zeros(start.shape, np.float32, order="F"), shuffled[-max(POWER_ROWS, len(X) // 4) :]
    for part in np.array_split(others, 1 + len(others) // STEP_ROWS):
        rows = X[part]
        turned = blas.sgemm(1, rows.T, (rows @ start).T, 1, turned, trans_b=True, overwrite_c=True)
    return linalg.qr(turned, mode="economic", overwrite_a=True, check_finite=False)[0]


def _principal(square: Matrix, rows: int) -> tuple[Vector, Matrix]:
    variances, axes = linalg.eigh(square, driver="evd", check_finite=False)
    floor = (1e-10 if square.dtype == np.float64 else 1e-6) * variances[-1]
    rank = min(np.count_nonzero(variances > floor), rows - 1)
    axes = np.ascontiguousarray(axes[:, ::-1][:, :rank])
    # LAPACK's signs differ between builds, and the trees and ICA that follow would show it.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(rank)])
    return np.sqrt(variances[::-1][:rank], dtype=np.float64), axes
