"""What every estimator does with its arguments before it fits or predicts."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ..arrays import Indices, Labels, Matrix, Vector
from ..errors import InputError, some
from ..shared import shared


def checked_rows(estimator: Any, X: Any, *, fitting: bool = False) -> Matrix:
    """Finite float32 rows, with no copy where `X` is that already.

    While `fitting` it records the number and names of the columns. Afterwards it holds new rows to them.
    """
    from sklearn.utils.validation import validate_data

    try:
        matrix: Any = validate_data(estimator, X, reset=fitting, dtype=np.float32, ensure_all_finite=False)
    except ValueError as error:
        raise InputError(str(error)) from None
    if len(bad := _rows_not_finite(matrix)):
        raise InputError(f"Row {some(bad)} of the features holds NaN or infinity. Fill or remove it.")
    return matrix


@shared
def _rows_not_finite(X: Matrix) -> Indices:
    return np.flatnonzero(~np.isfinite(X).all(axis=1))


def encode_values(values: Any, rows: int, what: str) -> tuple[Labels, Indices]:
    """The distinct labels or groups in order, and each row's number among them."""
    values = np.asarray(values)
    if values.shape != (rows,):
        raise InputError(f"{rows:,} rows need one of the {what} each. The {what} have shape {values.shape}.")
    names, codes = np.unique(values, return_inverse=True)
    return np.array(names.tolist()) if names.dtype.hasobject else names, codes


def encoded_classes(y: Any, rows: int) -> tuple[Labels, Indices]:
    from sklearn.utils.validation import column_or_1d

    if y is None:
        raise InputError(
            "This method learns from labels. It requires y to be passed, but the target y is None."
        )
    y = np.asarray(y)
    classes, codes = encode_values(column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y, rows, "labels")
    if classes.dtype.kind == "f" and not (np.isfinite(classes) & (classes == classes.round())).all():
        raise InputError(f"The labels are continuous or missing ({some(classes, 3)}). Give each row a class.")
    if len(classes) < 2:
        raise InputError(f'All training rows are of one class, "{classes[0]}". Give at least two classes.')
    return classes, codes


def encoded_groups(groups: Any, rows: int) -> Indices:
    """Each row's group number. With no groups, each row is its own."""
    return np.arange(rows) if groups is None else encode_values(groups, rows, "groups")[1]


def balanced_weights(codes: Indices) -> Vector:
    """A weight for each row, one on average, that makes every class count the same."""
    counts = np.bincount(codes)
    return len(codes) / (np.count_nonzero(counts) * counts[codes])


def require_range(estimator: Any, low: float, high: float, *options: str, whole: bool = False) -> None:
    """Refuse options that are set, but not to a number from `low` to `high`."""
    for option in options:
        value = getattr(estimator, option)
        number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
        if value is not None and not (number and low <= float(value) <= high):
            span = f"at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
            kind = "a whole number" if whole else "a number"
            raise InputError(f"{option} of {type(estimator).__name__} is {value!r}. Give {kind}, {span}.")


def require_choice(estimator: Any, option: str, *choices: object) -> None:
    if (value := getattr(estimator, option)) not in choices:
        listed = " or ".join(map(repr, choices))
        raise InputError(f"{option} of {type(estimator).__name__} is {value!r}. Give {listed}.")
