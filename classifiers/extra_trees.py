"""Extremely randomised trees."""

from numpy.random import Generator

from ..core.arrays import Vector
from .forest import Forest


class ExtraTrees(Forest):
    """Extremely randomised trees: each sees all rows, and splits at random thresholds."""

    searches = False

    def _weights(self, balanced: Vector, random: Generator) -> Vector:
        return balanced
