"""Extremely randomised trees."""

from sklearn.ensemble import ExtraTreesClassifier

from .forest import Forest


class ExtraTrees(Forest):
    """Extremely randomised trees: each sees all rows, and splits at random thresholds."""

    def _forest(self, rows: int) -> ExtraTreesClassifier:
        return ExtraTreesClassifier()
