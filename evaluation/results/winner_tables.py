"""The tables about rows, groups and classes: the data's own, and the winner's predictions."""

import numpy as np
import pandas as pd

from ...core.arrays import Matrix
from ..outcome import Copy, Outcome
from ..stats import metrics
from ..stats.calibration import dealt_parts
from ..stats.decisions import DecisionRule, Decisions, cross_fitted
from ..stats.intervals import rates_by_class
from ..stats.scored import Scored

NEVER_HELD_OUT = -1


def folds(selection: Scored, final: Scored) -> pd.DataFrame:
    """Where each row was in each repeat. Test rows count as one more fold."""
    outcome, held = selection.outcome, selection.held
    rows = outcome.rows[["path", "label", "group", "id"]].reset_index(drop=True)
    tested = outcome.test.row if outcome.test else []
    # Training rows that share a group with a test row took no part.
    trained = np.flatnonzero(~rows["group"].isin(rows["group"].iloc[tested]))
    parts = []
    for repeat in np.unique(held.repeat):
        fold = np.full(len(rows), NEVER_HELD_OUT)
        here = held.row[held.repeat == repeat]
        fold[here] = held.fold[held.repeat == repeat]
        role = np.where(fold == NEVER_HELD_OUT, "train", "held-out")
        parts.append(rows.assign(repeat=repeat, fold=fold, role=role).iloc[np.union1d(trained, here)])
    if outcome.test:
        parts.append(final.rows.assign(repeat=held.repeat.min(), fold=held.fold.max() + 1, role="test"))
    return pd.concat(parts)[["path", "label", "group", "repeat", "fold", "role", "id"]]


def class_sizes(rows: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    """The `images` and `groups` of each class."""
    sizes = rows.groupby("label")["group"].agg(images="size", groups="nunique")
    return sizes.reindex(classes, fill_value=0).rename_axis("label").reset_index()


def scored_sizes(scored: Scored) -> pd.DataFrame:
    """As `class_sizes`, of the rows that a round predicts."""
    return class_sizes(scored.outcome.rows.iloc[np.unique(scored.held.row)], scored.outcome.classes)


def winners_rule(selection: Scored) -> DecisionRule:
    """The calibration and the threshold that the saved model gets."""
    return DecisionRule.fit(selection.scores[selection.winner], selection.truth, selection.question)


def decisions(selection: Scored, final: Scored) -> Decisions:
    """The winner's on the headline's rows, from calibrations and thresholds that never saw those rows."""
    if final is not selection:
        return winners_rule(selection).decide(final.scores[final.winner])
    # A threshold must not have seen the site that it is said to travel to.
    by_site = selection.outcome.settings.get("hold_out_sites")
    parts = selection.held.fold if by_site else dealt_parts(selection.truth, selection.groups)
    return cross_fitted(selection.scores[selection.winner], selection.truth, parts, selection.question)


def winner_predictions(final: Scored, decided: Decisions) -> pd.DataFrame:
    predicted = final.predicted[final.winner]
    table = final.rows.assign(
        predicted=np.array(final.outcome.classes, object)[predicted],
        confidence=decided.chances[np.arange(len(predicted)), predicted].round(4),
    )[["path", "label", "predicted", "confidence", "group", "repeat", "fold", "id", "row"]]
    return table.assign(called_positive=decided.called) if final.question.positive else table


def per_class(final: Scored) -> pd.DataFrame:
    given, n_classes = (final.truth, final.predicted[final.winner]), len(final.outcome.classes)
    rates = pd.DataFrame(rates_by_class(*given, final.groups, n_classes, final.overlap))
    ends = [name for name in rates if "_ci_" in str(name)]
    table = scored_sizes(final).join(rates.drop(columns=ends))
    table["f1"] = metrics.per_class(*given, n_classes)["f1"]
    table["auc"] = metrics.class_auc(final.truth, metrics.margins(final.scores[final.winner]))
    return table.join(rates[ends]).iloc[final.class_order]


def confusion_counts(scored: Scored, place: int) -> Matrix:
    """A candidate's confusion matrix, with the classes in the order in which they are shown."""
    counts = metrics.confusion(scored.truth, scored.predicted[place], len(scored.outcome.classes))
    return counts[np.ix_(scored.class_order, scored.class_order)]


def confusion(final: Scored) -> pd.DataFrame:
    classes = np.array(final.outcome.classes, object)[final.class_order]
    pairs = {"label": np.repeat(classes, len(classes)), "predicted": np.tile(classes, len(classes))}
    return pd.DataFrame(pairs).assign(count=confusion_counts(final, final.winner).ravel())


def per_group(final: Scored, chances: Matrix) -> pd.DataFrame:
    """For each group with one label: its share of right predictions, and the class of most probability."""
    right = final.predicted[final.winner] == final.truth
    table = (
        final.rows.assign(right=right)
        .groupby(final.groups)
        .agg(
            group=("group", "first"),
            label=("label", "first"),
            labels=("label", "nunique"),
            images=("row", "nunique"),
            accuracy=("right", "mean"),
        )
    )
    likeliest = pd.DataFrame(chances).groupby(final.groups).sum().to_numpy().argmax(axis=1)
    table["predicted"] = np.array(final.outcome.classes, object)[likeliest]
    return table[table.pop("labels") == 1]


def copies(outcome: Outcome) -> pd.DataFrame:
    """Pairs of copies, those with different labels first."""
    columns = [f"{name}_{side}" for name in Copy._fields for side in "ab"]
    pairs = pd.DataFrame([np.ravel(pair, "F") for pair in outcome.copies or []], columns=columns)
    labelled = pairs["label_a"].ne("") & pairs["label_b"].ne("")
    pairs.insert(4, "labels_differ", labelled & pairs["label_a"].ne(pairs["label_b"]))
    return pairs.sort_values("labels_differ", ascending=False, kind="stable")
