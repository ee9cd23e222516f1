"""95 % intervals for a share, such as a sensitivity, that hold with few groups and near 100 %."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri, stdtrit

from ...core.arrays import Indices, Matrix, Vector
from .metrics import ratio

ALPHA = 0.05
UNSEEN_GROUPS = 0.5
"""Each end of an interval allows for this much of a group unlike any seen, as Jeffreys' interval does."""
FOLD_OVERLAP = 1.5
"""Folds train on each other's rows, so their errors go together, and no draw of finished predictions shows
it. That multiplies the variance by about 1 where models are stable, and by up to 2 on noise."""
LARGEST_VARIANCE = 0.25
"""Of a share that rests on a single group, which shows nothing about other groups."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def named(self, name: str) -> dict[str, float]:
        """As three columns or keys: `name`, `name_ci_low` and `name_ci_high`."""
        return dict(zip((name, f"{name}_ci_low", f"{name}_ci_high"), self, strict=True))


def widen_variance(variance: ArrayLike, freedom: ArrayLike) -> Vector:
    """A variance that was itself estimated from few groups, enlarged as Student's t demands."""
    return np.multiply(variance, (stdtrit(freedom, ALPHA / 2) / ndtri(ALPHA / 2)) ** 2)


def share_interval(
    value: ArrayLike, variance: ArrayLike, groups: ArrayLike, rarest: ArrayLike, classes: int = 1
) -> tuple[Vector, Vector]:
    """The lower and upper ends for shares that are each a mean over `classes` classes.

    Each end is a quantile of the beta distribution with the mean and variance that the share would have with
    half a group more, all wrong or all right. It also reaches as far as groups unlike those seen could move
    the rarest class alone. `groups` and `rarest` count groups of equal weight, in all and in that class.
    """
    value, variance, groups, rarest = (
        np.asarray(given, float) for given in (value, variance, groups, rarest)
    )
    share = UNSEEN_GROUPS / (groups + UNSEEN_GROUPS)
    unseen = 1 - betaincinv(rarest + UNSEEN_GROUPS, UNSEEN_GROUPS, ALPHA / 2)

    def lower(score: Vector) -> Vector:
        mean = (1 - share) * score
        spread = (1 - share) ** 2 * variance + score**2 * share * (1 - share) / (groups + 1)
        size = ratio(mean * (1 - mean), spread) - 1
        end = np.where(size > 0, betaincinv(mean * size, (1 - mean) * size, ALPHA / 2), 0)
        return np.minimum(end, score - unseen * np.minimum(score, 1 / classes))

    return lower(value), 1 - lower(1 - value)


def group_sums(values: Matrix, groups: Indices) -> Matrix:
    """(groups that occur, columns) from (rows, columns)."""
    order = np.argsort(groups, kind="stable")
    starts = np.unique(groups[order], return_index=True)[1]
    return np.add.reduceat(values[order], starts, axis=0, dtype=np.float64)


def rates(hits: Matrix, counted: Matrix, groups: Indices, overlap: float = 1) -> list[Estimate]:
    """For each column of two (rows, columns) masks, the share of the `counted` rows that are `hits`.

    The variance is that between groups, so rows of one patient add no false certainty. A column with no
    counted rows gives NaN.
    """
    parts, wholes = group_sums(hits & counted, groups), group_sums(counted, groups)
    total = wholes.sum(axis=0)
    value = ratio(parts.sum(axis=0), total)
    even_groups = ratio(total**2, np.square(wholes).sum(axis=0))
    between = ratio(np.square(parts - value * wholes).sum(axis=0), total**2 * (1 - 1 / even_groups))
    variance = np.nan_to_num(
        widen_variance(overlap * between, np.fmax(even_groups - 1, 1)), nan=LARGEST_VARIANCE
    )
    ends = share_interval(value, variance, even_groups, even_groups)
    return [Estimate(*line) for line in np.c_[value, *ends].tolist()]


def class_rates(
    real: Matrix, called: Matrix, groups: Indices, overlap: float = 1
) -> dict[str, list[Estimate]]:
    """The four rates of each column of (rows, findings) masks: what is true, and what was predicted."""
    right = real == called
    among = {"sensitivity": real, "specificity": ~real, "ppv": called, "npv": ~called}
    return {name: rates(right, counted, groups, overlap) for name, counted in among.items()}


def rates_by_class(
    truth: Indices, predicted: Indices, groups: Indices, n_classes: int, overlap: float = 1
) -> list[dict[str, float]]:
    """For each class against the rest: sensitivity, specificity, PPV and NPV, with their intervals."""
    codes = np.arange(n_classes)
    found = class_rates(truth[:, None] == codes, predicted[:, None] == codes, groups, overlap)
    return [
        {key: value for name, column in found.items() for key, value in column[code].named(name).items()}
        for code in codes
    ]
