"""Fusions and classifiers from outside fusebank."""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from fusebank.classifiers import KNNClassifier, make_classifier
from fusebank.core.errors import InputError
from fusebank.core.foreign import sources
from fusebank.core.foreign.naming import method_key, method_names, pin_source
from fusebank.core.registry import parse_method, split_chain
from fusebank.core.settings.comparison import ComparisonOptions
from fusebank.evaluation.model import ESTIMATORS, load_model, refit_candidate
from fusebank.evaluation.persistence import check_trusted, loads
from fusebank.flows.comparison import check_methods
from fusebank.fusion import CCA, Chain, Stack, make_fusion
from tests.estimators.cases import blobs
from tests.flows.comparison.bench import made_up

MINE = """
import numpy as np

open("imported", "w").close()


class Nearest:
    def __init__(self, power=2):
        self.power = power

    def fit(self, X, y):
        self.means = np.stack([X[y == code].mean(axis=0) for code in np.unique(y)])
        X[:] = 0

    def predict(self, X):
        from my_helper import choose

        return choose((abs(X[:, None] - self.means) ** self.power).sum(axis=2))
"""


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    """A working folder with a classifier that has only `predict`. Gives a function that unloads it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [place for place in sys.path if place])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("my_method.py").write_text(MINE)
    Path("my_helper.py").write_text("def choose(distances): return distances.argmin(axis=1)")

    def unload():
        for name in ("my_method", "my_helper"):
            sys.modules.pop(name, None)
        sys.path[:] = [place for place in sys.path if place != str(tmp_path)]
        Path("imported").unlink(missing_ok=True)

    yield unload
    unload()


def built(make, estimator, **given):
    return make(method_names(estimator)[0], **given)


def test_named_estimators_predict_what_they_do_by_hand(inline):
    views, rows = made_up()
    inline.add(views, rows)
    fusion, classifier = "sklearn.decomposition:PCA(n_components=3)", "sklearn.naive_bayes:GaussianNB"
    inline.compare(fusions=fusion, classifiers=classifier, folds=2)
    found = pd.read_parquet(inline.out / "predictions.parquet").query(f"candidate == '{fusion}/{classifier}'")
    X = np.hstack(list(views.values()))
    held = rows["path"].isin(inline.table("folds").query("fold == 0")["path"]).to_numpy()
    fuser = make_fusion("concat", widths=[6, 4], seed=0)
    model = make_pipeline(fuser, PCA(3), GaussianNB()).fit(X[~held], rows["label"][~held])
    assert list(found.query("fold == 0")["predicted"]) == list(model.predict(X[held]))
    assert len(load_model(inline.out).predict(views)) == len(rows)


def test_editing_a_method_or_its_helper_renews_only_its_own_fits(inline, own_code):
    inline.add(*made_up())
    given = {"views": "left", "fusions": [], "classifiers": ["my_method:Nearest(power=1)", "lda"], "folds": 2}

    def score():
        own_code()
        board = inline.compare(**given).leaderboard.set_index("classifier")
        return board["balanced_accuracy"]["my_method:Nearest(power=1)"]

    assert score() > 0.6
    assert score() > 0.6
    assert not inline.calls
    Path("my_helper.py").write_text("def choose(distances): return distances.argmax(axis=1)")
    assert score() < 0.2
    assert inline.fitted().count("my_method:Nearest(power=1)") == 2


def test_a_model_stops_if_its_code_now_predicts_otherwise(inline, own_code):
    views, rows = made_up()
    inline.add(views, rows)
    inline.compare(views="left", fusions=[], classifiers="my_method:Nearest", folds=2)

    def load_with(body):
        Path("my_helper.py").write_text(f"def choose(distances): return {body}")
        own_code()
        return load_model(inline.out, ["my_method"])

    assert len(load_with("(-distances).argmax(axis=1)  # the same").predict(views)) == len(rows)
    with pytest.raises(InputError, match=r"has changed.*other scores.*compare again"):
        load_with("distances.argmax(axis=1)")
    with pytest.raises(InputError, match=r"has changed.*NameError"):
        load_with("gone")


def test_results_cause_no_import_until_the_module_is_trusted(inline, own_code):
    views, rows = made_up()
    inline.add(views, rows)
    inline.compare(views="left", fusions=[], classifiers="my_method:Nearest", folds=2)
    own_code()
    with pytest.raises(InputError, match=r"my_method\.Nearest.*--trust my_method"):
        load_model(inline.out)
    with pytest.raises(InputError, match="--trust my_method"):
        refit_candidate(inline.out, "left/my_method:Nearest", inline.store)
    saved = (inline.out / ESTIMATORS).read_bytes()
    with pytest.raises(InputError, match="--trust my_method"):
        loads(saved, ["my", "sklearn"])
    assert not Path("imported").exists()
    model = loads(saved, ["my_method"])
    predicted = model["classifier"].predict(model["fusion"].transform(views["left"]))
    assert np.mean(np.array(["a", "b", "c"])[predicted] == rows["label"]) > 0.6


@pytest.mark.parametrize(
    ("fusion", "classifier", "words"),
    [
        ("stack+mine.parts:Step(k=1)", "svm", "--trust mine.parts"),
        ("concat", "sklearn.utils._testing:MinimalClassifier", "--trust sklearn.utils._testing"),
        ("concat", "Pipeline[PCA, SVC]", "Python object"),
    ],
)
def test_candidate_from_a_results_folder_is_checked_step_by_step(fusion, classifier, words):
    with pytest.raises(InputError, match=words):
        check_trusted(fusion, classifier, ["min"])
    check_trusted("stack+mine.parts:Step(k=1)", "sklearn.svm:SVC", ["mine"])


def test_objects_and_files_of_the_working_folder_reach_real_workers(bench, own_code, capfd):
    class Local(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            warnings.warn(f"Odd columns: {X.ravel().tolist()}", stacklevel=1)
            return self

        def predict(self, X):
            return np.zeros(len(X), int)

    bench.add(*made_up())
    pipelines = [make_pipeline(StandardScaler(copy=False), SVC(gamma=gamma)) for gamma in (0.1, 1e3)]
    classifiers = [*pipelines, Local(), "my_method:Nearest"]
    result = bench.compare(fusions=PCA(2), classifiers=classifiers, folds=2, workers=1)
    scores = result.leaderboard.set_index("candidate")["balanced_accuracy"]
    assert result.leaderboard["status"].eq("ok").all()
    (warning,) = [line for line in capfd.readouterr().err.splitlines() if "Odd columns" in line]
    assert len(warning) < 250
    assert scores["PCA(n_components=2)/Local"] == pytest.approx(1 / 3)
    assert scores["left/Pipeline[StandardScaler, SVC]"] > 0.6 > scores["left/Pipeline[StandardScaler, SVC]#2"]
    assert json.loads((bench.out / "summary.json").read_text())["settings"]["fusions"] == [
        "PCA(n_components=2)"
    ]


class Noisy(StandardScaler):
    def transform(self, X):
        return super().transform(X) + np.random.normal(0, 0.1, X.shape)


class InverseDistance(ClassifierMixin, BaseEstimator):
    """Its scores are NaN on its own training rows, whatever the power."""

    power = 2

    def fit(self, X, y):
        self.rows_, self.members_ = X, np.eye(y.max() + 1)[y]
        return self

    def predict_proba(self, X):
        weights = 1 / (abs(X[:, None] - self.rows_) ** self.power).sum(axis=2)
        return weights @ self.members_ / weights.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def test_a_winner_that_draws_random_numbers_is_saved_and_leaves_the_callers_stream_alone(inline):
    inline.add(*made_up())
    inline.compare(views="left", fusions=[], classifiers=make_pipeline(Noisy(), GaussianNB()), folds=2)
    np.random.seed(5)
    for _ in range(3):
        assert "rehearsal" in load_model(inline.out, [__name__]).estimators
    assert np.random.random() == np.random.RandomState(5).random()


def test_an_edit_is_noticed_in_a_method_that_knows_its_training_rows_by_heart(inline, monkeypatch):
    inline.add(*made_up())
    inline.compare(views="left", fusions=[], classifiers=InverseDistance(), folds=2)
    load_model(inline.out, [__name__])
    monkeypatch.setattr(InverseDistance, "power", 1)
    with pytest.raises(InputError, match="has changed"):
        load_model(inline.out, [__name__])


class Forgetful(GaussianNB):
    def __getstate__(self):
        return super().__getstate__() | ({"theta_": -self.theta_} if hasattr(self, "theta_") else {})


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (make_pipeline(FunctionTransformer(lambda X: X), GaussianNB()), "lambda"),
        (Forgetful(), "other scores"),
    ],
)
def test_winner_that_would_not_load_as_it_was_keeps_its_scores_but_is_not_saved(
    inline, monkeypatch, estimator, reason
):
    monkeypatch.setattr(sources, "_files", lambda package: [])
    inline.add(*made_up())
    summary = inline.compare(views="left", fusions=[], classifiers=estimator, folds=2).summary
    assert summary["best"]["balanced_accuracy"] > 0.6
    assert any("No model was saved" in line and reason in line for line in summary["warnings"])
    assert not (inline.out / ESTIMATORS).exists()


def test_worker_that_has_loaded_an_older_version_is_refused(own_code):
    sources.allow_working_folder("my_method")
    sources._hash_when_first_used.cache_clear()
    sources.check_sources(pin_source("my_method:Nearest").sources)
    Path("my_method.py").write_text(MINE + "# edited")
    with pytest.raises(InputError, match="another version"):
        sources.check_sources(pin_source("my_method:Nearest").sources)
    sources._hash_when_first_used.cache_clear()


NOTEBOOK = """
from sklearn.base import BaseEstimator, TransformerMixin
from fusebank.core.foreign.naming import method_key, method_names, pin_source

for cell, body in enumerate(["X * 2", "X * 2", "X * 3"]):
    source = "class Mine(TransformerMixin, BaseEstimator):\\n fit = None\\n def transform(self, X): return "
    source += body
    exec(compile(source, f"cell-{cell}-{id(source)}", "exec"))
    print(method_key(pin_source(method_names(Mine())[0])))
"""


def test_class_from_a_notebook_has_the_same_key_in_every_session_until_it_is_edited():
    first, second = (subprocess.check_output([sys.executable, "-P", "-c", NOTEBOOK]).split() for _ in "12")
    assert first == second
    assert first[0] == first[1] != first[2]


def test_options_that_the_name_does_not_show_are_in_the_key():
    names = [method_names(SVC(class_weight={0: weight}))[0] for weight in (1, 1, 2)]
    keys = [method_key(pin_source(name)) for name in names]
    assert names == ["SVC"] * 3
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"classifiers": "no_such_module:Mine"}, "no module no_such_module"),
        ({"classifiers": "sklearn.naive_bayes:GausianNB"}, "Did you mean GaussianNB"),
        ({"classifiers": "sklearn.naive_bayes.GaussianNB"}, "sklearn.naive_bayes:GaussianNB"),
        ({"classifiers": "sklearn.naive_bayes:GaussianNB(smoothing=1)"}, "Did you mean var_smoothing"),
        ({"classifiers": "sklearn.svm:SVC(kernel='cubic')"}, "'kernel' parameter"),
        ({"classifiers": "sklearn.svm:SVC(3)"}, "module:Class"),
        ({"classifiers": "sklearn.svm:SVC(C=abs(3))"}, "cannot be read"),
        ({"classifiers": "sklearn.svm:SVR"}, "is a regressor"),
        ({"classifiers": "sklearn.decomposition:PCA"}, "Is it a fusion"),
        ({"classifiers": "sklearn.pipeline:Pipeline"}, "steps"),
        ({"classifiers": "os:getcwd"}, "no estimator in os"),
        ({"classifiers": "broken:Mine"}, "SyntaxError"),
        ({"fusions": "stack+sklearn.svm:SVC"}, "Is it a classifier"),
        ({"classifiers": make_pipeline(PCA(), SVC(C=-1))}, "'C' parameter"),
        ({"classifiers": SVC}, r"as SVC\(\)"),
        ({"classifiers": [3]}, "neither"),
    ],
)
def test_wrong_name_or_option_is_an_error_before_any_fit(given, words, own_code):
    Path("broken.py").write_text("class Mine(")
    with pytest.raises(InputError, match=words):
        check_methods(ComparisonOptions.of(given))


def test_methods_are_made_from_their_names_alone():
    assert make_fusion("cca(n_components=6)").n_components == 6
    assert make_classifier("svm(C=3)").C == 3


def test_options_may_be_written_as_in_python():
    text = "a.b:C(sizes=(50, 20), depth=None, on=True, off=false, rate=1e+2, sign='+)')"
    assert split_chain(f"stack+{text}+cca") == ["stack", text, "cca"]
    options = {"sizes": (50, 20), "depth": None, "on": True, "off": False, "rate": 100, "sign": "+)"}
    assert parse_method(text) == ("a.b:C", options)


def test_seed_reaches_every_part_that_the_user_did_not_seed():
    given = make_pipeline(PCA(random_state=3), BaggingClassifier(SVC()))
    seeds = built(make_classifier, given, seed=7).estimator.get_params()
    assert [value for key, value in seeds.items() if key.endswith("random_state")] == [3, 7, 7]
    assert given[1].random_state is None
    assert make_classifier("fusebank.classifiers:RandomForest(random_state=0)", seed=7).random_state == 0
    chain = built(make_fusion, Chain([Stack(), CCA()]), widths=[3, 3], seed=7)
    assert [(step.widths, step.random_state) for step in chain.steps] == [([3, 3], 7), (None, 7)]


def test_groups_and_widths_reach_the_parts_that_take_them(monkeypatch):
    X, y, groups, widths = blobs([12, 12])
    search = GridSearchCV(SVC(), {"C": [1, 2]}, cv=GroupKFold(2))
    assert built(make_classifier, search, seed=0).fit(X, y, groups).estimator_.n_splits_ == 2
    seen = []
    monkeypatch.setattr(KNNClassifier, "_fit", lambda self, X, codes, groups: seen.append(groups))
    built(make_classifier, make_pipeline(PCA(), KNNClassifier()), seed=0).fit(X, y, groups)
    assert list(seen[0]) == list(groups)
    fusion = built(make_fusion, make_pipeline(CCA(), StandardScaler()), widths=widths, seed=0).fit(X, y)
    assert fusion.estimator_[0].blocks_ == [(4, 6), (8,)]


def test_its_own_predict_decides_where_the_scores_would_say_otherwise():
    X, y, _, _ = blobs([60, 60], gap=0.2)
    strict = FixedThresholdClassifier(LogisticRegression(), threshold=0.9)
    expected = strict.fit(X, y).predict(X)
    assert expected.sum() < LogisticRegression().fit(X, y).predict(X).sum()
    assert list(built(make_classifier, strict, seed=0).fit(X, y).predict(X)) == list(expected)
