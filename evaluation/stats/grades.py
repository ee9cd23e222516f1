"""Agreement between ordered grades, where a near miss counts for less than a far one."""

import numpy as np

from ...core.arrays import Indices
from . import metrics
from .intervals import LARGEST_VARIANCE, Estimate, group_sums, share_interval, widen_variance


def weighted_kappa(
    truth: Indices, predicted: Indices, groups: Indices, n_grades: int, overlap: float = 1
) -> Estimate:
    """Cohen's kappa with quadratic weights. Grades are numbered in their order.

    The variance comes from each group's influence on kappa, so rows of one patient add no false certainty.
    """
    grades = np.arange(n_grades)
    costs = np.square(grades[:, None] - grades)
    shares = metrics.confusion(truth, predicted, n_grades) / len(truth)
    by_truth, by_prediction = costs @ shares.sum(axis=0), shares.sum(axis=1) @ costs
    seen, by_chance = np.vdot(costs, shares), shares.sum(axis=1) @ by_truth
    if not by_chance:
        return Estimate(np.nan, np.nan, np.nan)
    chance_influence = by_truth[truth] + by_prediction[predicted] - 2 * by_chance
    influence = (seen / by_chance * chance_influence - (costs[truth, predicted] - seen)) / by_chance
    sums, sizes = group_sums(np.c_[influence, np.ones(len(truth))], groups).T / len(truth)
    even_groups = 1 / np.square(sizes).sum()
    # Kappa runs from -1 to 1, so (kappa + 1) / 2 is treated as a share, with a quarter of the variance.
    variance = LARGEST_VARIANCE
    if len(sizes) > 1:
        between = np.square(sums).sum() * even_groups / (even_groups - 1)
        variance = widen_variance(overlap * between / 4, max(even_groups - 1, 1))
    kappa = float(1 - seen / by_chance)
    low, high = share_interval((kappa + 1) / 2, variance, even_groups, even_groups)
    return Estimate(kappa, float(2 * low - 1), float(2 * high - 1))
