"""The Gram matrix and the principal axes of a set of rows: the work that most estimators start from."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from .arrays import Matrix, Vector
from .shared import shared

DOUBLE_SIDE = 256
"""Up to this many rows or columns, double precision costs nothing and tells weak axes from rounding."""
EXACT_SIDE = 8000
SKETCH_RANK = 2000


@shared
def centred(X: Matrix) -> tuple[Matrix, Vector, float]:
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
def shifted(X: Matrix, mean: Vector) -> Matrix:
    """New rows less the mean that `centred` found."""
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
    left: Matrix
    """(rows, rank), orthonormal."""
    strengths: Vector
    right: Matrix | None
    """(columns, rank), orthonormal. It is not formed for wide rows, since few of its columns are used."""
    approximation: str | None = None

    def directions(self, mix: Matrix) -> Matrix:
        """The (columns, outputs) that take the rows to `left[:, :len(mix)] @ mix`."""
        strengths = self.strengths[: len(mix), None]
        if self.right is not None:
            return self.right[:, : len(mix)] @ (mix / strengths).astype(np.float32)
        return self.rows.T @ (self.left[:, : len(mix)] @ (mix / strengths**2).astype(np.float32))


@shared
def spectrum(X: Matrix) -> Spectrum:
    """Decompose centred rows on the smaller side of the matrix. Constant rows get one idle axis."""
    if not squared_lengths(X).any():
        return Spectrum(X, np.zeros((len(X), 1), np.float32), np.ones(1), None)
    if min(X.shape) > EXACT_SIDE:
        left, strengths, right = randomized_svd(X, SKETCH_RANK, n_iter=2, random_state=0)
        kept = strengths > 1e-3 * strengths[0]
        note = f"randomised decomposition, {SKETCH_RANK:,} axes"
        return Spectrum(X, left[:, kept], strengths[kept].astype(float), right[kept].T, note)
    double, wide = min(X.shape) <= DOUBLE_SIDE, X.shape[0] < X.shape[1]
    exact = X.astype(np.float64) if double else X
    square = products(exact, exact) if wide else exact.T @ exact
    variances, axes = linalg.eigh(square, driver="evd", check_finite=False)
    rank = min(np.count_nonzero(variances > (1e-10 if double else 1e-6) * variances[-1]), len(X) - 1)
    strengths = np.sqrt(variances[::-1][:rank], dtype=np.float64)
    axes = np.ascontiguousarray(axes[:, ::-1][:, :rank])
    # LAPACK's signs differ between builds, and the trees and ICA that follow would show it.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(rank)])
    if wide:
        return Spectrum(X, axes.astype(np.float32, copy=False), strengths, None)
    left = exact @ (axes / strengths.astype(axes.dtype))
    return Spectrum(X, left.astype(np.float32, copy=False), strengths, axes.astype(np.float32, copy=False))
