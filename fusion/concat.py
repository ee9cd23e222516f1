"""Fusion by joining."""

from ..core.arrays import Indices, Matrix
from .base import Fusion, Widths


class Concat(Fusion):
    """The views side by side, each stage standardised and given equal weight.

    Equal weight keeps a wide last layer from drowning the narrow early stages.
    """

    needs_labels = False

    def __init__(self, widths: Widths = None, *, random_state: int = 0) -> None:
        self.widths = widths
        self.random_state = random_state

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> None:
        """The scaling that every fusion gets is all there is to learn."""

    def _transform(self, X: Matrix) -> Matrix:
        return X
