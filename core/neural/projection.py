"""Leading principal components as the input of a network, at a cost linear in the rows."""

import numpy as np

from ..arrays import Matrix, Vector
from ..numerics.spectrum import centre_rows, spectrum
from ..shared import shared

SAMPLE = 2048
"""The directions come from at most this many rows."""
CHUNK = 1024


def sampling_note(X: Matrix, components: int) -> str | None:
    """What to tell the user if `projection` does not look at all of X."""
    sampled = X[..., 0].size > SAMPLE and 0 < components < X.shape[-1]
    return f"principal components from a sample of {SAMPLE:,}" if sampled else None


@shared
def projection(X: Matrix, components: int, seed: int) -> tuple[Vector, Matrix]:
    """The mean and the weights for `project`, whose columns then have a mean variance of one.

    The last axis of X is projected. The weights are (columns, at most `components`), or else a single
    factor that keeps the columns as they are: where they are that few already, or `components` is 0.
    """
    rows = X.reshape(-1, X.shape[-1])
    if sampling_note(rows, components):
        rows = rows[np.random.default_rng(seed).choice(len(rows), SAMPLE, replace=False)]
    rows, mean, squared_length = centre_rows(rows)
    if not 0 < components < rows.shape[1]:
        return mean, np.array(np.sqrt(rows.shape[1] / squared_length))
    axes = spectrum(rows)
    strengths = axes.strengths[:components]
    return mean, axes.directions(np.diag(strengths * np.sqrt(len(rows) / np.mean(strengths**2))))


def project(X: Matrix, mean: Vector, weights: Matrix) -> Matrix:
    """X of float32 in the coordinates that `projection` found."""
    rows, weights = X.reshape(-1, X.shape[-1]), weights.astype(np.float64)
    chunks = [
        np.dot(rows[at : at + CHUNK] - mean, weights).astype(np.float32) for at in range(0, len(rows), CHUNK)
    ]
    return np.concatenate(chunks).reshape(*X.shape[:-1], -1)
