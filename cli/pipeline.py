"""The pipeline commands: each calls its flow, and says what came of it."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from .. import flows
from .terminal import Reply, table

if TYPE_CHECKING:
    from ..flows.comparison import Comparison
    from ..flows.extraction import Extraction

LEADERS = 12
FAILURES = 20


def extract(**options: Any) -> Reply:
    result = flows.extract(**options)
    return Reply(asdict(result), _extraction(result))


def compare(**options: Any) -> Reply:
    result = flows.compare(**options)
    return Reply(result.summary | {"out": result.out}, _comparison(result))


def run(**options: Any) -> Reply:
    return _both(*flows.run(**options))


def demo(**options: Any) -> Reply:
    reply = _both(*flows.demo(**options))
    reply.lines.insert(
        0,
        "The demo's cells are synthetic, drawn into fusebank-demo. "
        "Its scores say nothing about real images.\n",
    )
    return reply


def schedule(**options: Any) -> Reply:
    flows.schedule(**options)
    return Reply({"stopped": True}, ["The schedule has stopped."])


def predict(**options: Any) -> Reply:
    result = flows.predict(**options)
    data = {key: value for key, value in vars(result).items() if key != "table"} | {
        "images": len(result.table)
    }
    lines = [*table(("prediction", "images"), result.counts.items()), *result.notes]
    return Reply(data, [*lines, f"The predictions of {result.candidate} are in {result.out}."])


def segment(**options: Any) -> Reply:
    result = flows.segment(**options)
    lines = [
        f"Segmented the {result.segmented:,} of {result.images:,} images classed as abnormal, "
        f"into {result.out}."
    ]
    if result.scores:
        scores = ", ".join(f"{name} {value:.3f}" for name, value in result.scores.items())
        lines.append(f"Means over the {result.scored:,} with a mask: {scores}.")
    return Reply(asdict(result), lines + result.notes)


def pretrain(**options: Any) -> Reply:
    result = flows.pretrain(**options)
    loss = f"the loss went from {result.losses[0]:.2f} to {result.losses[-1]:.2f}"
    lines = [f"Trained on {result.images:,} images; {loss}. Pass {result.out} as a --backbone."]
    return Reply(asdict(result), lines + result.notes)


def _both(extraction: "Extraction", comparison: "Comparison | None") -> Reply:
    if not comparison:
        return Reply(asdict(extraction), _extraction(extraction))
    counts = {name: getattr(extraction, name) for name in ("images", "computed", "cached", "failed")}
    data = comparison.summary | counts | {"extraction": asdict(extraction), "out": comparison.out}
    return Reply(data, [*_extraction(extraction), "", *_comparison(comparison)])


def _extraction(result: "Extraction") -> list[str]:
    size = f"{result.name}: {result.images:,} images" + f", {result.rows:,} regions" * (
        result.rows > result.images
    )
    if result.version:
        counts = f"{result.computed:,} computed, {result.cached:,} cached, {result.failed:,} failed"
        lines = [f"{size} ({counts}) in {result.seconds:.1f} s. Views: {', '.join(result.views)}."]
    else:
        lines = [f"{size}. Nothing was computed or stored."]
    columns = ("class", "rows", f"{result.group_kind}s")[: 3 if result.group_kind else 2]
    classes = [
        (label or "(unlabelled)", *count.values())[: len(columns)] for label, count in result.classes.items()
    ]
    lines += [f"  {line}" for line in table(columns, classes)]
    for title, counted in (("Split", result.splits), ("Passed over", result.passed_over)):
        lines += [f"{title}: {'; '.join(f'{kind} ({count:,})' for kind, count in counted.items())}."] * bool(
            counted
        )
    failures = [f"Unreadable: {path}: {reason}" for path, reason in result.failures.items()]
    if len(failures) > FAILURES:
        failures[FAILURES:] = [f"{len(failures) - FAILURES:,} more are unreadable. --json names them all."]
    return lines + failures + result.notes


def _comparison(result: "Comparison") -> list[str]:
    board = result.leaderboard
    finished, failed = board[board["status"] == "ok"], board[board["status"] != "ok"]
    rows = [
        (
            place,
            row["views"] if row["fusion"] == "none" else "all",
            row["fusion"],
            row["classifier"],
            f"{row['balanced_accuracy']:.1%}",
            f"{row['ci_low'] * 100:.1f} to {row['ci_high'] * 100:.1f}",
            f"{row['macro_f1']:.3f}",
            f"{row['auc']:.3f}",
            f"{row['fit_seconds']:.2f}",
        )
        for place, row in enumerate(finished.head(LEADERS).to_dict("records"), 1)
    ]
    header = (
        "#",
        "views",
        "fusion",
        "classifier",
        "balanced acc.",
        "95 % interval",
        "macro F1",
        "AUC",
        "fit s",
    )
    lines = table(header, rows)
    lines += [f"and {len(finished) - LEADERS:,} more in leaderboard.csv"] * (len(finished) > LEADERS)
    lines += [
        f"{count:,} candidates failed: {reason}" for reason, count in failed["status"].value_counts().items()
    ]
    warnings = [f"Warning: {text}" for text in result.summary["warnings"]]
    return [*lines, "", *result.summary["headline"], *warnings, "", f"Report: {result.out / 'report.html'}"]
