"""Cheap ways to make a search smaller: the columns that differ between classes, and a sample of rows."""

import numpy as np

from ..arrays import Indices, Matrix, Vector
from ..shared import shared
from .spectrum import centre_rows
from .validation import balanced_weights


@shared
def class_separation(X: Matrix, codes: Indices) -> Vector:
    """For each column, the share of its variance that lies between classes, when these weigh the same."""
    X = centre_rows(X)[0]
    weights = (balanced_weights(codes) / len(X)).astype(np.float32)
    classes = codes.max() + 1
    means = (np.eye(classes, dtype=np.float32)[codes].T * weights * np.float32(classes)) @ X
    total = np.einsum("i,ij,ij->j", weights, X, X) - means.mean(axis=0) ** 2
    return np.divide(means.var(axis=0), total, out=np.zeros_like(total), where=total > 0)


def sample_rows(codes: Indices, limit: int, seed: int) -> Indices:
    """At most `limit` rows in order, taken from the classes in turn so that rare ones keep all of theirs."""
    shuffled = np.random.default_rng(seed).permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    turn = np.arange(len(codes)) - np.searchsorted(codes[by_class], codes[by_class])
    return np.sort(by_class[np.argsort(turn, kind="stable")[: max(limit, codes.max() + 1)]])
