"""Penalised discriminant analysis, tuned by leaving each group out in closed form.

Ridge regression on the class indicators finds the discriminant subspace (Hastie, Buja and Tibshirani,
Annals of Statistics 1995). With more columns than rows, the training rows lie far tidier in it than new
rows will, so the class means and their covariance are taken from held-out outputs instead.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from ..arrays import Indices, Matrix, Vector
from ..shared import shared
from .spectrum import Spectrum, spectrum
from .validation import balanced_weights

RIDGES = (10, 3, 1, 0.3, 0.1, 0.03, 0.01)
"""Penalties to try, in units of the rows' mean squared length."""
PRIOR_ROWS = 30
BATCH = 2**22
"""Numbers gathered at a time from the left singular vectors."""


class Discriminant(NamedTuple):
    """Logits for equally likely classes, as `rows @ weights + offsets`."""

    weights: Matrix
    offsets: Vector
    held_out: Matrix
    """The logits of each training row from a regression that did not see its group."""
    ridge: float


@shared
def discriminant(X: Matrix, codes: Indices, groups: Indices, ridge: float | None) -> Discriminant:
    """Fit centred rows, with the given penalty or else the one of least held-out loss."""
    axes = spectrum(X)
    targets = np.eye(codes.max() + 1)[codes]
    ridges = np.array(RIDGES if ridge is None else [ridge], float)
    penalties = ridges * (axes.strengths**2).sum() / len(X)
    held = held_out_outputs(axes, targets, groups, penalties)
    projected = axes.left().T @ (targets - targets.mean(axis=0)).astype(np.float32)
    fits = _kept_shares(axes, penalties)[:, :, None] * projected
    fitted_means = projected.T @ fits / targets.sum(axis=0)[:, None]
    rules = [_gaussian_rule(outputs, means, codes) for outputs, means in zip(held, fitted_means, strict=True)]
    logits = [outputs @ mix + offsets for outputs, (mix, offsets) in zip(held, rules, strict=True)]
    weights = balanced_weights(codes)
    best = int(np.argmin([-weights @ (log_softmax(each, axis=1) * targets).sum(axis=1) for each in logits]))
    mix, offsets = rules[best]
    return Discriminant(axes.directions(fits[best] @ mix), offsets, logits[best], float(ridges[best]))


def _kept_shares(axes: Spectrum, penalties: Vector) -> Matrix:
    """(penalties, rank): how much of each axis ridge regression keeps."""
    return (axes.strengths**2 / (axes.strengths**2 + penalties[:, None])).astype(np.float32)


def held_out_outputs(axes: Spectrum, targets: Matrix, groups: Indices, penalties: Vector) -> Matrix:
    """(penalties, rows, classes) ridge predictions of class indicators, each made without the row's group.

    The classes' shares among the remaining rows are taken off: they fall with the group's own class, and
    so give it away. A group that holds the whole of a class cannot be left out and keeps its fitted values.
    """
    rows, whole = len(targets), axes.left()
    kept = _kept_shares(axes, penalties)
    deviations = targets - targets.mean(axis=0)
    projected = whole.T @ deviations.astype(np.float32)
    outputs = np.stack(np.hsplit(whole @ np.hstack([*kept[:, :, None] * projected]), len(kept))).astype(float)
    roots = np.sqrt(np.c_[kept, np.full(len(kept), 1 / rows, np.float32)])
    for members in _equal_groups(groups, BATCH // roots.shape[1]):
        remaining = targets.sum(axis=0) - targets[members].sum(axis=1)
        possible = remaining.min(axis=1) > 0.5
        members, remaining = members[possible], remaining[possible]
        shares = (remaining / remaining.sum(axis=1, keepdims=True))[:, None]
        left = np.concatenate([whole[members], np.ones((*members.shape, 1), np.float32)], axis=2)
        for output, root in zip(outputs, roots, strict=True):
            missed = _left_out_residuals(left * root, deviations[members] - output[members])
            output[members] = targets[members] - missed - shares
    return outputs


def _equal_groups(groups: Indices, batch_rows: int) -> list[Indices]:
    """The rows of all groups, as (groups, size) batches."""
    sizes = np.bincount(groups)[groups]
    order = np.argsort(groups, kind="stable")
    batches = []
    for size in np.unique(sizes):
        members, step = order[sizes[order] == size].reshape(-1, size), max(1, batch_rows // size)
        batches += [members[start : start + step] for start in range(0, len(members), step)]
    return batches


def _left_out_residuals(root: Matrix, residuals: Matrix) -> Matrix:
    """Solve (I − root rootᵀ) x = residuals for each group of a batch, on the smaller side of root."""
    size, rank = root.shape[1:]
    if size <= rank:
        return np.linalg.solve(np.eye(size) - root @ root.mT, residuals)
    return residuals + root @ np.linalg.solve(np.eye(rank) - root.mT @ root, root.mT @ residuals)


def _gaussian_rule(outputs: Matrix, fitted_means: Matrix, codes: Indices) -> tuple[Matrix, Vector]:
    """The linear map to logits for Gaussian classes with one covariance and equal priors.

    A few held-out rows place a class badly, so its mean is drawn towards that of its fitted values, scaled
    down as much as the held-out means of all classes are.
    """
    rows, classes = outputs.shape
    counts = np.bincount(codes)[:, None]
    sums = np.eye(classes)[codes].T @ outputs
    scale = np.clip((sums * fitted_means).sum() / ((counts * fitted_means**2).sum() or 1), 0.02, 1)
    means = (sums + PRIOR_ROWS * scale * fitted_means) / (counts + PRIOR_ROWS)
    within = outputs - means[codes]
    covariance = (within.T * balanced_weights(codes)) @ within / rows
    # The outputs add up to zero, and a rare class may be a single point.
    covariance += np.diag(3 * classes / rows * covariance.diagonal() + 1e-4 * outputs.var(axis=0) + 1e-12)
    mix = np.linalg.solve(covariance, (means - means.mean(axis=0)).T)
    offsets = -((means + means.mean(axis=0)) * mix.T).sum(axis=1) / 2
    return mix, offsets - offsets.mean()
