"""What every registered fusion and classifier promises."""

import numpy as np
import pytest
import sklearn
import skops.io
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import balanced_accuracy_score

import fusebank.classifiers
import fusebank.fusion
from fusebank.classifiers import CLASSIFIERS, DEFAULT_CLASSIFIERS, make_classifier
from fusebank.core.errors import InputError
from fusebank.core.shared import Memo
from fusebank.fusion import FUSIONS, make_fusion
from tests.estimators.cases import CANDIDATES, Rows, blobs, candidate, fitted, scores, subset

every_candidate = pytest.mark.parametrize(("fusion", "classifier"), CANDIDATES)


def halves(rows):
    return subset(rows, rows.groups % 2 == 0), subset(rows, rows.groups % 2 == 1)


@every_candidate
def test_a_pipeline_routes_groups_and_a_clone_gives_the_same_scores(fusion, classifier):
    train, test = halves(blobs([40, 40, 40]))
    names = np.array(["LSIL", "normal", "007"], object)
    train = train._replace(y=names[train.y], groups=np.char.add("patient ", train.groups.astype(str)))
    train.X.flags.writeable = False
    direct = fitted(fusion, classifier, train)
    with sklearn.config_context(enable_metadata_routing=True), Memo().active():
        routed = clone(direct).fit(train.X, train.y, groups=train.groups)

    found = scores(direct, test.X)
    np.testing.assert_array_equal(scores(routed, test.X), found)
    assert direct["fusion"].transform(test.X).dtype == np.float32
    assert list(direct.classes_) == ["007", "LSIL", "normal"]
    np.testing.assert_array_equal(direct.predict(test.X), direct.classes_[found.argmax(axis=1)])
    assert np.mean(direct.predict(test.X) == names[test.y]) > 0.9
    # A row's scores do not depend on the rows beside it.
    np.testing.assert_allclose(scores(direct, test.X[:1]), found[:1], rtol=1e-3, atol=1e-3)


@every_candidate
def test_a_saved_estimator_holds_only_data_and_gives_the_same_scores(fusion, classifier):
    train, test = halves(blobs([30, 30]))
    model = fitted(fusion, classifier, train)
    saved = skops.io.dumps(model)
    own = {f"fusebank.fusion.{entry}" for entry in (*FUSIONS.values(), "chain:Chain")}
    own |= {f"fusebank.classifiers.{entry}" for entry in CLASSIFIERS.values()}
    loaded = skops.io.loads(saved, trusted=[name.replace(":", ".") for name in own])
    np.testing.assert_array_equal(scores(loaded, test.X), scores(model, test.X))
    assert scores(loaded, test.X).shape == (len(test.y), 2)


def with_constant_and_repeated_columns():
    rows = blobs([30, 30, 30])
    X = np.c_[np.full((90, 3), 7.1), rows.X[:, :10], rows.X[:, :10], np.zeros(90), rows.X[:, 10:]]
    return rows._replace(X=X, widths=[(3, 20), (1, 8)])


AWKWARD = {
    "constant and repeated columns": with_constant_and_repeated_columns,
    "a view of one column": lambda: blobs([30, 30, 30], widths=[1, 12]),
    "more columns than rows": lambda: blobs([16, 16], widths=[200, 100]),
    "50 classes": lambda: blobs([12] * 50, widths=[16, 16], gap=3),
    "a class of 3 rows": lambda: blobs([40, 40, 6], gap=3),
    "100 to 1": lambda: blobs([800, 8], gap=3),
    "huge and tiny units": lambda: (rows := blobs([30, 30]))._replace(X=rows.X * np.tile([1e9, 1e-9], 9)),
}


@every_candidate
@pytest.mark.parametrize("shape", AWKWARD)
def test_awkward_shapes_are_learnt(fusion, classifier, shape):
    rows = AWKWARD[shape]()
    train, test = subset(rows, slice(0, None, 2)), subset(rows, slice(1, None, 2))
    found = scores(fitted(fusion, classifier, train), test.X)
    chance = 1 / len(np.unique(rows.y))
    assert np.isfinite(found).all()
    # All that two views can agree on is what the narrower one holds.
    progress = 0.25 if (fusion, shape) == ("cca", "a view of one column") else 0.5
    assert balanced_accuracy_score(test.y, found.argmax(axis=1)) > chance + progress * (1 - chance)


DEGENERATE = {
    "one row a class": lambda: Rows(np.array([[0.0, 1, 2], [3, 5, 4]]), np.arange(2), np.arange(2), [1, 2]),
    "one group a class": lambda: (rows := blobs([9, 9, 9]))._replace(groups=rows.y),
    "a single group": lambda: blobs([9, 9])._replace(groups=np.zeros(18)),
    "nothing varies": lambda: blobs([9, 9])._replace(X=np.ones((18, 18))),
    "a constant view": lambda: (rows := blobs([9, 9]))._replace(X=rows.X * (np.arange(18) < 10)),
    "a single column": lambda: blobs([9, 9], widths=[1]),
}


@every_candidate
@pytest.mark.parametrize("shape", DEGENERATE)
def test_degenerate_rows_give_finite_scores_or_a_reason(fusion, classifier, shape):
    rows = DEGENERATE[shape]()
    one_view = shape == "a single column" and fusion in ("cca", "dca", "stack+cca")
    if one_view or (fusion == "dca" and shape in ("nothing varies", "a constant view")):
        with pytest.raises(InputError, match="another fusion"):
            fitted(fusion, classifier, rows)
    else:
        assert np.isfinite(scores(fitted(fusion, classifier, rows), rows.X + 1)).all()


@pytest.mark.parametrize("classifier", DEFAULT_CLASSIFIERS)
def test_a_rare_class_is_not_drowned(classifier):
    # The best rule gets 84 % of each class. One that goes by the classes' sizes gets a fifth of the rare one.
    random = np.random.default_rng(0)
    y, truth = np.repeat([0, 1], [1200, 30]), np.repeat([0, 1], 500)
    X, new = (random.normal(size=(len(each), 2)) + np.sqrt(2) * each[:, None] for each in (y, truth))
    predicted = make_classifier(classifier, seed=0).fit(X, y).predict(new)
    assert predicted[truth == 1].mean() > 0.45
    assert balanced_accuracy_score(truth, predicted) > 0.7


@pytest.mark.parametrize("classifier", DEFAULT_CLASSIFIERS)
def test_the_unit_and_origin_of_a_fused_set_do_not_matter(classifier):
    train, test = halves(blobs([80, 80, 80], gap=0.4))
    plain = make_classifier(classifier, seed=0).fit(train.X, train.y).predict(test.X)
    moved = (
        make_classifier(classifier, seed=0).fit((train.X + 64) / 1024, train.y).predict((test.X + 64) / 1024)
    )
    assert np.mean(plain == moved) > 0.85


@every_candidate
def test_bad_rows_are_refused_with_the_cause(fusion, classifier):
    rows = blobs([6, 6])
    for estimator in candidate(fusion, classifier, rows.widths).named_steps.values():
        with pytest.raises(NotFittedError):
            (getattr(estimator, "transform", None) or estimator.predict)(rows.X)
        with pytest.raises(InputError, match=r"Row 7 .* NaN"):
            estimator.fit(np.where(np.arange(12)[:, None] == 7, np.nan, rows.X), rows.y)
        with pytest.raises(InputError, match="groups"):
            estimator.fit(rows.X, rows.y, groups=rows.groups[1:])
    with pytest.raises(InputError, match="two classes"):
        make_classifier(classifier, seed=0).fit(rows.X, np.zeros(12))
    with pytest.raises(InputError, match="add up to 18"):
        make_fusion(fusion, widths=[3, 3], seed=0).fit(rows.X, rows.y)


@pytest.mark.parametrize(
    ("fusion", "classifier", "message"),
    [
        ("conact", "svm", "Did you mean concat"),
        ("cca(n_component=2)", "svm", "Did you mean n_components"),
        ("cca(combine='mean')", "svm", "'sum' or 'concat'"),
        ("pca(variance=95)", "svm", "from 0 to 1"),
        ("concat", "svm(C=0)", "C of SVMClassifier is 0"),
        ("concat", "knn(n_neighbors=2.5)", "whole number"),
    ],
)
def test_a_wrong_name_or_option_is_explained(fusion, classifier, message):
    with pytest.raises(InputError, match=message):
        fitted(fusion, classifier, blobs([6, 6]))


@pytest.mark.parametrize(
    ("package", "registry"), [(fusebank.fusion, FUSIONS), (fusebank.classifiers, CLASSIFIERS)]
)
def test_every_class_is_imported_from_its_package_and_describes_itself(package, registry):
    summaries = {getattr(package, entry.split(":")[1]).__doc__.splitlines()[0] for entry in registry.values()}
    assert len(summaries) == len(registry)
    assert not hasattr(package, "Missing")
