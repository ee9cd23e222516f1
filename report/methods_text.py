"""A methods paragraph, made from what a comparison really did."""

from typing import Any

from ..core.errors import counted
from ..core.registry import parse_method, split_chain
from ..evaluation.outcome import NO_FUSION, OK
from ..evaluation.stats.intervals import FOLD_OVERLAP
from ..evaluation.text.kept_together import kept_together
from ..evaluation.text.wording import join_words, percent

EARLY_STOPPING = ("the number of epochs", "")
TUNED = {
    "lasso": ("the penalty", "penalty"),
    "ga": ("the columns kept", ""),
    "stack": ("the heads' penalties", "ridge"),
    "svm": ("the cost C and the class boundaries", "C"),
    "svm-cubic": ("the cost C and the class boundaries", "C"),
    "knn": ("the number of neighbours", "n_neighbors"),
    "lda": ("the penalty", "ridge"),
    "logistic": ("the penalty", "C"),
    "ensemble": ("the weights of the members", ""),
    **dict.fromkeys(("nfe-autoint", "sae", "canfis", "bitcn"), EARLY_STOPPING),
}
"""By method: what it tunes within a fold's training rows, and the option that fixes that instead."""


def methods_paragraph(summary: dict[str, Any], details: dict[str, Any]) -> str:
    board = [line for line in details["leaderboard"] if line["status"] == OK]
    fusions = sorted({line["fusion"] for line in board} - {NO_FUSION})
    classifiers = sorted({line["classifier"] for line in board})
    views = [f"{name} ({_view_facts(view)})" for name, view in summary["views"].items()]
    inputs = [f"the views fused by {join_words(fusions)}"] if fusions else []
    if any(line["fusion"] == NO_FUSION for line in board):
        inputs.append("each view alone" if len(views) > 1 else "the view alone")
    sentences = [
        _data(summary),
        f"Each image was described by {join_words(views)}.",
        _rich_pooling(summary["views"]),
        f"With fusebank {summary['versions']['fusebank']}, we evaluated {counted(len(board), 'candidate')}: "
        f"{', and '.join(inputs)}, classified by {join_words(classifiers)}.",
        _pooling(summary, board),
        f"The seed was {summary['settings'].get('seed', 0)}.",
        kept_together(summary),
        _fitting(board),
        _tuning([step for fusion in fusions for step in split_chain(fusion)] + classifiers),
        _result(summary),
        _interval(summary),
        _ties(summary),
        _clinical_scores(summary),
    ]
    if any(line["approximations"] for line in board):
        sentences.append("Some methods used the approximations listed below.")
    return " ".join(filter(None, sentences))


def _view_facts(view: dict[str, Any]) -> str:
    if view["identity"].get("kind") == "clinical":
        return join_words(view["identity"]["columns"])
    facts = [view["layers"], counted(view["columns"], "feature")]
    if copies := view.get("augmented_copies"):
        facts.append(f"{counted(copies, 'augmentation')} of each training image")
    if view.get("random_weights"):
        facts.append("random weights")
    return ", ".join(facts)


def _rich_pooling(views: dict[str, dict[str, Any]]) -> str:
    """A view cut down to its last layer, or to what an older dataset has, holds only the means."""
    rich = [
        name
        for name, view in views.items()
        if view["identity"].get("pool") == "rich" and view["columns"] == sum(view["identity"]["blocks"])
    ]
    if not rich:
        return ""
    return (
        f"The stages of {join_words(rich)} were pooled by their mean, a centre-weighted mean and standard "
        "deviation, and the square root of their channels' covariance."
    )


def _fitting(board: list[dict[str, Any]]) -> str:
    # Only a method named as module:Class comes from elsewhere.
    foreign = any(":" in line[kind].partition("(")[0] for line in board for kind in ("fusion", "classifier"))
    text = "Scaling, fusion and classifier were fitted on training rows only, with classes weighted equally"
    text += " by fusebank's own methods." if foreign else "."
    if any(line["fusion"] in (NO_FUSION, "concat") for line in board):
        text += (
            " In concat and in a view used alone, a block of features was weighted down if its kernel-target "
            "alignment on those rows was near chance while another's was far above."
        )
    return text


def _data(summary: dict[str, Any]) -> str:
    data, rules = summary["dataset"], summary["settings"].get("merge_labels")
    merged = f", after merging labels ({'; '.join(rules)})" if rules else ""
    lost = len(summary["failed_files"])
    unreadable = f", and left out {counted(lost, 'unreadable file')}" if lost else ""
    return (
        f"We used {counted(data['images'], summary['unit'])} in {len(summary['classes'])} classes from "
        f"the dataset {data['name']}{merged}{unreadable}."
    )


def _pooling(summary: dict[str, Any], board: list[dict[str, Any]]) -> str:
    poolings = sorted({line["pooling"] for line in board} - {""})
    return f"The images of a {summary['unit']} were pooled by {join_words(poolings)}." if poolings else ""


def _tuning(methods: list[str]) -> str:
    tuners: dict[str, list[str]] = {}
    for text in dict.fromkeys(methods):
        name = text.partition("(")[0].strip()
        if name in TUNED and TUNED[name][1] not in parse_method(text).options:
            tuners.setdefault(TUNED[name][0], []).append(text)
    if not tuners:
        return "We tuned no hyperparameter."
    tuned = join_words(f"{what} ({', '.join(names)})" for what, names in tuners.items())
    return f"Within those rows, holding out whole groups, we tuned {tuned}. Other hyperparameters were fixed."


def _result(summary: dict[str, Any]) -> str:
    best, unit = summary["best"], summary["unit"]
    score = (
        f"{percent(best['corrected_balanced_accuracy'])} (95 % confidence interval "
        f"{percent(best['corrected_ci_low'])} to {percent(best['corrected_ci_high'])})"
    )
    if summary["candidates"]["finished"] == 1:
        return (
            f"Its balanced accuracy on the {'test' if summary['test'] else 'held-out'} {unit}s was {score}."
        )
    chosen = (
        f"{best['candidate']} had the highest balanced accuracy over the pooled held-out predictions, "
        f"{percent(best['balanced_accuracy'])}."
    )
    if summary["test"]:
        return f"The candidate {chosen} It alone was scored on the test {unit}s, where it reached {score}."
    return (
        f"The candidate {chosen} Corrected for this selection by bootstrap bias correction "
        f"(Tsamardinos, Greasidou and Borboudakis, 2018), the estimate is {score}."
    )


def _interval(summary: dict[str, Any]) -> str:
    folded = (summary["test"] or summary["selection"])["folds"] > 1
    overlap = (
        f" As folds share training rows, the bootstrap's variance was multiplied by {FOLD_OVERLAP:g}."
        if folded
        else ""
    )
    if folded and summary["candidates"]["finished"] > 1:
        overlap += " The bias correction was multiplied by the square root of that."
    return (
        f"The interval comes from {summary['bootstrap_draws']:,} bootstrap draws of groups within classes, "
        f"with a correction for small samples.{overlap}"
    )


def _ties(summary: dict[str, Any]) -> str:
    if summary["candidates"]["finished"] == 1:
        return ""
    return (
        "Candidates, and the mean scores of methods, were compared with the best at the one-sided 5 % level, "
        "using the distribution of the largest t statistic over the same draws."
    )


def _clinical_scores(summary: dict[str, Any]) -> str:
    sentences, unit = [], summary["unit"]
    if (point := summary["operating_point"]) and point["target_sensitivity"]:
        source = (
            f"the training {unit}s" if summary["test"] else "other groups than those that it was applied to"
        )
        sentences.append(
            f"The threshold for a sensitivity of {100 * point['target_sensitivity']:g} % was chosen on the "
            f"held-out predictions of {source}."
        )
    if summary["grades"]:
        sentences.append("Kappa over the ordered grades has quadratic weights.")
    return " ".join(sentences)
