"""Figures that compare candidates. Each gives None where there is nothing to show."""

from typing import Any

import numpy as np

from ...evaluation.outcome import OK
from ..heat import grid_map
from .canvas import ACCENT, FAINT, INK, MUTED, PALE, WARM, Canvas, Text
from .lettering import Lettering, text_width
from .plot import Axis, Plot, shaded_table, stack_canvases

Details = dict[str, Any]
SCORE = "balanced_accuracy"
SCORE_AXIS = "Balanced accuracy (%)"


def heat_map(details: Details, lettering: Lettering) -> Canvas | None:
    if len(details["leaderboard"]) == 1:
        return None
    heat = grid_map(details["leaderboard"])
    heat = heat._replace(
        rows=lettering.each(heat.rows, "view"), columns=lettering.each(heat.columns, "classifier")
    )
    return shaded_table(heat, (float(np.clip(text_width(heat.columns), 44, 72)), 21.5))


def accuracy_and_time(details: Details, lettering: Lettering) -> Canvas | None:
    board = [line for line in details["leaderboard"] if line["status"] == OK]
    if len(board) == 1:
        return None
    powers = np.log10([max(line["fit_seconds"] + line["predict_seconds"], 1e-3) for line in board])
    scores = 100 * np.array([line[SCORE] for line in board])
    colours = [ACCENT if line["tied_with_best"] else FAINT for line in board]
    key = [("May be the best", ACCENT), ("Clearly behind", FAINT)]
    low, high = float(powers.min() - 0.25), float(powers.max() + 0.25)
    steps = np.log10([1, 2, 5] if high - low < 2.5 else [1])
    ticks = np.add.outer(np.arange(np.floor(low), high), steps).ravel().tolist()
    seconds = {power: f"{10**power:g}" for power in ticks if low <= power <= high}
    up = Axis.around(SCORE_AXIS, [*scores, scores.max() + 0.08 * np.ptp(scores)])
    plot = Plot(Axis("Seconds to fit and predict one fold", low, high, seconds), up, key)
    plot.dots(powers[:1], scores[:1], WARM, 4.4)
    plot.dots(powers[::-1], scores[::-1], colours[::-1])
    x, y = plot.at(powers[0], scores[0])[0]
    anchor = "end" if 2 * powers[0] > low + high else "start"
    plot.canvas.shapes.append(Text(x, y - 11, lettering.one(board[0]["candidate"]), anchor, bold=True))
    return plot.canvas


def view_losses(details: Details, lettering: Lettering) -> Canvas | None:
    lines = [line for line in details["views"] if line["difference"] is not None]
    if not lines:
        return None
    names = lettering.each([line["view"] for line in lines], "view")
    lost, low, high = _in_points(lines, "difference")
    across = Axis.around("Points lost without the view", [0, *low, *high])
    views = Axis("", len(lines) - 0.5, -0.5, dict(enumerate(names)))
    plot = Plot(across, views, height=max(30 * len(lines), 80))
    plot.line([0, 0], [views.start, views.end], MUTED, 0.8)
    for place in range(len(lines)):
        plot.line([low[place], high[place]], [place, place], PALE, 5)
    plot.dots(lost, range(len(lines)), ACCENT, 3.2)
    return plot.canvas


def learning_curve(details: Details, lettering: Lettering) -> Canvas | None:
    if not (lines := details["learning_curve"]):
        return None
    groups, (scores, low, high) = [line["groups"] for line in lines], _in_points(lines, SCORE)
    across = Axis.around(f"Training {details['group_noun']}s in a fold", [0, *groups], least_step=1)
    plot = Plot(across._replace(start=0), Axis.around(SCORE_AXIS, [*low, *high]))
    for count, *ends in zip(groups, low, high, strict=True):
        plot.line([count, count], ends, PALE, 5)
    plot.line(groups, scores, ACCENT)
    plot.dots(groups, scores, ACCENT, 3.2)
    return plot.canvas


def training_curves(details: Details, lettering: Lettering) -> Canvas | None:
    canvases, colours = [], {"training": ACCENT, "validation": WARM}
    for label, curves in details["training"].items():
        losses = {name: np.array(curves[name], float) for name in colours if curves.get(name)}
        if not np.isfinite(every := np.concatenate([[], *losses.values()])).any():
            continue
        epochs = Axis.around("Epoch", [1, max(map(len, losses.values()))], least_step=1)
        plot = Plot(epochs, Axis.around("Loss", every), [(name, colours[name]) for name in losses], 130)
        for name, loss in losses.items():
            plot.line(np.arange(1, len(loss) + 1), loss, colours[name])
        plot.canvas.shapes.append(Text(plot.frame[1], 16, lettering.one(label), "end", INK, bold=True))
        canvases.append(plot.canvas)
    return stack_canvases(canvases) if canvases else None


def _in_points(lines: list[dict[str, Any]], name: str) -> np.ndarray:
    """(3, lines): a value and the ends of its interval."""
    return 100 * np.array([[line[key] for line in lines] for key in (name, "ci_low", "ci_high")])
