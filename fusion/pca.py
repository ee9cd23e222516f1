"""Principal components."""

from sklearn import decomposition

from ..core.arrays import Indices, Matrix
from .base import Fusion, Widths


class PCA(Fusion):
    """The principal components that hold 95 % of the variance."""

    needs_labels = False

    def __init__(self, widths: Widths = None, *, variance: float = 0.95, random_state: int = 0) -> None:
        self.widths = widths
        self.variance = variance
        self.random_state = random_state

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        self.directions_ = decomposition.PCA(self.variance).fit(X).components_.T

    def _transform(self, X: Matrix) -> Matrix:
        return X @ self.directions_
