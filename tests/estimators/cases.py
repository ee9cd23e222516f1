"""Small sets of rows, and every registered estimator behind one interface."""

from typing import NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from fusebank.classifiers import CLASSIFIERS, make_classifier
from fusebank.fusion import FUSIONS, make_fusion

FUSION_NAMES = [*FUSIONS, "stack+cca"]
CANDIDATES = [
    *((name, "lda") for name in FUSION_NAMES),
    *(("concat", name) for name in CLASSIFIERS if name != "lda"),
]
"""Pairs that hold each fusion and each classifier."""


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    widths: list


def blobs(counts, widths=((4, 6), 8), gap=1.5, seed=0):
    """Gaussian classes of the given sizes, in groups of two rows."""
    random = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(counts)), counts)
    columns = sum(np.sum(view) for view in widths)
    X = gap * random.normal(size=(len(counts), columns))[y] + random.normal(size=(len(y), columns))
    return Rows(X.astype(np.float32), y, np.arange(len(y)) // 2, list(widths))


def candidate(fusion, classifier, widths, seed=0):
    steps = make_fusion(fusion, widths=widths, seed=seed), make_classifier(classifier, seed=seed)
    return Pipeline(list(zip(("fusion", "classifier"), steps, strict=True)))


def fitted(fusion, classifier, rows, seed=0):
    model = candidate(fusion, classifier, rows.widths, seed)
    return model.fit(rows.X, rows.y, fusion__groups=rows.groups, classifier__groups=rows.groups)


def scores(model, X):
    return model["classifier"].class_scores(model["fusion"].transform(X))


def subset(rows, chosen):
    return Rows(rows.X[chosen], rows.y[chosen], rows.groups[chosen], rows.widths)
