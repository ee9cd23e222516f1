"""How sure a balanced accuracy is: a bootstrap over groups, and the correction for picking a winner."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv, ndtri, stdtrit

from ..core.arrays import Indices, Labels, Matrix, Vector

DRAWS = 2000
ALPHA = 0.05
UNSEEN_GROUPS = 0.5
"""Each end of an interval allows for this much of a group unlike any seen, as Jeffreys' interval does."""
FOLD_OVERLAP = 1.5
"""Folds train on each other's rows, so their errors go together, and no draw of finished predictions shows
it. That multiplies the variance by about 1 where models are stable, and by up to 2 on noise."""
WEIGHTS_AT_ONCE = 2**22


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Bootstrap:
    """The balanced accuracies of several candidates, on the same draws of groups."""

    scores: Vector
    """One for each candidate, on all rows."""
    drawn: Matrix
    """(draws, candidates), on the groups drawn."""
    left_out: Matrix
    """(draws, candidates), on the groups not drawn."""
    groups: float
    """How many groups of equal weight would tell as much as these."""
    freedom: float
    """Degrees of freedom of a variance over the draws. The classes with fewest groups decide it."""
    unseen_variance: float
    """The most that classes with a single group can add, which no draw shows."""
    row_weight: float
    """How far one typical prediction moves a score."""
    overlap: float
    """FOLD_OVERLAP for predictions from several folds, else 1."""

    def interval(self, value: float, variance: float) -> Estimate:
        """A 95 % interval that holds with few groups and near 100 %, where percentiles do not.

        The variance is widened by Student's t. Each end is then a quantile of the beta distribution with
        the mean and variance that the score would have with half a group more, all wrong or all right.
        """
        student = stdtrit(self.freedom, ALPHA / 2) / ndtri(ALPHA / 2)
        widened = variance * self.overlap * student**2 + self.unseen_variance
        share = UNSEEN_GROUPS / (self.groups + UNSEEN_GROUPS)

        def lower(score: float) -> float:
            mean = (1 - share) * score
            spread = (1 - share) ** 2 * widened + score**2 * share * (1 - share) / (self.groups + 1)
            size = mean * (1 - mean) / spread - 1 if mean > 0 else 0
            return float(betaincinv(mean * size, (1 - mean) * size, ALPHA / 2)) if size > 0 else 0.0

        return Estimate(value, min(lower(value), value), max(1 - lower(1 - value), value))

    def estimate(self, candidate: int) -> Estimate:
        """The score of a candidate that was named beforehand."""
        return self.interval(float(self.scores[candidate]), float(self.drawn[:, candidate].var()))

    def chosen_again(self, among: Indices) -> Vector:
        """For each draw, the score on the groups left out of the candidate that is best on those drawn."""
        drawn = self.drawn[:, among]
        # Ties share the draw, or the order of the candidates would count.
        best = drawn >= drawn.max(axis=1, keepdims=True) - 1e-6
        return (self.left_out[:, among] * best).sum(axis=1) / best.sum(axis=1)

    def whole_variance(self, left_out: Vector) -> float:
        """The variance of a statistic of the groups left out, a third of all, scaled to all the groups."""
        whole, part = self.drawn.var(axis=0).sum(), self.left_out.var(axis=0).sum()
        return float(left_out.var() * (whole / part if part > whole else 1))

    def corrected(self) -> Estimate:
        """The best score, less what it owes to being picked (Tsamardinos, Greasidou, Borboudakis 2018)."""
        if len(self.scores) == 1:
            return self.estimate(0)
        again = self.chosen_again(np.arange(len(self.scores)))
        return self.interval(float(np.clip(again.mean(), 0, self.scores.max())), self.whole_variance(again))


def bootstrap(
    truth: Indices,
    groups: Labels,
    correct: Matrix,
    *,
    folded: bool = False,
    seed: int = 0,
    draws: int = DRAWS,
) -> Bootstrap:
    """Draw groups with all their predictions. `correct` is (predictions, candidates) of booleans.

    `folded` says that the predictions come from cross-validation and not from one model.
    """
    truth, groups = (np.unique(names, return_inverse=True)[1] for names in (truth, groups))
    n_groups = int(groups.max()) + 1
    # A cell is the predictions of one class in one group. Cells are sorted by class.
    cells, cell = np.unique(truth * n_groups + groups, return_inverse=True)
    member = csr_array((np.ones(len(cell), np.float32), (cell, np.arange(len(cell)))))
    counts = member @ np.c_[correct, np.ones(len(cell), bool)].astype(np.float32)
    edges = np.flatnonzero(np.diff(cells // n_groups)) + 1
    holders, tallies = np.split(cells % n_groups, edges), np.split(counts, edges)
    totals = np.stack([tally.sum(axis=0, dtype=np.float64) for tally in tallies])
    rates = totals[:, :-1] / totals[:, -1:]

    def scored(weights: Matrix) -> Matrix:
        """(draws, candidates) from (groups, draws). A class that the weights miss keeps its whole rate."""
        total = np.zeros((weights.shape[1], rates.shape[1]))
        for holder, tally, rate in zip(holders, tallies, rates, strict=True):
            sums = weights[holder].T.astype(np.float32) @ tally
            total += np.where(sums[:, -1:] > 0, sums[:, :-1] / np.maximum(sums[:, -1:], 1), rate)
        return total / len(rates)

    batches = [(scored(times), scored(times == 0)) for times in _draws(holders, n_groups, draws, seed)]
    drawn, left_out = (np.vstack(side) for side in zip(*batches, strict=True))
    # Rounded, so that candidates that tie do so whatever the order of the sums.
    scores = rates.mean(axis=0).round(12)
    # A rate over a few groups of unequal size is biased. That is no effect of picking a winner.
    left_out += scores - left_out.mean(axis=0)

    weight = 1 / (len(rates) * totals[truth, -1])
    lumpiness = np.array([np.square(tally[:, -1] / tally[:, -1].sum()).sum() for tally in tallies])
    return Bootstrap(
        scores,
        drawn,
        left_out,
        groups=float(1 / np.square(np.bincount(groups, weight)).sum()),
        freedom=_freedom(lumpiness, n_groups),
        unseen_variance=sum(len(holder) == 1 for holder in holders) / (2 * len(rates)) ** 2,
        row_weight=float(weight @ weight),
        overlap=FOLD_OVERLAP if folded else 1.0,
    )


def _freedom(lumpiness: Vector, n_groups: int) -> float:
    """Satterthwaite's rule, where a class's variance is its sum of squared group shares."""
    freedom = lumpiness.sum() ** 2 / (lumpiness**2 / np.maximum(1 / lumpiness - 1, 1)).sum()
    return float(max(min(freedom, n_groups - 1), 1))


def _strata(holders: list[Indices], n_groups: int) -> list[Indices]:
    """Groups by the rarest class that they hold. `holders` lists the groups of each class."""
    stratum = np.full(n_groups, -1)
    for number, holder in enumerate(sorted(holders, key=len)):
        free = holder[stratum[holder] < 0]
        if len(free) == 1 and len(holder) > 1:
            # Alone it would be in every draw, so it joins the other groups of its class.
            stratum[free] = stratum[holder].max()
        else:
            stratum[free] = number
    return [np.flatnonzero(stratum == number) for number in np.unique(stratum)]


def _draws(holders: list[Indices], n_groups: int, draws: int, seed: int) -> Iterator[Matrix]:
    """Batches of (groups, draws): how often each group is drawn.

    Taking one group fewer than a stratum has makes the variance unbiased, and always leaves one out.
    """
    rng = np.random.default_rng(seed)
    strata = _strata(holders, n_groups)
    step = max(WEIGHTS_AT_ONCE // n_groups, 1)
    for start in range(0, draws, step):
        count = min(step, draws - start)
        times = np.empty((n_groups, count), np.uint8)
        for members in strata:
            size = len(members)
            picks = rng.integers(size, size=(count, max(size - 1, 1))) + size * np.arange(count)[:, None]
            times[members] = np.bincount(picks.ravel(), minlength=size * count).reshape(count, size).T
        yield times
