"""Figures that compare candidates. Each gives None where there is nothing to show."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from ..evaluation.outcome import NO_FUSION, OK
from .canvas import (
    ACCENT,
    FAINT,
    INK,
    MUTED,
    WARM,
    Lettering,
    keyed_sheet,
    name_axes,
    shaded_table,
    sheet,
    text_width,
    write_cell,
)

Details = dict[str, Any]
SCORE = "balanced_accuracy"
SCORE_AXIS = "Balanced accuracy (%)"


def heat_map(details: Details, lettering: Lettering) -> Figure | None:
    board = details["leaderboard"]
    if len(board) == 1:
        return None
    cells = {
        (line["candidate"].removesuffix("/" + line["classifier"]), line["classifier"]): line for line in board
    }
    single = {row for (row, _), line in cells.items() if line["fusion"] == NO_FUSION}
    rows = sorted(dict.fromkeys(row for row, _ in cells), key=lambda row: row in single)
    columns = list(dict.fromkeys(column for _, column in cells))
    places = [(rows.index(row), columns.index(column)) for row, column in cells]
    scores = np.full((len(rows), len(columns)), np.nan)
    scores[tuple(np.transpose(places))] = np.array([line[SCORE] for line in cells.values()], float)
    # A floor keeps small differences from looking large, and a ceiling one bad method from hiding them.
    span = np.clip(np.nanmax(scores) - np.nanmin(scores), 0.1, 0.25)
    shades = np.clip(1 - (np.nanmax(scores) - scores) / span, 0, 1)
    names = lettering.each(rows, "view"), lettering.each(columns, "classifier")
    figure, axes = shaded_table(shades, *names, (1.05, 0.3))
    for (row, column), line in zip(places, cells.values(), strict=True):
        text = f"{100 * line[SCORE]:.1f}" if line["status"] == OK else "failed"
        write_cell(
            axes,
            row,
            column,
            text,
            shades[row, column],
            weight="bold" if line["tied_with_best"] else "normal",
        )
    row, column = places[0]
    axes.add_patch(
        Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, ec=WARM, lw=2, clip_on=False, zorder=3)
    )
    if 0 < len(single) < len(rows):
        axes.axhline(len(rows) - len(single) - 0.5, color=INK, lw=0.8)
    return figure


def accuracy_and_time(details: Details, lettering: Lettering) -> Figure | None:
    board = [line for line in details["leaderboard"] if line["status"] == OK]
    if len(board) == 1:
        return None
    powers = np.log10([max(line["fit_seconds"] + line["predict_seconds"], 1e-3) for line in board])
    scores = 100 * np.array([line[SCORE] for line in board])
    colours = [WARM if line["fusion"] == NO_FUSION else ACCENT for line in board]
    key = [entry for entry in [("Fusion", ACCENT), ("One view", WARM)] if entry[1] in colours]
    figure, axes = keyed_sheet(key)
    order = np.lexsort((-scores, powers))
    frontier = order[scores[order] > np.maximum.accumulate(np.r_[-1, scores[order]])[:-1]]
    axes.step(powers[frontier], scores[frontier], where="post", color=FAINT, lw=1, zorder=1)
    axes.scatter(powers, scores, c=colours, s=24, alpha=0.8, lw=0)
    # A logarithmic axis of matplotlib's own would load its mathematics parser for the labels.
    steps = np.log10([1, 2, 5] if np.ptp(powers) < 2 else [1])
    ticks = np.add.outer(np.arange(np.floor(powers.min()), powers.max() + 1), steps).ravel()
    axes.set_xticks(ticks, [f"{10**power:g}" for power in ticks])
    axes.set_xlim(powers.min() - 0.25, powers.max() + 0.25)
    axes.margins(y=0.12)
    axes.annotate(
        lettering.one(board[0]["candidate"]),
        (powers[0], scores[0]),
        (0, 7),
        textcoords="offset points",
        ha="right" if 2 * powers[0] > powers.min() + powers.max() else "left",
        weight="bold",
    )
    axes.scatter(powers[:1], scores[:1], s=60, fc="none", ec=INK, lw=1)
    name_axes(axes, "Seconds to fit and predict one fold", SCORE_AXIS)
    return figure


def view_losses(details: Details, lettering: Lettering) -> Figure | None:
    lines = [line for line in details["views"] if line["difference"] is not None]
    if not lines:
        return None
    names = lettering.each([line["view"] for line in lines], "view")
    left = text_width(names) + 0.2
    figure, axes = sheet(max(4.8 - left, 3), max(0.42 * len(lines), 1.2), left=left)
    lost, low, high = (
        100 * np.array([line[key] for line in lines]) for key in ("difference", "ci_low", "ci_high")
    )
    places = np.arange(len(lines))
    axes.axvline(0, color=MUTED, lw=0.8)
    axes.hlines(places, low, high, color=ACCENT, alpha=0.35, lw=5)
    axes.scatter(lost, places, color=ACCENT, s=34, zorder=3)
    axes.set_yticks(places, names, color=INK)
    axes.set_ylim(len(lines) - 0.5, -0.5)
    name_axes(axes, "Points lost without the view", "")
    return figure


def training_curves(details: Details, lettering: Lettering) -> Figure | None:
    shown = list(details["training"].items())
    if not shown:
        return None
    columns, rows = min(len(shown), 3), (len(shown) + 2) // 3
    figure = Figure(figsize=(3.4 * columns, 2.6 * rows))
    for place, (label, losses) in enumerate(shown):
        row, column = divmod(place, columns)
        axes = figure.add_axes(
            ((column + 0.19) / columns, 1 - (row + 0.8) / rows, 0.76 / columns, 0.68 / rows)
        )
        for line, (name, colour) in enumerate([("training", ACCENT), ("validation", WARM)]):
            if loss := losses.get(name):
                axes.plot(np.arange(1, len(loss) + 1), np.array(loss, float), color=colour)
                axes.text(0.97, 0.92 - 0.1 * line, name, color=colour, ha="right", transform=axes.transAxes)
        axes.set_title(lettering.one(label), loc="left")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        name_axes(axes, "Epoch", "Loss")
    return figure
