"""What the terminal shows of a comparison."""

from typing import TYPE_CHECKING

from ..core.errors import counted
from ..evaluation.text.wording import score
from .terminal import table

if TYPE_CHECKING:
    from ..flows.comparison import Comparison


LEADERS = 12
HEADER = ("#", "candidate", "balanced acc.", "95 % interval", "verdict", "macro F1", "AUC", "fit s")


def comparison_lines(result: "Comparison") -> list[str]:
    board = result.leaderboard
    finished, failed = board[board["status"] == "ok"], board[board["status"] != "ok"]
    rows = [
        (
            place,
            row["candidate"],
            f"{score(row['balanced_accuracy'])}%",
            f"{score(row['ci_low'])} to {score(row['ci_high'])}",
            "best" if place == 1 else "tied" if row["tied_with_best"] else "behind",
            f"{row['macro_f1']:.3f}",
            f"{row['auc']:.3f}",
            f"{row['fit_seconds']:.2f}",
        )
        for place, row in enumerate(finished.head(LEADERS).to_dict("records"), 1)
    ]
    lines = table(HEADER, rows)
    if len(finished) > LEADERS:
        lines.append(f"and {len(finished) - LEADERS:,} more in leaderboard.csv")
    for reason, count in failed["status"].value_counts().items():
        lines.append(f"{counted(count, 'candidate')} failed: {reason}")
    warnings = [f"Warning: {text}" for text in result.summary["warnings"]]
    said = [*result.summary["headline"], *warnings, *result.summary["hints"]]
    return [*lines, "", *said, "", f"Report: {result.out / 'report.html'}"]
