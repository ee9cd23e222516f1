"""The base of the fusions that end in one matrix product."""

from ..core.arrays import Matrix
from .base import Fusion


class LinearFusion(Fusion):
    """A fusion whose `_fit` sets `directions_`, (columns, outputs) of float32."""

    directions_: Matrix

    def _transform(self, X: Matrix) -> Matrix:
        return X @ self.directions_
