import tracemalloc
import weakref

import numpy as np
import pytest
from scipy import linalg

from fusebank import core
from fusebank.classifiers import DEFAULT_CLASSIFIERS, make_classifier
from fusebank.core.shared import Memo, shared
from fusebank.fusion import make_fusion
from tests.estimators.cases import blobs


@shared
def summed(X, weights, power=1):
    return (X**power) @ weights


def test_a_result_is_found_again_only_for_the_same_memory_and_values():
    X, memo = np.arange(16.0).reshape(4, 4), Memo()
    assert summed(X, np.ones(4)) is not summed(X, np.ones(4))
    with memo.active():
        first = summed(X, np.ones(4))
        assert memo.seconds_saved == 0
        assert summed(X[:, :], np.ones(4)) is first
        assert memo.seconds_saved > 0
        assert list(summed(X.T, np.ones(4))) == [24, 28, 32, 36]
        assert list(summed(X[:2], np.ones(4))) == [6, 22]
        assert list(summed(X, np.zeros(4))) == [0] * 4
        assert list(summed(X, np.ones(4), power=0)) == [4] * 4


def test_a_freed_matrix_is_not_mistaken_for_the_next_one():
    with Memo().active():
        assert [summed(np.full((1, 2), value), np.ones(2))[0] for value in range(20)] == list(range(0, 40, 2))


@shared
def tiled(X, times):
    return np.tile(X, (times, 1))


def test_memo_holds_no_more_bytes_than_its_limit(monkeypatch):
    monkeypatch.setattr(core.shared, "SPARE_BYTES", 100_000)
    X = np.ones((1, 100))
    with Memo().active():
        results = [weakref.ref(tiled(X, times)) for times in range(1, 200)]
        assert 0 < sum(each().nbytes for each in results if each() is not None) <= 101_200


def test_work_on_a_forgotten_result_is_found_when_that_is_made_again(monkeypatch):
    X = np.ones((1, 100))
    monkeypatch.setattr(core.shared, "SPARE_BYTES", 1000)
    monkeypatch.setattr(core.shared, "COPIES", 0)
    with Memo().active():
        first = summed(tiled(X, 10), np.ones(100))
        assert tiled(X, 10) is not tiled(X, 10)
        assert summed(tiled(X, 10), np.ones(100)) is first
        assert len(summed(tiled(X, 11), np.ones(100))) == 11


def test_work_on_a_part_is_found_for_its_columns_in_a_joined_matrix():
    X, memo = np.arange(24.0).reshape(4, 6), Memo()
    with memo.active():
        first, last = summed(X[:, :2], np.ones(2)), summed(X[:, 4:], np.ones(2))
        joined = memo.join([X[:, 4:], X[:, :2]])
        assert summed(joined[:, :2], np.ones(2)) is last
        assert summed(joined[:, 2:], np.ones(2)) is first
        assert list(summed(joined[:, 1:3], np.ones(2))) == [5, 17, 29, 41]
        assert list(summed(joined[:2, :2], np.ones(2))) == [9, 21]


def test_making_room_frees_a_scaled_copy_and_keeps_its_decomposition(monkeypatch):
    monkeypatch.setattr(core.shared, "SPARE_BYTES", 0)
    X, y, _, _ = blobs([500, 500], widths=[30])
    calls, eigh = [], linalg.eigh
    monkeypatch.setattr(linalg, "eigh", lambda *args, **options: calls.append(1) or eigh(*args, **options))
    with Memo().active() as memo:
        make_fusion("pca(n_components=2)").fit(X)
        scaled = weakref.ref(make_fusion("concat").fit_transform(X))
        assert scaled() is not None
        memo.make_room()
        assert scaled() is None
        make_classifier("lda").fit(make_fusion("concat").fit_transform(X), y)
    assert len(calls) == 1


def test_a_matrix_larger_than_the_spare_room_is_still_decomposed_once(monkeypatch):
    monkeypatch.setattr(core.shared, "SPARE_BYTES", 0)
    X, y, _, _ = blobs([20, 20], widths=[4000])
    calls, eigh = [], linalg.eigh
    monkeypatch.setattr(linalg, "eigh", lambda *args, **options: calls.append(1) or eigh(*args, **options))
    make_classifier("logistic", seed=0).fit(X, y)
    assert len(calls) == 1


@pytest.mark.parametrize("name", ["knn", "svm(C=1)"])
def test_scoring_many_rows_keeps_no_more_than_the_limit(name, monkeypatch):
    monkeypatch.setattr(core.shared, "SPARE_BYTES", 2**20)
    X, y, _, _ = blobs([250, 250], widths=[2])
    new = np.tile(X, (60, 1))
    with Memo().active():
        model = make_classifier(name, seed=0).fit(X, y)
        tracemalloc.start()
        model.class_scores(new)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < len(new) * len(X) * 4 / 3


def test_a_fold_decomposes_each_view_and_the_joined_views_once(monkeypatch):
    X, y, groups, widths = blobs([20, 20, 20], widths=[100, 200])
    sides, eigh = [], linalg.eigh

    def watched(square, **options):
        sides.append(len(square))
        return eigh(square, **options)

    monkeypatch.setattr(linalg, "eigh", watched)
    with Memo().active():
        for name in ("cca", "dca", "stack", "pca", "ica", "concat"):
            fused = make_fusion(name, widths=widths, seed=0).fit_transform(X, y, groups)
        alone = make_fusion("concat", widths=[100], seed=0).fit_transform(X[:, :100], y, groups)
        for name in DEFAULT_CLASSIFIERS:
            make_classifier(name, seed=0).fit(fused, y, groups)
            make_classifier(name, seed=0).fit(alone, y, groups)
    assert sides.count(60) == 3
