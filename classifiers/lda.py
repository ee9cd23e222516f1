"""Linear discriminant analysis."""

import numpy as np

from ..core.arrays import Indices, Matrix
from ..core.numerics.ridge import discriminant
from ..core.numerics.spectrum import centre_rows, spectrum
from ..core.numerics.validation import require_range
from .base import LinearClassifier


class LDAClassifier(LinearClassifier):
    """Linear discriminant analysis with a ridge, tuned by leaving each group out.

    `ridge` fixes the penalty instead, in units of the rows' mean squared length. `ridge_` is the one used.
    """

    def __init__(self, *, ridge: float | None = None, random_state: int = 0) -> None:
        self.ridge = ridge
        self.random_state = random_state

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        require_range(self, 1e-3, np.inf, "ridge")
        X, self.mean_, _ = centre_rows(X)
        self.weights_, self.offsets_, _, self.ridge_ = discriminant(X, codes, groups, self.ridge)
        self.approximation_ = spectrum(X).approximation
