"""Every figure of a report, as SVG and PNG."""

from collections.abc import Callable
from typing import Any

from . import grid_figures, winner_figures
from .canvas import Canvas
from .lettering import Lettering, fonts_for
from .png import png

FIGURES: dict[str, Callable[[dict[str, Any], Lettering], Canvas | None]] = {
    "grid": grid_figures.heat_map,
    "time": grid_figures.accuracy_and_time,
    "views": grid_figures.view_losses,
    "learning-curve": grid_figures.learning_curve,
    "training": grid_figures.training_curves,
    "confusion": winner_figures.confusion,
    "confusion-rival": winner_figures.rival_confusion,
    "roc": winner_figures.roc,
    "precision-recall": winner_figures.precision_recall,
    "calibration": winner_figures.calibration,
    "embedding": winner_figures.embedding,
}


def figure_files(details: dict[str, Any]) -> dict[str, bytes]:
    """The figures that apply, by their paths in the results folder."""
    names = [line["label"] for line in details["per_class"]]
    fonts, missing = fonts_for(
        [*names, *(line["candidate"] + line["views"] for line in details["leaderboard"])]
    )
    files = {}
    for name, draw in FIGURES.items():
        if canvas := draw(details, Lettering()):
            # An SVG is drawn with the reader's fonts, but a PNG with those on this machine.
            drawable = (draw(details, Lettering(missing)) if missing else None) or canvas
            files |= {f"figures/{name}.svg": canvas.svg(), f"figures/{name}.png": png(drawable, fonts)}
    return files
