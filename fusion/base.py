"""What all fusions have in common: views side by side in one matrix, scaled block by block."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Indices, Matrix, Vector
from ..core.errors import InputError
from ..core.numerics.scaling import apply_scaling, block_scaling
from ..core.numerics.validation import checked_rows, encoded_classes, encoded_groups
from ..core.shared import sharing

Widths: TypeAlias = Sequence[int | Sequence[int]] | None
"""For each view its width, or the widths of its blocks. None is a single view of one block."""


class Fusion(TransformerMixin, BaseEstimator):
    """A transformer from the joined views to one fused matrix of float32.

    A subclass takes `widths` and `random_state`, and writes `_fit` and `_transform`. Both get rows
    that are already scaled, which they must not change; `_views` cuts them into views.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    widths: Widths
    random_state: int
    needs_labels: ClassVar[bool] = True
    needs_two_views: ClassVar[bool] = False

    def _fit(self, X: Matrix, codes: Indices, groups: Indices) -> Matrix | None:
        """Learn from classes and groups numbered from zero.

        Return what the classifier should train on, or None if that is `_transform(X)`.
        """
        raise NotImplementedError

    def _transform(self, X: Matrix) -> Matrix:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        with sharing():
            self._fit(*self._prepared(X, y, groups))
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> Matrix:
        """Fit, and give the rows that a classifier should be trained on."""
        with sharing():
            rows, codes, members = self._prepared(X, y, groups)
            fused = self._fit(rows, codes, members)
            return np.ascontiguousarray(self._transform(rows) if fused is None else fused, np.float32)

    def transform(self, X: Any) -> Matrix:
        check_is_fitted(self)
        rows = apply_scaling(checked_rows(self, X), *self.scaling_)
        return np.ascontiguousarray(self._transform(rows), np.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.needs_labels
        tags.transformer_tags = TransformerTags(preserves_dtype=["float32"])
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scaling_")

    def output_widths(self) -> list[int] | None:
        """The views that the next fusion of a chain sees. None is a single view."""
        return None

    def _prepared(self, X: Any, y: Any, groups: Any) -> tuple[Matrix, Indices, Indices]:
        X = checked_rows(self, X, fitting=True)
        blocks = self._blocks(X.shape[1])
        flat = tuple(width for view in blocks for width in view)
        if sum(flat) != X.shape[1] or min(flat) < 1:
            raise InputError(f"widths must be positive and add up to {X.shape[1]:,} columns: {self.widths}.")
        if self.needs_two_views and len(blocks) < 2:
            raise InputError(
                f"{type(self).__name__} relates views to each other, and there is only one. "
                "Add a second view, or choose another fusion."
            )
        codes = self._classes(y, len(X))
        self.blocks_ = blocks
        self.approximation_: str | None = None
        return self._scale(X), codes, encoded_groups(groups, len(X))

    def _scale(self, X: Matrix) -> Matrix:
        """Learn `scaling_`, and give the rows for `_fit`."""
        self.scaling_: tuple[Vector, ...] = block_scaling(X, sum(self.blocks_, ()))
        return apply_scaling(X, *self.scaling_)

    def _classes(self, y: Any, rows: int) -> Indices:
        return encoded_classes(y, rows)[1] if self.needs_labels else np.zeros(rows, np.intp)

    def _blocks(self, columns: int) -> list[tuple[int, ...]]:
        """For each view, the widths of its blocks."""
        widths = [columns] if self.widths is None else self.widths
        return [tuple(np.atleast_1d(view).tolist()) for view in widths]

    def _views(self, X: Matrix) -> list[Matrix]:
        edges = accumulate((sum(view) for view in self.blocks_), initial=0)
        return [X[:, start:stop] for start, stop in pairwise(edges)]


class LinearFusion(Fusion):
    """A fusion whose `_fit` sets `directions_`, (columns, outputs) of float32."""

    directions_: Matrix

    def _transform(self, X: Matrix) -> Matrix:
        return X @ self.directions_
