"""What the results say about methods, quicker models and more data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fusebank.evaluation.outcome import Portion, Result, Round
from tests.evaluation.outcomes import made_outcome, write_results


def table(out, name):
    return pd.read_csv(out / f"{name}.csv")


def said(summary, words):
    return next(text for text in summary["headline"] if words in text)


def graded_outcome():
    """The fusion ica is poor, and the view b is better than a."""
    lifts = {"concat": 2, "cca": 2, "ica": 0.5}
    return made_outcome(
        groups=60,
        views=("a", "b"),
        fusions=tuple(lifts),
        classifiers=("svm", "knn", "lda"),
        skill=lambda each: lifts.get(each.fusion, 1.5 * ("b" in each.views)),
    )


def test_effects_are_the_means_of_the_leaderboard_and_the_advice_follows_them(tmp_path):
    summary = write_results(graded_outcome(), tmp_path)
    board, effects = table(tmp_path, "leaderboard"), table(tmp_path, "effects").set_index(["kind", "name"])
    alone = board["fusion"] == "none"
    for kind, column, rows in [
        ("fusion", "fusion", ~alone),
        ("view", "views", alone),
        ("classifier", "classifier", alone | ~alone),
    ]:
        means = board[rows].groupby(column)["balanced_accuracy"].mean()
        assert effects["balanced_accuracy"][kind].to_dict() == pytest.approx(means.to_dict())
    assert effects.index[~effects["tied_with_best"]].tolist() == [("fusion", "ica"), ("view", "a")]
    assert "Drop ica: on average it is clearly behind." in said(summary, "best fusion")
    assert "any will do" in said(summary, "best classifier")


def test_a_failure_in_a_poor_pairing_does_not_lift_a_methods_mean(tmp_path):
    outcome = graded_outcome()
    results = outcome.selection.results
    results[:] = [Result(r.candidate, "crashed") if r.candidate.label == "ica/knn" else r for r in results]
    write_results(outcome, tmp_path)
    classifiers = table(tmp_path, "effects").query("kind == 'classifier'")
    assert classifiers["candidates"].tolist() == [4, 4, 4]
    assert classifiers["tied_with_best"].all()


def test_the_clinical_columns_alone_do_not_choose_the_classifier(tmp_path):
    outcome = made_outcome(
        groups=60,
        views=("a", "clinical"),
        classifiers=("svm", "lda"),
        skill=lambda each: -3 if each.label == "clinical/svm" else 2,
    )
    assert "any will do" in said(write_results(outcome, tmp_path), "best classifier")
    assert "clinical" in table(tmp_path, "effects").query("kind == 'view'")["name"].tolist()


def test_the_winners_own_method_is_never_dropped(tmp_path):
    outcome = made_outcome(
        groups=60,
        classifiers=("svm", "knn", "lda"),
        skill=lambda each: {"cca/svm": 5}.get(each.label, 0 if each.fusion == "cca" else 2),
    )
    advice = said(write_results(outcome, tmp_path), "best fusion")
    assert "Keep cca only as cca/svm" in advice
    assert "Drop" not in advice


def test_a_fusion_that_loses_a_pair_never_ties_with_the_best(tmp_path):
    for gap in np.linspace(0.2, 1, 5):
        outcome = made_outcome(
            groups=40,
            views=tuple("abcdef"),
            classifiers=("svm",),
            skill=lambda c, gap=gap: 2 - gap * (c.fusion != "concat"),
        )
        write_results(outcome, tmp_path)
        (pair,) = table(tmp_path, "paired_fusions").itertuples()
        tied = table(tmp_path, "leaderboard").set_index("candidate")["tied_with_best"]["cca/svm"]
        assert not (tied and pair.p_adjusted < 0.05)
    assert pair.p_adjusted < 0.05


@pytest.mark.parametrize(("groups", "recommended"), [(6, False), (300, True)])
def test_a_quicker_model_is_recommended_only_where_its_loss_is_bounded(tmp_path, groups, recommended):
    outcome = made_outcome(groups=groups, skill=lambda each: 4 if each.fusion == "cca" else 2)
    twin = next(
        r for r in outcome.selection.results if r.candidate.fusion == "cca" and r is not outcome.winner
    )
    for result in outcome.selection.results:
        result.fit_seconds, result.predict_seconds = (
            10 if result is outcome.winner else 1 if result is twin else 0.1,
            0,
        )
    summary = write_results(outcome, tmp_path)
    if not recommended:
        assert summary["candidates"]["tied_with_best"] > 1
        assert summary["quicker"] is None
        return
    assert summary["quicker"]["candidate"] == twin.candidate.label
    assert 0 < summary["quicker"]["loss_at_most"] <= 0.03
    assert "10 times as quick as the winner and loses at most" in said(summary, "If time matters")


@pytest.mark.parametrize(("lifts", "verdict"), [((0.5, 1), "still rising"), ((1, 2.5), "no clear rise")])
def test_the_learning_curve_says_whether_more_labels_would_pay(tmp_path, lifts, verdict):
    outcome, rng = made_outcome(groups=100, skill=lambda each: 2.5), np.random.default_rng(1)
    held, truth = outcome.selection, np.equal(outcome.rows["label"], "normal").to_numpy(int)

    def portion(groups, result):
        return Portion(groups, 4 * groups, Round(held.row, held.repeat, held.fold, [result]))

    drawn = [(lift * np.eye(2)[truth] + rng.normal(size=(len(truth), 2))).argmax(axis=1) for lift in lifts]
    smaller = [replace(outcome.winner, predicted=predicted) for predicted in drawn]
    outcome.learning = [*map(portion, (37, 75), smaller), portion(150, outcome.winner)]
    advice = said(write_results(outcome, tmp_path), "from 75 to 150 training slides")
    assert verdict in advice
    expected = [np.mean(predicted == truth) for predicted in (*drawn, outcome.winner.predicted)]
    assert table(tmp_path, "learning_curve")["balanced_accuracy"].tolist() == pytest.approx(expected)


def test_poolings_are_a_third_axis_and_the_words_follow_the_unit(tmp_path):
    outcome = made_outcome(
        groups=60, size=1, poolings=("mean", "top-k"), skill=lambda c: 3 * (c.pooling == "top-k")
    )
    summary = write_results(replace(outcome, unit="slide"), tmp_path)
    assert (summary["unit"], summary["best"]["pooling"]) == ("slide", "top-k")
    assert "on held-out slides" in summary["headline"][1]
    assert "Drop mean" in said(summary, "best pooling")
    assert table(tmp_path, "paired_fusions").groupby("pooling").size().to_dict() == {"mean": 2, "top-k": 2}
    assert list(table(tmp_path, "mistakes"))[:3] == ["slide", "scored_as", "corrected_label"]
