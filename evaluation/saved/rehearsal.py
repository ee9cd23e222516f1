"""Noticing that the user's own code no longer does what it did when its model was scored.

A model holds an estimator's attributes but not its code. So it keeps a few rows with their scores.
A hash of the code would also refuse a new comment, or a library's new version.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.arrays import Matrix
from ...core.errors import InputError

KEY = "rehearsal"
"""Its place among a model's estimators."""
LEEWAY = 0.05
"""The share of rows that may differ, as rounding on another machine can tip one over a tree's split."""


def scores_of(estimators: Mapping[str, Any], rows: Matrix) -> Matrix:
    return estimators["classifier"].class_scores(estimators["fusion"].transform(rows))


def same_scores(first: Matrix, second: Matrix) -> bool:
    return (
        first.shape == second.shape and np.isclose(first, second, 1e-3, 1e-3).all(axis=1).mean() > 1 - LEEWAY
    )


def rehearse(estimators: Mapping[str, Any], rows: Matrix) -> dict[str, Any]:
    """What to save beside the estimators. Nothing, if they draw their predictions at random."""
    scores = scores_of(estimators, rows)
    return {KEY: (rows, scores)} if same_scores(scores, scores_of(estimators, rows)) else {}


def check_rehearsal(estimators: Mapping[str, Any], method: str) -> None:
    if KEY not in estimators:
        return
    rows, expected = estimators[KEY]
    try:
        change = "" if same_scores(scores_of(estimators, rows), expected) else "it gives other scores"
    except Exception as error:  # noqa: BLE001 - the user's code may raise anything
        change = f"it fails with {type(error).__name__}: {error}"
    if change:
        raise InputError(
            f"The code of {method} has changed since its model was scored: {change}. Put back the earlier "
            "version of that code, or compare again."
        )
