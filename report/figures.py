"""Every figure of a report, saved as SVG and PNG."""

import warnings
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

from ..core.files import write_whole
from . import grid_figures, winner_figures
from .canvas import STYLE, Lettering, fonts_for

FIGURES: dict[str, Callable[[dict[str, Any], Lettering], Figure | None]] = {
    "grid": grid_figures.heat_map,
    "time": grid_figures.accuracy_and_time,
    "views": grid_figures.view_losses,
    "training": grid_figures.training_curves,
    "confusion": winner_figures.confusion,
    "confusion-rival": winner_figures.rival_confusion,
    "roc": winner_figures.roc,
    "precision-recall": winner_figures.precision_recall,
    "calibration": winner_figures.calibration,
    "embedding": winner_figures.embedding,
}
PNG_DPI = 300


def write_figures(details: dict[str, Any], folder: Path) -> dict[str, bytes]:
    """Save the figures that apply, remove those of an earlier run that do not, and give the SVGs by name."""
    names = [line["label"] for line in details["per_class"]] + [
        line["views"] for line in details["leaderboard"]
    ]
    families, missing = fonts_for(names)
    drawings = {}
    with style.context(["default", STYLE | {"font.family": families}]):
        for name, draw in FIGURES.items():
            svg, png = folder / f"{name}.svg", folder / f"{name}.png"
            if (figure := draw(details, Lettering())) is None:
                svg.unlink(missing_ok=True)
                png.unlink(missing_ok=True)
                continue
            with warnings.catch_warnings():
                # An SVG keeps its text, so the reader's fonts count and not ours.
                warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
                drawings[name] = _saved(
                    figure, svg, metadata={"Date": None, "Creator": None, "Type": None, "Format": None}
                )
            if missing:
                figure = draw(details, Lettering(missing)) or figure
            _saved(figure, png, dpi=PNG_DPI, pil_kwargs={"compress_level": 2})
    return drawings


def _saved(figure: Figure, path: Path, **options: Any) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format=path.suffix[1:], **options)
    write_whole(path, buffer.getvalue())
    return buffer.getvalue()
