"""Telling images that are unlike anything a model was trained on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..core.arrays import Indices, Matrix, Vector
from ..core.numerics.scaling import apply_scaling, block_scaling

LANDMARKS = 500
SAMPLE = 2000
QUANTILE = 0.99
MARGIN = 1.1


@dataclass
class Novelty:
    """A row is unfamiliar if even its nearest landmark is far, in standardised features.

    Far is a little beyond where 99 % of the training rows find a landmark of another group: a new
    patient's image has no neighbour from its own patient either.
    """

    scaling: tuple[Vector, Vector, Vector]
    landmarks: Matrix
    limit: float = np.inf

    @classmethod
    def fit(cls, X: Matrix, blocks: tuple[int, ...], labels: Indices, groups: Indices, seed: int) -> Self:
        shuffled = np.random.default_rng(seed).permutation(len(X))
        # The classes take turns, so that a rare one has landmarks too.
        turn = pd.Series(shuffled).groupby(labels[shuffled]).cumcount().to_numpy()
        marks, sample = shuffled[np.argsort(turn, kind="stable")[:LANDMARKS]], shuffled[:SAMPLE]
        scaling = block_scaling(X[sample], blocks)
        novelty = cls(scaling, apply_scaling(X[marks], *scaling).astype(np.float16))
        distances = novelty._distances(X[sample])
        distances[groups[sample, None] == groups[marks]] = np.inf
        novelty.limit = MARGIN * float(np.quantile(distances.min(axis=1), QUANTILE, method="higher"))
        return novelty

    def unfamiliar(self, X: Matrix) -> Vector:
        return self._distances(X).min(axis=1) > self.limit

    def _distances(self, X: Matrix) -> Matrix:
        rows, marks = apply_scaling(X, *self.scaling), self.landmarks.astype(np.float32)
        squares = np.einsum("ij,ij->i", rows, rows)[:, None] + (marks**2).sum(axis=1) - 2 * rows @ marks.T
        return np.sqrt(np.maximum(squares, 0))
