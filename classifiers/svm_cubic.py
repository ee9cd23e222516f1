"""The support vector machine with a cubic kernel."""

from ..core.arrays import Matrix
from .svm import SVMClassifier


class CubicSVMClassifier(SVMClassifier):
    """Support vector machine with a cubic kernel.

    The kernel is (1 + gamma x·z / s)³ on centred rows, where s is their mean squared length.
    The options are those of `SVMClassifier`.
    """

    def _kernel(self, inner: Matrix, lengths: Matrix, other_lengths: Matrix) -> Matrix:
        inner += 1
        inner *= inner * inner
        return inner
