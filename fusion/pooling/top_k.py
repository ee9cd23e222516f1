"""Pooling by the few rows that a learnt scorer ranks highest."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import Indices, Matrix, Vector
from ...core.numerics.ridge import discriminant
from ...core.numerics.spectrum import centre_rows
from ...core.numerics.validation import require_range
from ...core.shared import sharing
from .learnt import LearntPooling, Training, in_turns
from .shortlist import Shortlist

ROUNDS = 3
SHORTLISTS = 2
TRAINING_BAGS = 1000
"""A scorer is fitted many times over, at a cost that grows with the cube of its bags."""


class TopKPooling(LearntPooling):
    """The `k` rows that look most like each class, under a linear scorer learnt from the bags' labels.

    It suits a sign that a few rows carry. Choosing rows and fitting the scorer to their mean take turns, as
    in MI-SVM (Andrews, Tsochantaridis and Hofmann, 2002), but a bag's rows are chosen by a scorer that was
    fitted without it. A pooled row holds, for each class, the mean score of its top rows and of all rows,
    and then the mean of the chosen rows.
    """

    def __init__(
        self,
        blocks: Sequence[int] | None = None,
        *,
        k: int = 3,
        members: int = 5,
        max_rows: int = 2000,
        random_state: int = 0,
    ) -> None:
        self.blocks = blocks
        self.k = k
        self.members = members
        self.max_rows = max_rows
        self.random_state = random_state

    def output_blocks(self) -> tuple[int, ...]:
        return (2 * len(self.classes_), *self.blocks_)

    def _train(self, training: Training) -> None:
        require_range(self, 1, self.max_rows, "k", whole=True)
        classes = range(len(self.classes_))
        # (members, columns, classes)
        self.weights_ = np.stack([_scorers(training.means, training, code) for code in classes], axis=2)

        def interest(bag: int, rows: Matrix) -> Matrix:
            return np.c_[training.oddness(bag, rows), rows @ self.weights_[training.judges(bag)].mean(axis=0)]

        for visit in range(1 if training.whole else SHORTLISTS):
            shortlist = training.shortlist(interest)
            odd = None if visit else self._odd_means(shortlist, training)
            for code in classes:
                starts = [
                    self.weights_[:, :, code],
                    *([] if odd is None else [_scorers(odd, training, code)]),
                ]
                self.weights_[:, :, code] = self._improve(starts, shortlist, training, code)
            # Each member's scores are put on one scale, since the classifier sees them side by side.
            sample = shortlist.rows[:: max(1, len(shortlist.rows) // 5000)]
            self.weights_ /= np.maximum((sample @ self.weights_).std(axis=1, keepdims=True), 1e-12)
            del shortlist, sample

    def _odd_means(self, shortlist: Shortlist, training: Training) -> Matrix:
        bags = map(shortlist.bag, range(len(training.codes)))
        return np.stack([self._top_mean(rows, training.oddness(n, rows)) for n, rows in enumerate(bags)])

    def _improve(self, starts: list[Matrix], shortlist: Shortlist, training: Training, code: int) -> Matrix:
        """One class's (members, columns) scorers, from the start that best tells its bags from the others."""

        def chosen_by(scorers: Matrix) -> tuple[float, Matrix]:
            own = np.stack([scorers[training.judges(bag)].mean(axis=0) for bag in range(len(training.codes))])
            tops = np.stack(
                [self._top_mean(shortlist.bag(n), shortlist.bag(n) @ w) for n, w in enumerate(own)]
            )
            scores, inside = np.einsum("ij,ij->i", tops, own), training.codes == code
            return (scores[inside].mean() - scores[~inside].mean()) / (scores.std() or 1), tops

        scorers = _scorers(max(map(chosen_by, starts), key=lambda found: found[0])[1], training, code)
        for _ in range(ROUNDS - 1):
            scorers = _scorers(chosen_by(scorers)[1], training, code)
        return scorers

    def _top_mean(self, rows: Matrix, scores: Vector) -> Vector:
        return rows[np.argsort(-scores, kind="stable")[: self.k]].mean(axis=0)

    def _members_pool(self, rows: Matrix, members: Indices) -> Vector:
        scores = rows @ np.hstack(list(self.weights_[members]))
        top = np.argsort(-scores, axis=0, kind="stable")[: self.k]
        summaries = np.stack([np.take_along_axis(scores, top, axis=0).mean(axis=0), scores.mean(axis=0)])
        return np.r_[
            summaries.reshape(2, len(members), -1).mean(axis=1).ravel(), rows[top.ravel()].mean(axis=0)
        ]

    def _evidence(self, rows: Matrix) -> Matrix:
        return rows @ self.weights_.mean(axis=0)


def _scorers(pooled: Matrix, training: Training, code: int) -> Matrix:
    """(members, columns): each member's unit direction from the other bags' pooled rows to one class's."""
    directions = []
    for allowed in training.trains.T:
        kept = np.flatnonzero(allowed)
        if len(kept) > TRAINING_BAGS:
            kept = in_turns(kept, training.codes, training.random)[:TRAINING_BAGS]
        with sharing():
            inside, groups = (training.codes[kept] == code).astype(np.intp), training.groups[kept]
            rows = centre_rows(pooled[kept])[0]
            weights = discriminant(rows, inside, groups, None).weights
        direction = weights[:, 1] - weights[:, 0]
        # A faint first sign may come out reversed on held-out bags, and must still be followed.
        direction *= np.sign(inside @ rows @ direction)
        directions.append(direction / (np.linalg.norm(direction) or 1))
    return np.array(directions, np.float32)
