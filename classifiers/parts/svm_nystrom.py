"""Pairwise support vector machines for more rows than a whole kernel has room for."""

import numpy as np
from scipy.linalg import blas, lapack

from ...core.arrays import Indices, Matrix, Vector
from ...core.jit import compiled
from ...core.numerics.validation import balanced_weights
from .size_limits import batches
from .svm_exact import pair_signs

ROUNDING = 0.3
"""The least width over which the hinge's corner is rounded, which bounds the passes needed."""
TRUST = 0.5
"""The weight of what the landmarks miss. Training takes those parts of different rows to be unrelated,
which they are not quite, so at full weight they overshoot."""
TOLERANCE, INNER_TOLERANCE = 0.03, 0.1
"""The root mean square by which margins may be off at the end, on all rows and on an inner fold."""
MOST_PASSES = 300
LONGEST_REST = 8


def nystrom_map(kernel: Matrix) -> tuple[Indices, Matrix]:
    """From the landmarks' kernel with each other: which to keep, and a triangular (kept, kept) basis.

    A row's kernel with the kept landmarks, times the basis, gives its features. A pivoted Cholesky factor
    costs a fraction of the usual singular value decomposition, and drops landmarks that the others span.
    """
    factor, order, rank, _ = lapack.spstrf(kernel, 1e-4 * np.median(kernel.diagonal()))
    return order[:rank] - 1, np.asfortranarray(np.triu(lapack.strtri(factor[:rank, :rank])[0]))


def nystrom_features(kernel: Matrix, kept: Indices, basis: Matrix) -> Matrix:
    """(rows, kept) from the (landmarks, rows) kernel. The basis is triangular, which halves the work."""
    features = np.empty((kernel.shape[1], len(kept)), np.float32)
    for part in batches(*features.shape):
        features[part] = blas.strmm(1, basis, kernel[kept, part].T, side=1, overwrite_b=True)
    return features


class NystromSolver:
    """As `ExactSolver`, from the (landmarks, rows) kernel and each row's kernel with itself.

    It trains on the Nyström kernel with the true diagonal put back. That gives each row a feature of its
    own, which comes to the same as rounding its hinge. The rows' dual coefficients then serve with the
    true kernel, which wins back most of the accuracy that Nyström features alone lose.
    """

    def __init__(self, kernel: Matrix, diagonal: Vector, codes: Indices, landmarks: Indices) -> None:
        kept, self.basis = nystrom_map(kernel[:, landmarks])
        self.codes, self.landmarks = codes, landmarks[kept]
        self.features = nystrom_features(kernel, kept, self.basis)
        self.missed = np.maximum(diagonal - np.einsum("ij,ij->i", self.features, self.features), 0)
        # A cubic kernel makes an outlier so long that it would decide any mean.
        self.centre = np.median(self.features[self.landmarks[:: 1 + len(kept) // 200]], axis=0)
        self.features -= self.centre
        self.lengths = np.einsum("ij,ij->i", self.features, self.features)

    def solve(self, rows: Indices, costs: tuple[float, ...]) -> list[tuple[Matrix, Vector]]:
        return [self._solve_pairs(rows, cost) for cost in costs]

    def _solve_pairs(self, rows: Indices, cost: float) -> tuple[Matrix, Vector]:
        codes, missed = self.codes[rows], self.missed[rows]
        all_signs = pair_signs(codes.max() + 1)
        # A row meets only the pairs that its class is in, so many classes cost no more than they must.
        pairs = np.nonzero(all_signs)[1].reshape(len(all_signs), -1)[codes]
        signs = all_signs[codes[:, None], pairs]
        bounds = cost * balanced_weights(codes)
        widths = np.maximum(bounds * missed, ROUNDING)
        # The offset is the weight of a constant feature, about as long as a row.
        constant = float(np.median(self.lengths)) or 1.0
        terms = np.c_[
            bounds, 1 + (widths - bounds * missed) / 2, widths / bounds, self.lengths[rows] + constant
        ]
        mix, offsets = (
            np.zeros((all_signs.shape[1], len(self.centre)), np.float32),
            np.zeros(all_signs.shape[1]),
        )
        duals, resting, random = np.zeros(pairs.shape), np.zeros(pairs.shape, int), np.random.default_rng(0)
        tolerance = TOLERANCE if len(rows) == len(self.codes) else INNER_TOLERANCE
        for _ in range(MOST_PASSES):
            order = random.permutation(len(rows))
            off = _descend(
                self.features, rows, order, pairs, signs, terms, constant, resting, duals, mix, offsets
            )
            if off < tolerance**2 * np.count_nonzero(duals):
                break
        coefficients = np.zeros((len(self.codes), len(mix)), np.float32)
        coefficients[rows[:, None], pairs] = TRUST * duals * signs
        # The landmarks make up the difference, so that within their span the machine is the one trained.
        spanned = TRUST * mix.T + np.outer(self.centre, coefficients.sum(axis=0))
        coefficients[self.landmarks] += self.basis @ (mix.T - spanned)
        return coefficients, (offsets - mix @ self.centre).astype(np.float32)


@compiled
def _descend(
    features: Matrix,
    rows: Indices,
    order: Indices,
    pairs: Indices,
    signs: Matrix,
    terms: Matrix,
    constant: float,
    resting: Indices,
    duals: Matrix,
    mix: Matrix,
    offsets: Vector,
) -> float:
    """One pass of dual coordinate descent (Hsieh et al., ICML 2008). Gives the sum of squared corrections.

    `pairs`, `signs`, `resting` and `duals` are (rows, own pairs), and `mix` is (pairs, features). A row's
    `terms` are its dual's bound, the margin that it aims at, and its kernel with itself outside and inside
    the features. A dual that stays on a bound rests for some passes, and longer the further it is pushed.
    """
    off = 0.0
    for i in order:
        row = features[rows[i]]
        bound, aim, own, length = terms[i, 0], terms[i, 1], terms[i, 2], terms[i, 3]
        for slot in range(pairs.shape[1]):
            if resting[i, slot] > 0:
                resting[i, slot] -= 1
                continue
            pair, sign, dual = pairs[i, slot], signs[i, slot], duals[i, slot]
            weights = mix[pair]
            short = aim - own * dual - sign * (np.dot(row, weights) + offsets[pair])
            duals[i, slot] = min(max(dual + short / (length + own), 0), bound)
            step = sign * (duals[i, slot] - dual)
            if step != 0:
                off += (step * (length + own)) ** 2
                offsets[pair] += step * constant
                small = np.float32(step)
                for column in range(len(row)):
                    weights[column] += small * row[column]
            else:
                resting[i, slot] = min(int(4 * abs(short)), LONGEST_REST)
    return off
