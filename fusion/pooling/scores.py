"""Pooling the scores of a classifier of single images."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax

from ...core.arrays import Indices, Matrix, Vector
from ...core.errors import InputError
from ...core.numerics.ridge import discriminant
from ...core.numerics.spectrum import centre_rows
from ...core.shared import sharing
from .learnt import LearntPooling, Training, in_turns

TRAINING_ROWS = 4000
LEAST_LOG = -12.0


class ScorePooling(LearntPooling):
    """Linear discriminant analysis scores each image, and a bag is summed up by its images' scores.

    It needs a label for each image, in `row_labels`, or else gives each image its bag's. A pooled row holds,
    for each class of images, the mean probability, and the mean and the highest of the log-odds.
    """

    def __init__(
        self,
        blocks: Sequence[int] | None = None,
        *,
        members: int = 3,
        max_rows: int = 2000,
        random_state: int = 0,
    ) -> None:
        self.blocks = blocks
        self.members = members
        self.max_rows = max_rows
        self.random_state = random_state

    def output_blocks(self) -> tuple[int, ...]:
        return (3 * len(self.row_classes_),)

    def _train(self, training: Training) -> None:
        given = training.row_labels
        if given is None:
            given = map(np.repeat, self.classes_[training.codes], training.sizes)
        labels = [np.asarray(own) for own in given]
        if [len(own) for own in labels] != training.sizes.tolist():
            raise InputError("row_labels needs one array for each bag, with a label for each of its rows.")
        self.row_classes_, every = np.unique(np.concatenate(labels), return_inverse=True)
        starts = training.sizes.cumsum() - training.sizes
        commonness = np.bincount(every)[every]
        # The rows of rare classes go first, so that a large bag does not lose its few abnormal cells.
        shortlist = training.shortlist(lambda bag, rows: -commonness[starts[bag] :][: len(rows), None])
        owners = shortlist.owners
        codes = every[starts[owners] + shortlist.places]
        self.weights_ = np.zeros((self.members_, shortlist.rows.shape[1], len(self.row_classes_)), np.float32)
        self.offsets_ = np.full((self.members_, 1, len(self.row_classes_)), LEAST_LOG, np.float32)
        for member, bags in enumerate(training.trains.T):
            kept = in_turns(np.flatnonzero(bags[owners]), codes, training.random)[:TRAINING_ROWS]
            known, own = np.unique(codes[kept], return_inverse=True)
            with sharing():
                rows, mean, _ = centre_rows(shortlist.rows[kept])
                rule = discriminant(rows, own, training.groups[owners[kept]], None)
            self.weights_[member][:, known] = rule.weights
            self.offsets_[member, 0, known] = rule.offsets - mean @ rule.weights

    def _log_odds(self, rows: Matrix, members: Indices) -> Matrix:
        """(members, rows, classes)"""
        logs = log_softmax(rows @ self.weights_[members] + self.offsets_[members], axis=2).astype(np.float64)
        return np.maximum(logs, LEAST_LOG) - np.log(np.maximum(-np.expm1(logs), np.exp(LEAST_LOG)))

    def _members_pool(self, rows: Matrix, members: Indices) -> Vector:
        odds = self._log_odds(rows, members)
        return np.hstack([(1 / (1 + np.exp(-odds))).mean(axis=1), odds.mean(axis=1), odds.max(axis=1)]).mean(
            axis=0
        )

    def _evidence(self, rows: Matrix) -> Matrix:
        odds = self._log_odds(rows, np.arange(self.members_)).mean(axis=0)
        return odds[:, np.searchsorted(self.row_classes_, self.classes_)]
