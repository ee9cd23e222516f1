"""The random forest."""

from sklearn.ensemble import RandomForestClassifier

from .forest import Forest

MOST_DRAWS = 8000


class RandomForest(Forest):
    """Random forest: trees with the best splits for a random draw of the rows."""

    def _forest(self, rows: int) -> RandomForestClassifier:
        if rows > MOST_DRAWS:
            self.approximation_ = f"{MOST_DRAWS:,} rows drawn for each tree"
        return RandomForestClassifier(max_samples=min(rows, MOST_DRAWS))
