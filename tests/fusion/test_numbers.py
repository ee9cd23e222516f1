"""The fusions against R, scikit-learn and their own definitions."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats
from sklearn import decomposition
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler

from fusebank.core.numerics.splits import inner_splits
from fusebank.fusion import CCA, DCA, ICA, PCA, Chain, Concat, GeneticSelection, LassoSelection, Stack
from fusebank.fusion.ga import RIDGE, HeldOutAccuracy
from fusebank.fusion.lasso import one_standard_error
from fusebank.fusion.lasso_solver import first_penalty, lasso_path
from tests.estimators.cases import blobs

MMREG = Path(__file__).parents[3] / "shared" / "data" / "cca" / "mmreg.csv"


def test_cca_gives_the_correlations_of_r():
    table = pd.read_csv(Path(__file__).with_name("life_cycle_savings.csv"), comment="#")
    X = table[["pop15", "pop75", "sr", "dpi", "ddpi"]]
    cca = CCA([2, 3], ridge=0, combine="concat")
    variates = cca.fit_transform(X)
    np.testing.assert_allclose(cca.correlations_, [0.8247966, 0.3652762], atol=1e-6)
    expected = np.eye(4) + np.kron([[0, 1], [1, 0]], np.diag([0.8247966, 0.3652762]))
    np.testing.assert_allclose(np.cov(variates.T, bias=True), expected, atol=1e-5)
    np.testing.assert_allclose(
        CCA([2, 3], ridge=0).fit_transform(X), variates[:, :2] + variates[:, 2:], atol=1e-5
    )


@pytest.mark.skipif(not MMREG.exists(), reason="UCLA's mmreg table is not beside the checkout")
def test_cca_gives_the_correlations_of_r_for_mmreg():
    found = CCA([3, 5], ridge=0).fit(pd.read_csv(MMREG)).correlations_
    np.testing.assert_allclose(found, [0.4640861, 0.1675092, 0.1039911], atol=1e-6)


def test_canonical_correlations_are_the_cosines_of_the_principal_angles():
    X = blobs([40, 40, 40], widths=[5, 7], gap=0.5).X.astype(float)
    X -= X.mean(axis=0)
    expected = np.cos(linalg.subspace_angles(X[:, :5], X[:, 5:]))[::-1]
    np.testing.assert_allclose(CCA([5, 7], ridge=0).fit(X).correlations_, expected, atol=1e-6)


def test_ridge_cca_of_three_views_solves_the_generalised_eigenproblem():
    X = StandardScaler().fit_transform(blobs([30] * 4, widths=[6, 6, 6]).X.astype(float))
    within = np.kron(np.eye(3), np.ones((6, 6))) * (X.T @ X)
    directions = linalg.eigh(X.T @ X - within, within + 0.1 * 6 * len(X) * np.eye(18))[1][:, ::-1]
    fused = CCA([6, 6, 6], ridge=0.1, n_components=3).fit_transform(X)
    assert np.abs(np.corrcoef(fused.T, (X @ directions[:, :3]).T).diagonal(3)).min() > 0.9999


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("counts", [[20, 35], [20, 35, 15, 30]])
def test_dca_makes_the_cross_product_the_identity(counts, whiten):
    X, y, _, widths = blobs(counts, widths=[150, 9])
    first, second = np.hsplit(DCA(widths, whiten=whiten).fit_transform(X, y), 2)
    np.testing.assert_allclose(first.T @ second, np.eye(len(counts) - 1), atol=1e-4)
    for part in (first, second):
        means = np.stack([np.sqrt(count) * part[y == code].mean(axis=0) for code, count in enumerate(counts)])
        scatter = means.T @ means
        np.testing.assert_allclose(scatter, np.diag(scatter.diagonal()), atol=1e-4)
    summed = DCA(widths, whiten=whiten, combine="sum").fit_transform(X, y)
    np.testing.assert_allclose(summed, first + second, atol=1e-5)


def test_a_narrow_view_does_not_cut_dca_down_to_its_rank():
    X, y, _, widths = blobs([15] * 6, widths=[1, 20, 20])
    assert DCA(widths, combine="sum").fit_transform(X, y).shape[1] == 5


@pytest.mark.parametrize("shape", [(40, 90), (90, 40), (300, 400), (400, 300)])
def test_pca_agrees_with_scikit_learn(shape):
    random = np.random.default_rng(0)
    mixing = random.normal(size=(30, shape[1])) * 0.85 ** np.arange(30)[:, None]
    X, new = np.split(random.normal(size=(shape[0] + 5, 30)) @ mixing, [shape[0]])
    scaler = StandardScaler().fit(X)
    peer, ours = decomposition.PCA(0.95).fit(scaler.transform(X)), PCA()
    np.testing.assert_allclose(
        np.abs(ours.fit_transform(X)), np.abs(peer.transform(scaler.transform(X))), atol=2e-3
    )
    np.testing.assert_allclose(
        np.abs(ours.transform(new)), np.abs(peer.transform(scaler.transform(new))), atol=2e-3
    )
    np.testing.assert_allclose(ours.transform(X), ours.fit_transform(X), atol=2e-3)


def test_ica_finds_the_sources_in_order_of_kurtosis_as_scikit_learn_does():
    random = np.random.default_rng(0)
    sources = np.c_[random.laplace(size=2000), random.uniform(size=2000), random.integers(2, size=2000)]
    X = sources @ random.normal(size=(3, 8))
    ica = ICA()
    found = ica.fit_transform(X)
    assert found.shape[1] == 3
    assert np.abs(np.corrcoef(found.T, sources.T).diagonal(3)).min() > 0.99
    peer = decomposition.FastICA(3, random_state=0).fit_transform(X)
    assert np.abs(np.corrcoef(found.T, peer.T)[:3, 3:]).max(axis=1).min() > 0.999
    np.testing.assert_allclose(ica.kurtosis_, stats.kurtosis(found), atol=1e-3)
    np.testing.assert_allclose(ica.transform(X), found, atol=1e-3)


@pytest.mark.parametrize("counts", [[30, 60], [20, 40, 30]])
def test_the_lasso_solver_agrees_with_saga(counts):
    X, y, _, _ = blobs(counts, widths=[100], gap=0.3)
    X = StandardScaler().fit_transform(X)
    first = first_penalty(X.T, y)
    empty, few, (chosen, coefficients, _) = lasso_path(
        X.T, y, first * np.array([1.01, 0.97, 0.3]), tolerance=1e-4
    )
    assert len(empty[0]) == 0 < len(few[0])
    C = 1 / (0.3 * first * len(y))
    peer = LogisticRegression(
        C=C, l1_ratio=1, solver="saga", class_weight="balanced", tol=1e-6, max_iter=5000
    )
    expected = peer.fit(X.astype(float), y).coef_
    found = np.zeros((len(counts), 100))
    found[:, chosen] = coefficients
    np.testing.assert_allclose(found[1:] - found[0] if len(counts) == 2 else found, expected, atol=3e-3)


def test_the_one_standard_error_rule_takes_the_first_penalty_within_reach():
    # The least mean is 1.0, with a standard error of 0.1.
    assert one_standard_error(np.array([[2, 2], [1.11, 1.11], [1.09, 1.09], [0.9, 1.1], [1.05, 1.05]])) == 2


@pytest.mark.parametrize("max_rows", [6000, 150])
@pytest.mark.parametrize("selection", [LassoSelection, GeneticSelection])
def test_a_selection_finds_the_few_columns_that_matter(selection, max_rows):
    X = np.random.default_rng(0).normal(size=(240, 1500))
    y = np.arange(240) % 4
    X[:, 17] += 3 * (y % 2)
    X[:, 900] += 3 * (y // 2)
    fusion = selection([1000, 500], max_rows=max_rows).fit(X, y)
    assert {17, 900} <= set(fusion.selected_)
    assert len(fusion.selected_) <= 192
    assert fusion.approximation_ == (None if max_rows > 240 else "columns chosen on 150 rows")
    np.testing.assert_array_equal(
        fusion.transform(X), Concat([1000, 500]).fit_transform(X)[:, fusion.selected_]
    )


def test_the_lasso_never_selects_nothing():
    X, y, _, widths = blobs([20, 20])
    assert len(LassoSelection(widths, penalty=1).fit(X, y).selected_) == 1


def test_the_genetic_search_improves_on_its_start_within_its_cap():
    X, y, groups, widths = blobs([60, 60, 60], widths=[200, 200], gap=0.2)
    search = GeneticSelection(widths, max_columns=12).fit(X, y, groups)
    assert len(search.selected_) <= 12
    assert search.fitness_ == sorted(search.fitness_)
    assert search.fitness_[-1] > search.fitness_[0] + 0.02


def test_genetic_fitness_is_the_cross_validated_accuracy_of_a_ridge_classifier():
    X, y, groups, _ = blobs([90, 40, 20], gap=0.4)
    splits, chosen, predicted = inner_splits(y, groups, 3, 0), np.array([1, 4, 5, 9, 16]), np.empty_like(y)
    weights = 1 / (3 * np.bincount(y)[y])
    for train, held in splits:
        peer = RidgeClassifier(RIDGE).fit(X[train][:, chosen], y[train], sample_weight=weights[train])
        predicted[held] = peer.predict(X[held][:, chosen])
    assert HeldOutAccuracy(X.T, y, splits)(chosen) == pytest.approx(
        balanced_accuracy_score(y, predicted), abs=1e-6
    )


def test_the_genetic_search_makes_one_copy_of_the_features():
    X, y, groups, widths = blobs([1000, 1000], widths=[2000])
    X[:, 5] = 1
    search = GeneticSelection(widths, population=4, generations=1, max_columns=20)
    tracemalloc.start()
    fused = search.fit_transform(X, y, groups)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * X.nbytes
    assert np.array_equal(fused, search.transform(X))


def test_after_stack_each_head_is_a_view_with_one_column_a_class():
    X, y, groups, widths = blobs([20] * 4, widths=[9, 12, 30])
    chain = Chain([Stack(widths), CCA(n_components=2, combine="concat")])
    heads = Stack(widths).fit_transform(X, y, groups)
    expected = CCA([4, 4, 4], n_components=2, combine="concat").fit_transform(heads)
    np.testing.assert_array_equal(chain.fit_transform(X, y, groups), expected)
