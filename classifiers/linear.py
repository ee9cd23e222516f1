"""The base of the classifiers whose logits are linear in the features."""

from ..core.arrays import Matrix, Vector
from ..core.spectrum import shifted
from .base import ProbabilisticClassifier


class LinearClassifier(ProbabilisticClassifier):
    """A classifier whose `_fit` sets `mean_`, `weights_` (columns, classes) and `offsets_`."""

    starts_from = "spectrum"

    mean_: Vector
    weights_: Matrix
    offsets_: Vector

    def _scores(self, X: Matrix) -> Matrix:
        return shifted(X, self.mean_) @ self.weights_ + self.offsets_
