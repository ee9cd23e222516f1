"""Leading principal components as the input of a network, at a cost linear in the rows."""

import numpy as np

from .arrays import Matrix, Vector
from .shared import shared

SAMPLE = 2048
"""The directions come from at most this many rows."""
CHUNK = 1024


@shared
def projection(X: Matrix, components: int, seed: int) -> tuple[Vector, Matrix]:
    """The mean and the weights for `projected`, whose columns then have a mean variance of one.

    The last axis of X is projected. The weights are (columns, at most `components`), or else a single
    factor that keeps the columns as they are: where they are that few already, or `components` is 0.
    """
    rows = X.reshape(-1, X.shape[-1])
    mean = rows.mean(axis=0, dtype=np.float64)
    if not components or rows.shape[1] <= components:
        return mean, np.array(1 / (np.sqrt(rows.var(axis=0, dtype=np.float64).mean()) or 1))
    if len(rows) > SAMPLE:
        rows = rows[np.random.default_rng(seed).choice(len(rows), SAMPLE, replace=False)]
    centred = rows - mean
    wide = len(centred) < centred.shape[1]
    values, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(values > 1e-9 * values[-1])[::-1][:components]
    if not len(kept):
        return mean, np.zeros((len(mean), 1))
    directions = centred.T @ (vectors[:, kept] / np.sqrt(values[kept])) if wide else vectors[:, kept]
    return mean, (directions / np.sqrt(values[kept].mean() / len(rows))).astype(np.float32)


def projected(X: Matrix, mean: Vector, weights: Matrix) -> Matrix:
    """X of float32 in the coordinates that `projection` found."""
    rows, weights = X.reshape(-1, X.shape[-1]), weights.astype(np.float64)
    chunks = [
        np.dot(rows[at : at + CHUNK] - mean, weights).astype(np.float32) for at in range(0, len(rows), CHUNK)
    ]
    return np.concatenate(chunks).reshape(*X.shape[:-1], -1)
