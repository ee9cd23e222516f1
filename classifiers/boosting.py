"""Gradient boosting with LightGBM."""

from typing import Any

import numpy as np

from ..core.arrays import Indices, Matrix
from ..core.numerics.validation import balanced_weights, require_range
from .parts.tree_base import MAX_COLUMNS, Tree, TreeEnsemble


class LightGBMClassifier(TreeEnsemble):
    """Gradient-boosted trees by LightGBM, set up for many columns that repeat each other.

    Each tree sees half of the columns, or `tree_columns` if that is fewer, cut into `max_bin` bins. Unless
    `num_leaves` is given, trees have from 4 to 31 leaves, and more for more rows.
    """

    def __init__(
        self,
        *,
        n_estimators: int = 80,
        learning_rate: float = 0.12,
        num_leaves: int | None = None,
        max_bin: int = 31,
        tree_columns: int = 48,
        max_columns: int = MAX_COLUMNS,
        random_state: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.max_bin = max_bin
        self.tree_columns = tree_columns
        self.max_columns = max_columns
        self.random_state = random_state

    def _grow(self, X: Matrix, codes: Indices) -> list[Tree]:
        import lightgbm

        require_range(self, 1e-6, 1, "learning_rate")
        require_range(self, 2, 65535, "num_leaves", "max_bin", whole=True)
        require_range(self, 1, np.inf, "tree_columns", whole=True)
        classes = len(self.classes_)
        settings = {
            "objective": "binary" if classes == 2 else "multiclass",
            "num_class": 1 if classes == 2 else classes,
            "learning_rate": self.learning_rate,
            "num_leaves": self.num_leaves or int(np.clip(np.sqrt(len(X)) / 4.5, 4, 31)),
            "min_data_in_leaf": int(np.clip(np.bincount(codes).min() // 2, 1, 20)),
            "min_data_in_bin": 1,
            "max_bin": self.max_bin,
            "bin_construct_sample_cnt": 3000,
            "feature_fraction": min(self.tree_columns / X.shape[1], 0.5 if X.shape[1] > 8 else 1),
            "lambda_l2": 1,
            "seed": self.random_state,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "enable_bundle": False,
            "use_missing": False,
            "verbose": -1,
        }
        rows = lightgbm.Dataset(X, codes, weight=balanced_weights(codes))
        booster = lightgbm.train(settings, rows, self.n_estimators, keep_training_booster=True)
        return [_flatten_tree(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]

    def _logits(self, values: Matrix) -> Matrix:
        classes = len(self.classes_)
        sums = values.reshape(len(values), -1, 1 if classes == 2 else classes).sum(axis=1, dtype=float)
        return np.c_[-sums, sums] / 2 if classes == 2 else sums


def _flatten_tree(root: dict[str, Any]) -> Tree:
    """One of LightGBM's nested trees, level by level."""
    nodes, children = [root], []
    for node in nodes:
        children.append((len(nodes), len(nodes) + 1) if "left_child" in node else (-1, -1))
        nodes += [node[side] for side in ("left_child", "right_child") if side in node]
    return Tree(
        np.array([node.get("split_feature", 0) for node in nodes]),
        np.array([node.get("threshold", 0) for node in nodes]),
        np.array(children),
        np.array([[node.get("leaf_value", 0)] for node in nodes]),
    )
