"""Fusion by genetic selection."""

import numpy as np
from scipy.linalg import lapack

from ..core.arrays import Indices, Matrix, Vector
from ..core.numerics.screening import class_separation
from ..core.numerics.splits import inner_splits
from ..core.numerics.validation import balanced_weights, require_range
from .base import Widths
from .selection import Selection

RIDGE = 0.1
"""The fitness classifier's penalty, against a variance of one in each column."""
TOURNAMENT = 3
MUTATED_SHARE = 0.1


class GeneticSelection(Selection):
    """The columns that a genetic search finds best for a linear classifier.

    Fitness is balanced accuracy over `n_folds` grouped inner folds, less `size_penalty` for a full set of
    `max_columns`. `crossover` is the chance that a child has two parents, and `mutation` the chance that
    a tenth of its columns are redrawn. The start is sparse, and draws favour columns that differ between
    classes. `fitness_` holds the best fitness of each generation.
    """

    def __init__(
        self,
        widths: Widths = None,
        *,
        population: int = 70,
        generations: int = 10,
        crossover: float = 0.5,
        mutation: float = 0.2,
        max_columns: int = 192,
        size_penalty: float = 0.01,
        n_folds: int = 3,
        max_rows: int = 25_000,
        random_state: int = 0,
    ) -> None:
        self.widths = widths
        self.population = population
        self.generations = generations
        self.crossover = crossover
        self.mutation = mutation
        self.max_columns = max_columns
        self.size_penalty = size_penalty
        self.n_folds = n_folds
        self.max_rows = max_rows
        self.random_state = random_state

    def _select(self, columns: Matrix, spreads: Vector, codes: Indices, groups: Indices) -> Indices:
        require_range(self, 2, np.inf, "population", "n_folds", whole=True)
        require_range(self, 1, np.inf, "generations", "max_columns", whole=True)
        require_range(self, 0, 1, "crossover", "mutation", "size_penalty")
        random = np.random.default_rng(self.random_state)
        appeal = (class_separation(columns.T, codes) + 1e-6) * spreads
        cap = min(self.max_columns, len(columns))
        accuracy = HeldOutAccuracy(
            columns, codes, inner_splits(codes, groups, self.n_folds, self.random_state)
        )

        def fitness(members: list[Indices]) -> Vector:
            return np.array([accuracy(each) - self.size_penalty * len(each) / cap for each in members])

        sizes = random.integers(max(1, cap // 2), cap, self.population, endpoint=True)
        members = [np.sort(_draw_columns(appeal, size, random)) for size in sizes]
        scores = fitness(members)
        self.fitness_ = [float(scores.max())]
        for _ in range(self.generations):
            entrants = random.integers(len(members), size=(len(members) - 1, 2, TOURNAMENT))
            parents = np.take_along_axis(entrants, scores[entrants].argmax(axis=2, keepdims=True), 2)[..., 0]
            children = [self._child(members[one], members[other], appeal, random) for one, other in parents]
            members = [members[scores.argmax()], *children]
            scores = fitness(members)
            self.fitness_.append(float(scores.max()))
        return members[scores.argmax()]

    def _child(self, first: Indices, second: Indices, appeal: Vector, random: np.random.Generator) -> Indices:
        child = first
        if random.random() < self.crossover:
            either = np.setxor1d(first, second, assume_unique=True)
            both = np.intersect1d(first, second, assume_unique=True)
            child = np.r_[both, random.permutation(either)[: random.binomial(len(either), 0.5)]]
        if random.random() < self.mutation:
            kept = child[random.random(len(child)) >= MUTATED_SHARE]
            child = np.r_[kept, _draw_columns(appeal, max(1, len(child) - len(kept)), random)]
        return np.unique(child[: self.max_columns]) if len(child) else first


def _draw_columns(appeal: Vector, count: int, random: np.random.Generator) -> Indices:
    """`count` different columns, with chances in proportion to their appeal."""
    return np.argpartition(random.exponential(size=len(appeal)) / appeal, count - 1)[:count]


class HeldOutAccuracy:
    """The balanced accuracy of a class-weighted ridge classifier on a set of columns, over inner splits.

    It overwrites the (columns, rows) that it is given, as they may fill much of the memory.
    """

    def __init__(self, columns: Matrix, codes: Indices, splits: list[tuple[Indices, Indices]]) -> None:
        # With no rows to hold out, the training accuracy is all that there is to go by.
        parts = [held for _, held in splits] or [np.arange(len(codes))]
        order = np.concatenate([*parts, np.setdiff1d(np.arange(len(codes)), np.concatenate(parts))])
        self.edges = np.cumsum([len(part) for part in parts])
        self.leaves_out = bool(splits)
        self.codes = codes[order]
        self.roots = np.sqrt(balanced_weights(self.codes) / len(codes)).astype(np.float32)
        self.columns = columns
        for part in np.array_split(columns, 1 + columns.size // 2**18):
            np.multiply(part.take(order, axis=1), self.roots, out=part)
        self.targets = np.eye(codes.max() + 1, dtype=np.float32)[self.codes] * self.roots[:, None]
        self.known: dict[bytes, float] = {}

    def __call__(self, chosen: Indices) -> float:
        key = chosen.tobytes()
        if key not in self.known:
            self.known[key] = self._accuracy(chosen)
        return self.known[key]

    def _accuracy(self, chosen: Indices) -> float:
        designs = np.split(np.vstack([self.columns[chosen], self.roots]), self.edges, axis=1)
        # A fold's normal equations are the whole's less its own, so each row is multiplied once.
        squares = [design @ design.T for design in designs]
        crosses = [
            design @ part for design, part in zip(designs, np.split(self.targets, self.edges), strict=True)
        ]
        square, cross = sum(squares), sum(crosses)
        square += np.diag(np.r_[np.full(len(chosen), RIDGE), 1e-4].astype(np.float32))
        predicted = []
        for design, own_square, own_cross in zip(designs[:-1], squares, crosses, strict=False):
            system = (square - own_square, cross - own_cross) if self.leaves_out else (square, cross)
            _, coefficients, failed = lapack.sposv(system[0].T, system[1], lower=True)
            if failed:
                return 0.0
            predicted.append((design.T @ coefficients).argmax(axis=1))
        held = self.edges[-1]
        return float(
            np.average(np.concatenate(predicted) == self.codes[:held], weights=self.roots[:held] ** 2)
        )
