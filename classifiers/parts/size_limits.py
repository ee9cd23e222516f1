"""The sizes at which classifiers that compare every row with every other change their ways."""

from collections.abc import Callable

import numpy as np

from ...core.arrays import Indices, Matrix, runs
from ...core.numerics.screening import sample_rows
from ...core.shared import shared

EXACT_ROWS = 6000
"""Up to this many training rows, their whole Gram matrix is formed."""
TUNING_ROWS = 2000
"""Beyond it, settings are judged on this many held-out rows."""
BATCH_ROWS = 1024
BATCH_NUMBERS = 2**24


@shared
def take_sample(X: Matrix, codes: Indices, count: int, seed: int) -> tuple[Indices, Matrix]:
    """The numbers of some rows, and those rows. Methods that ask for as many share their products."""
    rows = sample_rows(codes, count, seed)
    return rows, X[rows]


def batches(rows: int, width: int) -> list[slice]:
    """Runs of rows that are short enough to hold `width` numbers of scratch space for each."""
    return runs(rows, int(np.clip(BATCH_NUMBERS // width, 32, BATCH_ROWS)))


def in_batches(function: Callable[[Matrix], Matrix], X: Matrix, width: int) -> Matrix:
    """Apply a function to a few rows at a time, so that its scratch space does not grow with them."""
    return np.vstack([function(X[part]) for part in batches(len(X), width)])
