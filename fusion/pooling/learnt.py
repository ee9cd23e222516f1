"""What the poolings that learn from labels have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ...core.arrays import Indices, Matrix, Vector
from ...core.numerics.scaling import apply_scaling, block_scaling
from ...core.numerics.splits import inner_splits
from ...core.numerics.validation import encoded_classes, encoded_groups, require_range
from .base import Bags, Pooling
from .shortlist import Shortlist, rows_that_fit

SCALING_NUMBERS = 2**23
"""About how many numbers the columns' means and spreads are taken from."""


@dataclass
class Training:
    """The training bags, as a learnt pooling sees them."""

    read: Callable[[], Iterator[Matrix]]
    """Goes through the whole bags once more, scaled."""
    sizes: Indices
    means: Matrix
    """(bags, columns), scaled."""
    codes: Indices
    groups: Indices
    row_labels: Any
    trains: Matrix
    """(bags, members) of booleans: whether a member may learn from a bag."""
    limit: int
    random: np.random.Generator

    @property
    def whole(self) -> bool:
        """Whether a shortlist holds every row."""
        return bool(self.sizes.max() <= self.limit)

    def judges(self, bag: int) -> Indices:
        """The member that did not learn from a bag. A bag that no member could spare gets them all."""
        spared = np.flatnonzero(~self.trains[bag])
        return spared if len(spared) else np.arange(self.trains.shape[1])

    def shortlist(self, interest: Callable[[int, Matrix], Matrix] | None) -> Shortlist:
        return Shortlist.of(self.read(), self.sizes, self.limit, interest, self.random)

    def oddness(self, bag: int, rows: Matrix) -> Vector:
        """How far each row lies from its bag's mean. A few odd rows are where a rare sign is first sought."""
        return np.einsum("ij,ij->i", rows, rows) - 2 * rows @ self.means[bag]


class LearntPooling(Pooling):
    """Several members, each trained without a part of the groups, score the rows of a bag.

    A new bag gets the mean of all members. `fit_transform` gives each training bag the member that did not
    see its group, so that the classifier learns how far the scores can be trusted on new patients. Training
    uses at most `max_rows` rows of a bag at a time, and pooling always uses all of them.

    A subclass takes `members` and `max_rows`, and writes `_train`, `_members_pool` and `_evidence`.
    """

    learns: ClassVar[bool] = True

    members: int
    max_rows: int

    def _train(self, training: Training) -> None:
        raise NotImplementedError

    def _members_pool(self, rows: Matrix, members: Indices) -> Vector:
        """The pooled row of a scaled bag, as the mean over these members."""
        raise NotImplementedError

    def _evidence(self, rows: Matrix) -> Matrix:
        raise NotImplementedError

    def evidence(self, rows: Matrix) -> Matrix:
        """(rows, classes) for one bag: higher where a row speaks more for a class."""
        return self._evidence(self._scaled(next(self._checked([rows]))))

    def fit(self, bags: Bags, y: Any = None, groups: Any = None, row_labels: Any = None) -> Self:
        self._fitted(bags, y, groups, row_labels)
        return self

    def fit_transform(self, bags: Bags, y: Any = None, groups: Any = None, row_labels: Any = None) -> Matrix:
        training = self._fitted(bags, y, groups, row_labels)
        pooled = [self._members_pool(rows, training.judges(bag)) for bag, rows in enumerate(training.read())]
        return np.array(pooled, np.float32)

    def _pool(self, rows: Matrix) -> Vector:
        return self._members_pool(self._scaled(rows), np.arange(self.members_))

    def _scaled(self, rows: Matrix) -> Matrix:
        return apply_scaling(rows, *self.scaling_)

    def _fitted(self, bags: Bags, y: Any, groups: Any, row_labels: Any) -> Training:
        require_range(self, 2, 20, "members", whole=True)
        require_range(self, 2, 100_000, "max_rows", whole=True)
        super().fit(bags)
        self.classes_, codes = encoded_classes(y, len(bags))
        groups, random = encoded_groups(groups, len(bags)), np.random.default_rng(self.random_state)
        each = max(2, SCALING_NUMBERS // (len(bags) * sum(self.blocks_)))
        sizes, means, sample = [], [], []
        for rows in self._checked(bags):
            sizes.append(len(rows))
            means.append(rows.mean(axis=0, dtype=np.float64))
            sample.append(rows[random.permutation(len(rows))[:each]])
        self.scaling_ = block_scaling(np.vstack(sample), self.blocks_)
        splits = inner_splits(codes, groups, self.members, self.random_state)
        trains = np.ones((len(bags), max(len(splits), 1)), bool)
        for member, (_, held) in enumerate(splits):
            trains[held, member] = False
        self.members_ = trains.shape[1]
        training = Training(
            read=lambda: map(self._scaled, self._checked(bags)),
            sizes=np.array(sizes),
            means=self._scaled(np.array(means, np.float32)),
            codes=codes,
            groups=groups,
            row_labels=row_labels,
            trains=trains,
            limit=rows_that_fit(np.array(sizes), sum(self.blocks_), self.max_rows),
            random=random,
        )
        self._train(training)
        return training


def in_turns(rows: Indices, codes: Indices, random: np.random.Generator) -> Indices:
    """The rows shuffled, with the classes taking turns, so that any first part holds the rare ones."""
    shuffled = random.permutation(rows)
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    turn = np.arange(len(by_class)) - np.searchsorted(codes[by_class], codes[by_class])
    return by_class[np.argsort(turn, kind="stable")]
