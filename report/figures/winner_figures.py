"""Figures of the winner's predictions. Each gives None where there is nothing to show."""

from typing import Any

import numpy as np

from ..heat import confusion_map
from .canvas import ACCENT, FAINT, Canvas
from .lettering import Lettering
from .plot import Axis, Plot, shaded_table

Details = dict[str, Any]
PALETTE = (
    *("#2a6fb0", "#e08a2e", "#2f9467", "#c8453f", "#8561b5"),
    *("#8a6242", "#d873b0", "#39434e", "#a8a82a", "#45b4c9"),
)


def _class_names(details: Details, lettering: Lettering) -> list[str]:
    return lettering.each([line["label"] for line in details["per_class"]], "class")


def _colours(details: Details) -> dict[int, str]:
    """By class number. Where colours run out, the classes with the lowest AUC get them."""
    areas = np.array([line["auc"] for line in details["per_class"]], float)
    return dict(zip(sorted(np.argsort(areas, kind="stable")[: len(PALETTE)].tolist()), PALETTE, strict=False))


def _confusion(counts: list[list[int]] | None, names: list[str]) -> Canvas | None:
    if counts is None:
        return None
    side = float(np.clip(240 / len(names), 20, 80))
    width = max(side, 5.5 * len(str(np.max(counts))) + 4)
    return shaded_table(confusion_map(counts, names), (width, side), ("True class", "Predicted class"))


def confusion(details: Details, lettering: Lettering) -> Canvas | None:
    return _confusion(details["confusion"], _class_names(details, lettering))


def rival_confusion(details: Details, lettering: Lettering) -> Canvas | None:
    return details["rival"] and _confusion(details["rival"]["counts"], _class_names(details, lettering))


def _curves(details: Details, lettering: Lettering, axes: dict[str, str], area: str) -> Plot:
    """`axes` gives the title of a curve's values across, and then of those up."""
    names, colours, curves = _class_names(details, lettering), _colours(details), details["curves"]
    key = [(f"{names[curve['code']]} ({curve[area]:.2f})", colours[curve["code"]]) for curve in curves]
    (across, across_title), (up, up_title) = axes.items()
    plot = Plot(Axis.of_shares(across_title), Axis.of_shares(up_title), key)
    for curve in curves:
        plot.line(curve[across], curve[up], colours[curve["code"]])
    return plot


def roc(details: Details, lettering: Lettering) -> Canvas | None:
    if not details["curves"]:
        return None
    plot = _curves(details, lettering, {"false_alarms": "1 − specificity", "recall": "Sensitivity"}, "auc")
    plot.line([0, 1], [0, 1], FAINT, 0.8)
    return plot.canvas


def precision_recall(details: Details, lettering: Lettering) -> Canvas | None:
    axes = {"recall": "Recall (sensitivity)", "precision": "Precision (PPV)"}
    return _curves(details, lettering, axes, "average_precision").canvas if details["curves"] else None


def calibration(details: Details, lettering: Lettering) -> Canvas | None:
    bins = details["reliability"]
    key = [(f"Mean gap {100 * bins['error']:.1f} points", ACCENT), ("Perfect calibration", FAINT)]
    across = Axis.of_shares("Probability given to the predicted class")
    plot = Plot(across, Axis.of_shares("Share that was right"), key)
    plot.line([0, 1], [0, 1], FAINT, 0.8)
    plot.line(bins["claimed"], bins["right"], ACCENT)
    plot.dots(bins["claimed"], bins["right"], ACCENT)
    return plot.canvas


def embedding(details: Details, lettering: Lettering) -> Canvas | None:
    plane, colours, names = details["plane"], _colours(details), _class_names(details, lettering)
    if not plane or not plane["code"]:
        return None
    key = [(names[code], colour) for code, colour in colours.items()]
    if rest := len(names) - len(key):
        key.append((f"{rest} other classes", FAINT))
    across, up = Axis.around("First direction", plane["x"]), Axis.around("Second direction", plane["y"])
    plot = Plot(across._replace(ticks={}), up._replace(ticks={}), key)
    shades = np.array([colours.get(code, FAINT) for code in plane["code"]])
    order = np.argsort(shades != FAINT, kind="stable")
    radius = float(np.clip(50 / np.sqrt(len(order)), 1.1, 2.5))
    plot.dots(np.take(plane["x"], order), np.take(plane["y"], order), shades[order].tolist(), radius)
    return plot.canvas
