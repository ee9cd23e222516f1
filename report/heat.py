"""The two shaded tables, as the page, the figures and the tables for a paper all show them."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..evaluation.outcome import NO_FUSION, OK
from ..evaluation.text.wording import score
from .figures.canvas import INK, WHITE

RAMP = np.array([(245, 249, 249), (169, 211, 211), (47, 141, 150), (11, 70, 80)])
STEPS = 32


class HeatCell(NamedTuple):
    text: str
    shade: float = 0
    """From 0, the palest, to 1."""
    bold: bool = False
    framed: bool = False
    line: dict[str, Any] | None = None
    """The leaderboard's row, for a candidate that finished."""

    @property
    def paper(self) -> str:
        return _colour(round(self.shade * STEPS))

    @property
    def ink(self) -> str:
        return WHITE if round(self.shade * STEPS) > 0.58 * STEPS else INK


class HeatMap(NamedTuple):
    rows: list[str]
    columns: list[str]
    cells: list[list[HeatCell]]


def grid_map(board: Sequence[dict[str, Any]]) -> HeatMap:
    """Fusions and then single views by classifiers, each in the order of its best candidate."""
    lines = {
        (line["candidate"].removesuffix("/" + line["classifier"]), line["classifier"]): line for line in board
    }
    single = {row for (row, _), line in lines.items() if line["fusion"] == NO_FUSION}
    rows = sorted(dict.fromkeys(row for row, _ in lines), key=lambda row: row in single)
    columns = list(dict.fromkeys(column for _, column in lines))
    scores = [line["balanced_accuracy"] for line in board if line["status"] == OK]
    # A floor keeps small differences from looking large, and a ceiling one bad method from hiding them.
    best, span = max(scores), min(max(max(scores) - min(scores), 0.1), 0.25)

    def cell(line: dict[str, Any] | None) -> HeatCell:
        if line is None or line["status"] != OK:
            return HeatCell("failed" if line else "")
        shade = max(1 - (best - line["balanced_accuracy"]) / span, 0)
        return HeatCell(
            score(line["balanced_accuracy"]), shade, line["tied_with_best"], line is board[0], line
        )

    return HeatMap(rows, columns, [[cell(lines.get((row, column))) for column in columns] for row in rows])


def confusion_map(counts: Sequence[Sequence[int]], names: list[str]) -> HeatMap:
    """Each count is shaded by its share of the true class."""
    cells = [
        [HeatCell(str(count), count / sum(row)) if count else HeatCell("") for count in row] for row in counts
    ]
    return HeatMap(names, names, cells)


@cache
def _colour(step: int) -> str:
    parts = (np.interp(step, np.linspace(0, STEPS, len(RAMP)), channel) for channel in RAMP.T)
    return "#" + "".join(f"{round(float(part)):02x}" for part in parts)
