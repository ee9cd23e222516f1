"""The classifiers against scikit-learn's and LightGBM's own."""

import lightgbm
import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.svm import SVC

from fusebank.classifiers import knn, logistic, make_classifier
from fusebank.classifiers.parts import svm_nystrom
from tests.estimators.cases import blobs

CLASS_SIZES = pytest.mark.parametrize("counts", [[140, 60], [100, 60, 40, 80]])


def train_and_new(counts, **shape):
    X, y, _, _ = blobs(counts, **{"gap": 0.4, **shape})
    return X[::2], y[::2], X[1::2], y[1::2]


def fit(text, X, y):
    return make_classifier(text, seed=0).fit(X, y)


@CLASS_SIZES
@pytest.mark.parametrize(("name", "kernel"), [("svm", "rbf"), ("svm-cubic", "poly")])
def test_an_svm_has_the_margins_of_scikit_learn(name, kernel, counts):
    X, y, new, _ = train_and_new(counts)
    peer = SVC(C=2, kernel=kernel, gamma=0.7 / X.var(axis=0).sum(), coef0=1, class_weight="balanced")
    pairs = (
        peer.set_params(decision_function_shape="ovo")
        .fit(X - X.mean(axis=0), y)
        .decision_function(new - X.mean(axis=0))
    )
    found = fit(f"{name}(C=2, gamma=0.7)", X, y).class_scores(new)
    if len(counts) == 2:
        expected = np.c_[-pairs, pairs]
    else:
        ab, ac, ad, bc, bd, cd = pairs.T
        expected = np.min([[ab, ac, ad], [-ab, bc, bd], [-ac, -bc, cd], [-ad, -bd, -cd]], axis=1).T
    np.testing.assert_allclose(found, expected, atol=5e-3)


def test_the_tuned_svm_moves_its_boundary_for_a_rare_class_among_many_columns():
    random = np.random.default_rng(0)
    y, truth = np.repeat([0, 1], [200, 25]), np.repeat([0, 1], 300)
    X, new = (random.normal(size=(len(each), 1000)) + 0.13 * each[:, None] for each in (y, truth))
    tuned, plain = (
        balanced_accuracy_score(truth, fit(text, X, y).predict(new)) for text in ("svm", "svm(C=10)")
    )
    assert tuned > plain + 0.1


@pytest.mark.parametrize("name", ["svm", "svm-cubic"])
@pytest.mark.parametrize("counts", [[1500, 900], [900, 600, 900]])
def test_landmarks_come_close_to_the_exact_machine_and_are_declared(name, counts):
    X, y, new, truth = train_and_new(counts, widths=[60], gap=0.25)
    exact, near = fit(f"{name}(C=1)", X, y), fit(f"{name}(C=1, exact_rows=100, landmarks=200)", X, y)
    assert (exact.approximation_, near.approximation_) == (None, "Nyström features, 200 landmarks")
    assert np.mean(exact.predict(new) == near.predict(new)) > 0.97
    tuned = fit(f"{name}(exact_rows=100, landmarks=200)", X, y)
    assert tuned.score(new, truth) > exact.score(new, truth) - 0.03


def test_nystrom_features_have_the_inner_products_of_scikit_learn():
    X = blobs([100, 100]).X
    # A repeated landmark makes their kernel singular.
    landmarks = X[np.r_[0:200:5, 0]]
    kept, basis = svm_nystrom.nystrom_map(rbf_kernel(landmarks, gamma=0.02))
    found = svm_nystrom.nystrom_features(rbf_kernel(landmarks, X, gamma=0.02), kept, basis)
    expected = Nystroem(gamma=0.02, n_components=40).fit(landmarks[:40].astype(float)).transform(X)
    assert len(kept) == 40
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-4)


@CLASS_SIZES
def test_every_row_a_landmark_and_a_sharp_hinge_give_the_margins_of_libsvm(counts, monkeypatch):
    for name, value in {"ROUNDING": 1e-4, "TOLERANCE": 1e-4, "MOST_PASSES": 5000}.items():
        monkeypatch.setattr(svm_nystrom, name, value)
    X, y, new, _ = train_and_new(counts)
    expected = fit("svm(C=2)", X, y).class_scores(new)
    # What remains is the slight penalty that this solver puts on the offset.
    np.testing.assert_allclose(fit("svm(C=2, exact_rows=1)", X, y).class_scores(new), expected, atol=0.05)


def test_a_far_outlier_does_not_stall_the_cubic_machine_on_landmarks():
    X, y, new, truth = train_and_new([400, 400], widths=[20], gap=0.6)
    X[0] *= 100
    exact, near = fit("svm-cubic", X, y), fit("svm-cubic(exact_rows=1, landmarks=100)", X, y)
    assert near.score(new, truth) > exact.score(new, truth) - 0.05 > 0.7


@pytest.mark.parametrize(("columns", "count"), [(5, 5), (16, 1), (17, 1), (999, 7), (5000, 65)])
def test_the_search_by_piles_finds_the_least_values_among_ties_and_barred_rows(columns, count):
    values = np.random.default_rng(0).integers(columns, size=(200, columns)).astype(np.float32)
    values[::2, : columns - 3] = np.inf
    found = knn._least(values, count)
    assert all(len(set(row)) == count for row in found)
    assert np.array_equal(np.sort(np.take_along_axis(values, found, 1)), np.sort(values)[:, :count])


@pytest.mark.parametrize("count", [1, 7])
def test_knn_on_classes_of_one_size_votes_as_scikit_learn_does(count):
    X, y, new, _ = train_and_new([1100, 1100])
    expected = KNeighborsClassifier(count).fit(X, y).predict(new)
    np.testing.assert_array_equal(fit(f"knn(n_neighbors={count})", X, y).predict(new), expected)


@pytest.mark.parametrize("sampled", [False, True])
def test_knn_asks_many_neighbours_where_classes_overlap_and_few_where_they_interlock(sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(knn, "EXACT_ROWS", 100)
        monkeypatch.setattr(knn, "TUNING_ROWS", 300)
    X, y, _, _ = train_and_new([600, 600], gap=0.3)
    assert fit("knn", X, y).n_neighbors_ >= 9
    line = np.arange(600)
    interlocked = fit("knn", line[:, None], line // 4 % 2)
    assert interlocked.n_neighbors_ <= 5
    assert bool(interlocked.approximation_) == sampled


@pytest.mark.parametrize("columns", [18, 400])
@CLASS_SIZES
@pytest.mark.parametrize("cached", [50, logistic.CACHED_NUMBERS])
def test_logistic_regression_agrees_with_scikit_learn(counts, columns, cached, monkeypatch):
    monkeypatch.setattr(logistic, "CACHED_NUMBERS", cached)
    X, y, new, _ = train_and_new(counts, widths=[columns], gap=0.2)
    # For two classes scikit-learn fits one vector where we fit two halves of it.
    peer = LogisticRegression(C=0.1 if len(counts) == 2 else 0.05, class_weight="balanced", tol=1e-8)
    expected = peer.fit(X.astype(float), y).predict_proba(new)
    np.testing.assert_allclose(fit("logistic(C=0.05)", X, y).predict_proba(new), expected, atol=5e-3)


@CLASS_SIZES
def test_with_many_rows_lda_is_the_textbook_one(counts):
    X, y, new, _ = train_and_new(30 * np.array(counts), widths=[6], gap=0.7)
    mixing = np.eye(6) + 0.3
    peer = LinearDiscriminantAnalysis(priors=np.full(len(counts), 1 / len(counts))).fit(X @ mixing, y)
    found = fit("lda", X @ mixing, y).predict_proba(new @ mixing)
    assert np.abs(found - peer.predict_proba(new @ mixing)).mean() < 0.01


@CLASS_SIZES
def test_boosted_trees_kept_as_arrays_predict_as_lightgbm_does(counts, monkeypatch):
    X, y, new, _ = train_and_new(counts)
    boosters, train = [], lightgbm.train

    def watched(*arguments, **options):
        boosters.append(train(*arguments, **options))
        return boosters[0]

    monkeypatch.setattr(lightgbm, "train", watched)
    found = fit("lightgbm", X, y).predict_proba(new)
    np.testing.assert_allclose(
        found[:, 1] if len(counts) == 2 else found, boosters[0].predict(new), atol=1e-5
    )


@pytest.mark.parametrize("name", ["random-forest", "extra-trees", "lightgbm"])
def test_trees_keep_the_columns_that_differ_between_classes(name):
    X = np.random.default_rng(0).normal(size=(200, 3000))
    y = np.arange(200) % 2
    X[:, [5, 2900]] += 4 * y[:, None]
    model = fit(f"{name}(max_columns=10)", X[:100], y[:100])
    assert len(model.columns_) == 10
    assert {5, 2900} <= set(model.columns_)
    assert model.score(X[100:], y[100:]) > 0.95


def test_lda_on_a_few_rows_a_class_stays_near_the_nearest_centroid_which_is_best_for_round_classes():
    X, y, _, _ = blobs([200] * 7, widths=[300], gap=0.25)
    train = np.arange(len(y)) % 200 < 8
    best = NearestCentroid().fit(X[train], y[train]).score(X[~train], y[~train])
    assert fit("lda", X[train], y[train]).score(X[~train], y[~train]) > best - 0.1
