"""Noticing that the user's own code no longer does what it did when its model was scored.

A model holds an estimator's attributes but not its code. So it keeps a few rows with their scores.
A hash of the code would also refuse a new comment, or a library's new version.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.arrays import Matrix
from ...core.errors import InputError
from ...core.foreign.seeding import seeded_globals
from .predictor import fused_scores

KEY = "rehearsal"
"""Its place among a model's estimators."""
ROWS = 64
REPEATS = 6
LEEWAY = 0.05
"""The share of rows that may differ, as rounding on another machine can tip one over a tree's split."""


def rehearsal_rows(train: Matrix) -> Matrix:
    """(ROWS, columns) blends of a few training rows each. Many methods answer their own rows from memory."""
    random = np.random.default_rng(0)
    weights = random.dirichlet([3, 3, 3], ROWS).astype(np.float32)
    return np.einsum("rk,rkc->rc", weights, train[random.integers(len(train), size=weights.shape)])


def rehearsal_scores(estimators: Mapping[str, Any], rows: Matrix) -> Matrix:
    with seeded_globals(0):
        return fused_scores(estimators, rows)


def same_scores(first: Matrix, second: Matrix) -> bool:
    if first.shape != second.shape:
        return False
    return np.isclose(first, second, 1e-3, 1e-3, equal_nan=True).all(axis=1).mean() > 1 - LEEWAY


def rehearse(estimators: Mapping[str, Any], rows: Matrix) -> dict[str, Any]:
    """What to save beside the estimators. Nothing, if they draw from a generator that cannot be seeded."""
    first, *others = (rehearsal_scores(estimators, rows) for _ in range(REPEATS))
    steady = all(np.array_equal(first, other, equal_nan=True) for other in others)
    return {KEY: (rows, first)} if steady else {}


def check_rehearsal(estimators: Mapping[str, Any], method: str) -> None:
    if KEY not in estimators:
        return
    rows, expected = estimators[KEY]
    try:
        change = "" if same_scores(rehearsal_scores(estimators, rows), expected) else "it gives other scores"
    except Exception as error:  # noqa: BLE001 - the user's code may raise anything
        change = f"it fails with {type(error).__name__}: {error}"
    if change:
        raise InputError(
            f"The code of {method} has changed since its model was scored: {change}. Put back the earlier "
            "version of that code, or compare again."
        )
