"""The classifiers by name. A new one is one file and one line here."""

from typing import Any

from ..core.foreign.naming import is_foreign
from ..core.registry import import_entry, resolve

CLASSIFIERS = {
    "svm": "svm:SVMClassifier",
    "svm-cubic": "svm_cubic:CubicSVMClassifier",
    "knn": "knn:KNNClassifier",
    "lda": "lda:LDAClassifier",
    "logistic": "logistic:LogisticClassifier",
    "random-forest": "random_forest:RandomForest",
    "extra-trees": "extra_trees:ExtraTrees",
    "lightgbm": "boosting:LightGBMClassifier",
    "ensemble": "ensemble:EnsembleClassifier",
    "sae": "sae:SAEClassifier",
    "canfis": "canfis:CANFISClassifier",
    "bitcn": "bitcn:BiTCNClassifier",
}
DEFAULT_CLASSIFIERS = (
    "svm",
    "svm-cubic",
    "knn",
    "lda",
    "logistic",
    "random-forest",
    "extra-trees",
    "lightgbm",
)
PACKAGE = __name__.rpartition(".")[0]


def make_classifier(text: str, *, seed: int = 0) -> Any:
    """The unfitted classifier for `svm`, `svm(C=3)` or `sklearn.naive_bayes:GaussianNB`."""
    if is_foreign(text):
        return import_entry("foreign:foreign_classifier", PACKAGE)(text, seed)
    classifier, options = resolve("classifier", text, CLASSIFIERS, PACKAGE)
    return classifier(**{"random_state": seed, **options})
