"""The base of the fusions that look at each view by itself before they relate them."""

import numpy as np

from ..core.arrays import Matrix
from ..core.numerics.scaling import apply_scaling, block_scaling
from .base import Fusion


class ViewByView(Fusion):
    """A fusion to which the relative scale of the views makes no difference.

    It scales each view as if it were alone, so the view's decomposition is the very one that a classifier
    of that view needs, and a grid computes it once. `_fit` gets the rows unscaled, takes `_scaled_views` of
    them, and must return the fused rows.
    """

    def _scale(self, X: Matrix) -> Matrix:
        parts = [block_scaling(view, own) for view, own in zip(self._views(X), self.blocks_, strict=True)]
        self.scaling_ = tuple(np.concatenate(each) for each in zip(*parts, strict=True))
        return X

    def _scaled_views(self, X: Matrix) -> list[Matrix]:
        views = zip(self._views(X), self.blocks_, strict=True)
        return [apply_scaling(view, *block_scaling(view, own)) for view, own in views]
