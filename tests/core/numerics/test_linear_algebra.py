"""Scaling, the decomposition and the closed-form ridge."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from fusebank.core.numerics import spectrum as decomposing
from fusebank.core.numerics.ridge import held_out_outputs
from fusebank.core.numerics.scaling import apply_scaling, block_scaling
from tests.estimators.cases import blobs


def test_one_block_is_standardised_as_scikit_learn_does():
    X = 50 + blobs([300, 300]).X * np.arange(1, 19, dtype=np.float32)
    np.testing.assert_allclose(
        apply_scaling(X, *block_scaling(X, (18,))), StandardScaler().fit_transform(X), atol=1e-4
    )


def test_blocks_count_the_same_whatever_their_width_and_constant_columns():
    X = blobs([20, 20]).X
    X[:, [0, 5, 6, 17]] = 0.1
    variances = apply_scaling(X, *block_scaling(X, (3, 14, 1))).var(axis=0)
    np.testing.assert_allclose(np.add.reduceat(variances, [0, 3, 17]), [7, 7, 0], atol=1e-4)


def test_a_column_that_hardly_varied_cannot_outweigh_the_others():
    X = blobs([50, 50]).X
    X[:, 0], X[3, 0], X[:, 1] = 0, 1e-9, 2
    new = apply_scaling(np.full((1, 18), 5, np.float32), *block_scaling(X, (18,)))
    assert list(new[0, :2]) == pytest.approx([10, 0], abs=0.1)


@pytest.mark.parametrize(
    ("each", "power_rows", "rtol"),
    [(20, decomposing.POWER_ROWS, 1e-3), (10, 100, 5e-3), (20, 100, 5e-3), (900, 100, 5e-3)],
)
def test_a_matrix_too_large_to_decompose_keeps_its_strongest_axes_and_says_so(
    each, power_rows, rtol, monkeypatch
):
    for name, value in {"EXACT_SIDE": 50, "SKETCH_RANK": 20, "POWER_ROWS": power_rows}.items():
        monkeypatch.setattr(decomposing, name, value)
    X = decomposing.centre_rows(blobs([each] * 6, widths=[90]).X)[0]
    axes = decomposing.spectrum(X)
    np.testing.assert_allclose(axes.strengths[:5], np.linalg.svd(X, compute_uv=False)[:5], rtol=rtol)
    np.testing.assert_allclose(X @ axes.directions(np.eye(5)), axes.left(5), atol=5e-3)
    assert axes.approximation == "randomised decomposition, 20 axes"


@pytest.mark.parametrize("columns", [4, 200])
def test_leaving_a_group_out_in_closed_form_equals_fitting_without_it(columns):
    X, y, _, _ = blobs([20, 15, 25], widths=[columns])
    X, targets = X - X.mean(axis=0), np.eye(3)[y]
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(9), [1, 1, 2, 3, 3, 3, 7, 15, 25]))
    found = held_out_outputs(decomposing.spectrum(X), targets, groups, np.array([3.0, 300.0]))
    for outputs, penalty in zip(found, (3, 300), strict=True):
        for held in (groups == group for group in range(9)):
            expected = Ridge(penalty).fit(X[~held], targets[~held]).predict(X[held]) - targets[~held].mean(
                axis=0
            )
            np.testing.assert_allclose(outputs[held], expected, atol=2e-3)
