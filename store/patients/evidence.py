"""How much more the rows of one group have in common than those of different groups.

Everything is measured on pairs of rows that share a candidate's value but lie in different known groups,
since only those could fall on both sides of a split. Both measures are 0 for chance and 1 for always.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc, ndtr

from ...core.arrays import Indices, Matrix
from .candidates import Grouping
from .value_kinds import Kind

Features = Callable[[Indices], Sequence[Matrix]]
"""Gives the features of the rows with these numbers, as one (rows, columns) matrix for each view."""

PAIRS, PAIRS_A_GROUP, CONTRASTS = 400, 16, 2000
ROWS_A_UNIT, FEWEST_COMPARED = 3, 40
MOST_COLUMNS = 512
IN_ORDER = 0.6
"""From this value of `adjacent` on, the table lists one group after another."""


class Measure(NamedTuple):
    size: float = 0.0
    """0 for chance, 1 for always."""
    p: float = 1.0
    """The probability of so much by chance."""


@dataclass(frozen=True)
class Evidence:
    groups: int
    classes: int
    units: int
    """How many pieces the known groups cut the candidate's groups into."""
    repeated: float
    """The share of units that have another in their group."""
    adjacent: float
    """How far the units of a group follow one another in the table, from 0 to 1."""
    agreement: Measure
    """How often a pair shares its label."""
    inherited: float
    """The same for pairs from neighbouring values, or from values with the same start of the name."""
    likeness: Measure
    """How often a pair looks more alike than one from two groups, once the classes' means are taken off."""
    groups_within_classes: int
    """Where the looks show that a value stands for another patient in each class: how many those are."""


class PairSample:
    """Pairs of units within a candidate's groups, and pairs across groups to compare them with.

    A unit is the rows that share both a candidate's group and a known group.
    """

    def __init__(self, candidate: Grouping, known: Indices, readable: Indices) -> None:
        self.candidate, random = candidate, np.random.default_rng(0)
        rows = np.flatnonzero((candidate.groups >= 0) & readable)
        unit_of, keys = pd.factorize(candidate.groups[rows] * (int(known.max()) + 1) + known[rows])
        group_of = keys // (int(known.max()) + 1)
        sizes = np.bincount(group_of)
        self.units, self.spare = len(keys), len(keys) - int((sizes > 0).sum())
        self.repeated = float(sizes[sizes > 1].sum() / max(self.units, 1))
        # It must hold for most groups as well as most rows, or the many zeros of a score would pass.
        following = group_of[1:][group_of[1:] == group_of[:-1]]
        by_group = (1 / (sizes[following] - 1)).sum() / max((sizes > 1).sum(), 1)
        self.adjacent = float(min(by_group, len(following) / max(self.spare, 1)))

        # A few units of each of some groups, so that neither a large table nor a large group costs more.
        chosen = random.permutation(np.flatnonzero(sizes > 1))
        taken = np.minimum(sizes[chosen], np.clip(PAIRS // max(len(chosen), 1), 3, PAIRS_A_GROUP) + 1)
        chosen = chosen[np.cumsum(taken - 1) <= PAIRS]
        # Where few groups have a pair, the others show what chance is.
        limits = np.zeros(len(sizes), int)
        limits[random.permutation(np.flatnonzero(sizes == 1))[: max(0, FEWEST_COMPARED - len(chosen))]] = 1
        limits[chosen] = taken[: len(chosen)]
        units = _first_of_each(group_of, limits, random)
        self.group_of = group_of[units]
        first = np.flatnonzero(self.group_of[1:] == self.group_of[:-1])
        self.pairs = np.c_[first, first + 1]
        limits = np.zeros(self.units, int)
        limits[units] = ROWS_A_UNIT
        members = _first_of_each(unit_of, limits, random)
        self.rows, self.unit_of = rows[members], pd.Index(units).get_indexer(pd.Index(unit_of[members]))
        self._random = random

    def evidence(self, labels: Indices, views: Sequence[Matrix]) -> Evidence:
        """`labels` (-1 for none) and each of `views` have an entry for each of `self.rows`."""
        label_of = np.empty(len(self.group_of), int)
        label_of[self.unit_of] = labels
        parents = self.candidate.parents
        anywhere = self._across(np.zeros_like(parents), neighbours=False)
        agreement = _agreement(label_of, self.pairs, anywhere)
        # Equal areas share a label and look alike no more than nearly equal ones do.
        measured = self.candidate.may_measure and self.adjacent < IN_ORDER and agreement.size < 1
        nearby = self._across(parents, neighbours=measured or self.candidate.kind == Kind.NUMBER)
        contrasts = nearby if len(nearby) >= CONTRASTS / 2 else anywhere
        looks = [self._similarities(view, labels, label_of) for view in views]
        likeness, restarts = _likeness(looks, self.pairs, contrasts), 0
        # Where each class numbers its patients from 1, only the pairs within a class look alike.
        order = np.lexsort((label_of, self.group_of))
        pairs = order[self.pairs]
        same = label_of[pairs[:, 0]] == label_of[pairs[:, 1]]
        within, between = (_likeness(looks, pairs[which], contrasts) for which in (same, ~same))
        if not same.all() and within.size - max(between.size, 0) >= 0.4 and within.p < likeness.p:
            likeness, restarts = within, len(np.unique(np.c_[self.group_of, label_of], axis=0))
        return Evidence(
            groups=len(self.candidate.values),
            classes=len(np.unique(labels)),
            units=self.units,
            repeated=self.repeated,
            adjacent=self.adjacent,
            agreement=_agreement(label_of, self.pairs, contrasts) if measured else agreement,
            inherited=1 if self._in_bands(label_of) else _agreement(label_of, contrasts, anywhere).size,
            likeness=likeness,
            groups_within_classes=restarts,
        )

    def _in_bands(self, label_of: Indices) -> bool:
        """Whether the values are numbers, and each class is one range of them."""
        changes = int((label_of[1:] != label_of[:-1]).sum())
        return self.candidate.kind == Kind.NUMBER and changes < len(np.unique(label_of))

    def _across(self, parents: Indices, *, neighbours: bool) -> Indices:
        """(pairs, 2) units of two groups with one parent: any two, or two that follow each other."""
        groups, starts, counts = np.unique(self.group_of, return_index=True, return_counts=True)
        order = np.argsort(parents[groups], kind="stable")
        _, family_starts, family, family_sizes = np.unique(
            parents[groups][order], return_index=True, return_inverse=True, return_counts=True
        )
        weights = np.maximum(counts[order] - 1, 1)
        first = self._random.choice(len(groups), CONTRASTS, p=weights / weights.sum())
        start, size = family_starts[family[first]], family_sizes[family[first]]
        place = first - start
        if neighbours:
            second = start + np.where(place + 1 < size, place + 1, np.maximum(place - 1, 0))
        else:
            second = start + (place + self._random.integers(1, np.maximum(size, 2))) % size
        sides = order[np.c_[first, second][first != second]]
        return starts[sides] + self._random.integers(counts[sides])

    def _similarities(self, view: Matrix, labels: Indices, label_of: Indices) -> Matrix:
        """(units, units): the cosine between the ways in which two units differ from their classes' means."""
        columns = pd.DataFrame(view[:, :: -(-view.shape[1] // MOST_COLUMNS)], dtype=np.float64)
        rest = columns - columns.groupby(labels).transform("mean")
        looks = rest.groupby(self.unit_of).mean().to_numpy()
        looks = looks / np.maximum(looks.std(axis=0), 1e-6 * np.abs(columns).max().to_numpy() + 1e-30)
        looks /= np.maximum(np.linalg.norm(looks, axis=1, keepdims=True), 1e-30)
        # Taking off a class's mean makes its n members unlike each other, by 1 / (n - 1) on average.
        bias = 1 / np.maximum(np.bincount(label_of + 1)[label_of + 1] - 1, 1)
        return looks @ looks.T + bias * (label_of[:, None] == label_of)


def _first_of_each(owners: Indices, limits: Indices, random: np.random.Generator) -> Indices:
    """The places of at most `limits[owner]` random entries of each owner, sorted by owner."""
    places = random.permutation(np.flatnonzero(limits[owners] > 0))
    places = places[np.argsort(owners[places], kind="stable")]
    sorted_owners = owners[places]
    rank = np.arange(len(places)) - np.searchsorted(sorted_owners, sorted_owners)
    return places[rank < limits[sorted_owners]]


def _agreement(labels: Indices, pairs: Indices, contrasts: Indices) -> Measure:
    within, across = (both[(both >= 0).all(axis=1)] for both in (labels[pairs], labels[contrasts]))
    if not len(within) or not len(across):
        return Measure()
    hits, chance = int((within[:, 0] == within[:, 1]).sum()), float((across[:, 0] == across[:, 1]).mean())
    if chance == 1:
        return Measure()
    return Measure((hits / len(within) - chance) / (1 - chance), float(bdtrc(hits - 1, len(within), chance)))


def _likeness(looks: Sequence[Matrix], pairs: Indices, contrasts: Indices) -> Measure:
    """From each view's (units, units) similarities, in the view where it is greatest."""
    if not (len(looks) and len(pairs) and len(contrasts)):
        return Measure()
    sizes = []
    for cosines in looks:
        within, across = cosines[tuple(pairs.T)], np.sort(cosines[tuple(contrasts.T)])
        ranks = np.searchsorted(across, within, "left") + np.searchsorted(across, within, "right")
        sizes.append(float(ranks.mean() / len(across) - 1))
    # By chance, each pair's scaled rank is uniform between -1 and 1, with a variance of a third.
    return Measure(max(sizes), len(sizes) * float(ndtr(-max(sizes) * np.sqrt(3 * len(pairs)))))
