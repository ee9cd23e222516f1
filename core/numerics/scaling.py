"""Standardising columns so that every block of them counts the same."""

import numpy as np

from ..arrays import Matrix, Vector, runs
from ..shared import shared

CONSTANT = 1e-6
"""A column whose spread is below this share of its mean holds only float32 rounding."""
REACH = 10
"""New rows are held within this many standard deviations, or the training range if that is wider."""
CHUNK_NUMBERS = 2**16


@shared
def block_scaling(X: Matrix, blocks: tuple[int, ...]) -> tuple[Vector, Vector, Vector]:
    """The mean, factor and limit of each column, for `apply_scaling`.

    Each block gets the same total variance, and the varying columns a mean variance of one.
    """
    mean = X.mean(axis=0, dtype=np.float64)
    deviations = (X[part] - mean for part in _chunks(X))
    squares = sum(np.einsum("ij,ij->j", chunk, chunk) for chunk in deviations)
    spread = np.sqrt(squares / len(X))
    varies = spread > np.maximum(CONSTANT * np.abs(mean), 1e-30)
    block = np.repeat(np.arange(len(blocks)), blocks)
    live = np.bincount(block, varies)
    weight = np.sqrt(live.sum() / np.maximum(np.count_nonzero(live) * live[block], 1))
    factor = np.divide(weight, spread, out=np.zeros_like(spread), where=varies)
    # A column that hardly varied in training would otherwise outweigh all the others in a new row.
    limit = np.maximum(REACH * spread, 1.001 * np.maximum(X.max(axis=0) - mean, mean - X.min(axis=0)))
    return mean.astype(np.float32), factor.astype(np.float32), limit.astype(np.float32)


@shared
def apply_scaling(X: Matrix, mean: Vector, factor: Vector, limit: Vector) -> Matrix:
    """Rows of float32 in the units that `block_scaling` found."""
    result, low = np.empty(X.shape, np.float32), -limit
    for part in _chunks(X):
        rows = np.subtract(X[part], mean, out=result[part], dtype=np.float32)
        np.minimum(np.maximum(rows, low, out=rows), limit, out=rows)
        rows *= factor
    return result


def _chunks(X: Matrix) -> list[slice]:
    """Runs of rows that stay in the processor's cache from one step to the next."""
    return runs(len(X), 8 + CHUNK_NUMBERS // X.shape[1])
