"""How sure a balanced accuracy is: a bootstrap over groups, and the correction for picking a winner."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from ...core.arrays import Indices, Labels, Matrix, Vector
from .draws import draw_groups
from .intervals import FOLD_OVERLAP, Estimate, share_interval, widen_variance

DRAWS = 2000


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
    rarest: float
    """The same, within the class that has fewest."""
    classes: int
    freedom: float
    """Degrees of freedom of a variance over the draws. The classes with fewest groups decide it."""
    unseen_variance: float
    """The most that classes with a single group can add, which no draw shows."""
    row_weight: float
    """How far one typical prediction moves a score."""
    overlap: float
    """FOLD_OVERLAP for predictions from several folds, else 1."""

    def interval(self, value: float, variance: float) -> Estimate:
        """The 95 % interval of a score that has `variance` over the draws."""
        variance = float(widen_variance(variance * self.overlap, self.freedom)) + self.unseen_variance
        low, high = share_interval(value, variance, self.groups, self.rarest, self.classes)
        return Estimate(value, float(low), float(high))

    def estimate(self, candidate: int) -> Estimate:
        """The score of a candidate that was named beforehand."""
        return self.interval(float(self.scores[candidate]), float(self.drawn[:, candidate].var()))

    def averaged(self, weights: Matrix) -> Self:
        """The same draws for means of candidates. Each column of (candidates, means) `weights` sums to 1."""
        scores = (self.scores @ weights).round(12)
        return replace(self, scores=scores, drawn=self.drawn @ weights, left_out=self.left_out @ weights)

    def chosen_again(self, among: Indices) -> Vector:
        """For each draw, the score on the groups left out of the candidate that is best on those drawn."""
        drawn = self.drawn[:, among]
        # Ties share the draw, or the order of the candidates would count.
        best = drawn >= drawn.max(axis=1, keepdims=True) - 1e-6
        again = (self.left_out[:, among] * best).sum(axis=1) / best.sum(axis=1)
        # A winner's luck grows with the spread of the scores, of which the draws show only a part.
        luck = max(self.scores[among].max() - again.mean(), 0)
        return again - (np.sqrt(self.overlap) - 1) * luck

    def whole_variance(self, left_out: Vector) -> float:
        """The variance of a statistic of the groups left out, a third of all, scaled to all the groups."""
        whole, part = self.drawn.var(axis=0).sum(), self.left_out.var(axis=0).sum()
        return float(left_out.var() * (whole / part if part > whole else 1))

    def corrected(self) -> Estimate:
        """The best score, less what it owes to being picked (Tsamardinos, Greasidou, Borboudakis 2018)."""
        if len(self.scores) == 1:
            return self.estimate(0)
        again = self.chosen_again(np.arange(len(self.scores)))
        return self.interval(
            float(np.clip(again.mean(), self.scores.min(), self.scores.max())), self.whole_variance(again)
        )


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
    sizes = np.bincount(truth)
    shares = csr_array((1 / sizes[truth], (truth, groups)))
    lone = np.diff(shares.indptr) == 1
    # A class with one group has no groups to draw. Its rows still show a part of a winner's luck.
    units = np.where(lone[truth], len(groups) + np.arange(len(groups)), groups)
    units = np.unique(units, return_inverse=True)[1]
    holders, tallies = _tallies(truth, units, correct)
    rates = np.stack([tally[:, :-1].sum(axis=0, dtype=np.float64) for tally in tallies]) / sizes[:, None]

    def scored(weights: Matrix) -> Matrix:
        """(draws, candidates) from (groups, draws). A class that the weights miss keeps its whole rate."""
        total = np.zeros((weights.shape[1], rates.shape[1]))
        for holder, tally, rate in zip(holders, tallies, rates, strict=True):
            sums = weights[holder].T.astype(np.float32) @ tally
            total += np.where(sums[:, -1:] > 0, sums[:, :-1] / np.maximum(sums[:, -1:], 1), rate)
        return total / len(rates)

    batches = [(scored(times), scored(times == 0)) for times in draw_groups(holders, draws, seed)]
    drawn, left_out = (np.vstack(side) for side in zip(*batches, strict=True))
    # Rounded, so that candidates that tie do so whatever the order of the sums.
    scores = rates.mean(axis=0).round(12)
    # A rate over a few groups of unequal size is biased. That is no effect of picking a winner.
    left_out += scores - left_out.mean(axis=0)
    return Bootstrap(
        scores,
        drawn,
        left_out,
        groups=float(1 / np.square(shares.mean(axis=0)).sum()),
        rarest=float(1 / (shares * shares).sum(axis=1).max()),
        classes=len(sizes),
        freedom=_freedom((shares * shares).sum(axis=1), int(groups.max()) + 1),
        unseen_variance=float(lone.sum()) / (2 * len(sizes)) ** 2,
        row_weight=float((1 / sizes).sum()) / len(sizes) ** 2,
        overlap=FOLD_OVERLAP if folded else 1.0,
    )


def _tallies(truth: Indices, groups: Indices, correct: Matrix) -> tuple[list[Indices], list[Matrix]]:
    """For each class: its groups, and (groups, candidates + 1) counts of right and of all predictions."""
    n_groups = int(groups.max()) + 1
    cells, cell = np.unique(truth * n_groups + groups, return_inverse=True)
    member = csr_array((np.ones(len(cell), np.float32), (cell, np.arange(len(cell)))))
    counts = member @ np.c_[correct, np.ones(len(cell), bool)].astype(np.float32)
    edges = np.flatnonzero(np.diff(cells // n_groups)) + 1
    return np.split(cells % n_groups, edges), np.split(counts, edges)


def _freedom(lumpiness: Vector, n_groups: int) -> float:
    """Satterthwaite's rule, where a class's variance is its sum of squared group shares."""
    freedom = lumpiness.sum() ** 2 / (lumpiness**2 / np.maximum(1 / lumpiness - 1, 1)).sum()
    return float(max(min(freedom, n_groups - 1), 1))
