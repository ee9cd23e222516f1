import numpy as np
from scipy import linalg

from fusebank.classifiers import DEFAULT_CLASSIFIERS, make_classifier
from fusebank.core.shared import Memo, lasting, shared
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


def test_a_child_finds_what_its_parent_holds_and_keeps_its_own():
    X, parent = np.ones((2, 2)), Memo()
    with parent.active():
        first = summed(X, np.ones(2))
    with Memo(parent).active():
        assert summed(X, np.ones(2)) is first
        second = summed(X, np.zeros(2))
    with parent.active():
        assert summed(X, np.zeros(2)) is not second


def test_lasting_work_outlives_a_child_only_where_it_is_on_the_parents_rows():
    X, other, doubled = np.ones((2, 2)), np.ones((2, 2)), lasting(lambda X: 2 * X)
    parent, found = Memo(rows=[X]), []
    for _ in range(2):
        with Memo(parent).active():
            found.append([doubled(X), doubled(doubled(X)[:, :1]), doubled(other)])
    assert [first is second for first, second in zip(*found, strict=True)] == [True, True, False]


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
        for name in DEFAULT_CLASSIFIERS:
            make_classifier(name, seed=0).fit(fused, y, groups)
    assert sides.count(60) == 3
