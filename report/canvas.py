"""What all figures share: the style, sheets laid out in inches, and lettering that any label survives.

Margins are worked out from the lengths of labels, because matplotlib's layout passes draw everything twice.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

INK, MUTED, RULE, ACCENT, WARM = "#1d2733", "#5f6b78", "#dfe4e8", "#136f7a", "#c8742b"
FAINT = "#bcc4cc"
PALETTE = (
    *("#2a6fb0", "#e08a2e", "#2f9467", "#c8453f", "#8561b5"),
    *("#8a6242", "#d873b0", "#39434e", "#a8a82a", "#45b4c9"),
)
SHADES = LinearSegmentedColormap.from_list("shades", ["#f5f9f9", "#a9d3d3", "#2f8d96", "#0b4650"])
LETTER = 0.072
"""Inches that a letter takes, on the wide side."""
LINE = 0.19
LONGEST = 28
STYLE: dict[str, Any] = {
    "font.size": 9,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.parse_math": False,
    "text.color": INK,
    "text.hinting": "no_hinting",
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "grid.color": "#edf0f2",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.4,
    "svg.fonttype": "none",
    "svg.hashsalt": "fusebank",
}


def fonts_for(texts: Iterable[str]) -> tuple[list[str], frozenset[str]]:
    """Font families that between them draw `texts`, and the letters that no installed font has."""
    families = ["sans-serif"]
    missing = {letter for text in texts for letter in text if not letter.isascii()} - {"…"}
    upright = [
        font for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", 400)
    ]
    for font in sorted(upright, key=lambda font: (font.name != "DejaVu Sans", font.name)):
        if not missing:
            break
        # Last Resort has a box for every letter, and the TeX fonts put other signs at their codes.
        if font.name.replace(" ", "").lstrip(".").startswith(("LastResort", "cm")) or "Emoji" in font.name:
            continue
        try:
            face = FT2Font(font.fname)
        except (OSError, RuntimeError):
            continue
        if drawn := {letter for letter in missing if face.get_char_index(ord(letter))}:
            families.append(font.name)
            missing -= drawn
    return families, frozenset(missing)


@dataclass(frozen=True)
class Lettering:
    """Makes users' names fit a figure."""

    missing: frozenset[str] = frozenset()
    """Letters that cannot be drawn."""

    def one(self, name: str, longest: int = LONGEST) -> str:
        text = "".join("?" if c in self.missing else c if c.isprintable() else " " for c in name)
        half = (longest - 1) // 2
        return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"

    def each(self, names: Sequence[str], noun: str) -> list[str]:
        """Names that stay distinct: numbered, where shortening or a missing font would blur them."""
        texts = [self.one(name) if self.missing.isdisjoint(name) else "" for name in names]
        return [
            f"{noun} {number}" if not text else text if texts.count(text) == 1 else f"{number} {text}"
            for number, text in enumerate(texts, 1)
        ]


def text_width(texts: Iterable[str]) -> float:
    """Inches, where East Asian letters count double."""
    return LETTER * max(sum(2 if letter >= "\u2e80" else 1 for letter in text) for text in texts)


def sheet(
    width: float,
    height: float,
    *,
    left: float = 0.6,
    right: float = 0.2,
    bottom: float = 0.5,
    top: float = 0.15,
) -> tuple[Figure, Axes]:
    """A figure with one plot of `width` by `height` inches inside the margins."""
    across, up = left + width + right, bottom + height + top
    figure = Figure(figsize=(across, up))
    return figure, figure.add_axes((left / across, bottom / up, width / across, height / up))


def keyed_sheet(entries: Sequence[tuple[str, str]], height: float = 3.1) -> tuple[Figure, Axes]:
    """A sheet with a key of (text, colour) in two columns below the plot."""
    lines = (len(entries) + 1) // 2
    column = max(text_width(text for text, _ in entries) * 0.88 + 0.25, 2.1)
    figure, axes = sheet(2 * column, height, bottom=0.62 + LINE * lines)
    for place, (text, colour) in enumerate(entries):
        x, y = 0.6 + column * (place // lines), LINE * (lines - place % lines) - 0.08
        figure.text(x, y, "•", color=colour, size=20, va="center", transform=figure.dpi_scale_trans)
        figure.text(x + 0.15, y, text, size=8.5, va="center", transform=figure.dpi_scale_trans)
    return figure, axes


def unit_square(axes: Axes, across: str, up: str) -> None:
    ticks = np.linspace(0, 1, 6)
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), xticks=ticks, yticks=ticks)
    name_axes(axes, across, up)


def name_axes(axes: Axes, across: str, up: str) -> None:
    """Label and grid a plot. Fixed places spare matplotlib measuring every tick to find them."""
    width, height = np.divide(axes.bbox.size, axes.figure.dpi)
    axes.set(xlabel=across, ylabel=up)
    axes.xaxis.set_label_coords(0.5, -0.26 / height)
    axes.yaxis.set_label_coords(-0.38 / width, 0.5)
    axes.grid(True)


def shaded_table(
    shades: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    cell: tuple[float, float],
    *,
    titles: tuple[str, str] = ("", ""),
) -> tuple[Figure, Axes]:
    """A heat map of (rows, columns) values from 0 to 1, with cell (r, c) centred on x = c, y = r."""
    widest = text_width(columns)
    angle = 0 if widest <= cell[0] else 40 if cell[0] > 0.25 else 90
    size = 9 if cell[1] > 0.18 else 7
    reach = widest * size / 9
    slant = reach * np.cos(np.radians(angle)) - cell[0] / 2 if angle else 0
    left = max(text_width(rows) * size / 9, slant) + (0.4 if titles[0] else 0.15)
    bottom = reach * np.sin(np.radians(angle)) + (0.5 if titles[1] else 0.3)
    width, height = cell[0] * len(columns), cell[1] * len(rows)
    figure, axes = sheet(width, height, left=left, bottom=bottom, right=0.1, top=0.1)
    edges = (np.arange(len(names) + 1) - 0.5 for names in (columns, rows))
    axes.pcolormesh(
        *edges, np.ma.masked_invalid(shades), cmap=SHADES, vmin=0, vmax=1, ec="white", lw=2.5 * cell[1]
    )
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    axes.set_axis_off()
    for place, name in enumerate(rows):
        axes.text(-0.5 - 0.07 / cell[0], place, name, ha="right", va="center_baseline", size=size)
    anchor: dict[str, Any] = {"ha": "right", "va": "center"} if angle else {"ha": "center", "va": "top"}
    for place, name in enumerate(columns):
        axes.text(
            place,
            len(rows) - 0.5 + 0.08 / cell[1],
            name,
            rotation=angle,
            rotation_mode="anchor",
            size=size,
            **anchor,
        )
    inches = {"transform": figure.dpi_scale_trans, "color": MUTED, "ha": "center", "va": "center"}
    figure.text(0.12, bottom + height / 2, titles[0], rotation=90, **inches)
    figure.text(left + width / 2, 0.12, titles[1], **inches)
    return figure, axes


def write_cell(axes: Axes, row: int, column: int, text: str, shade: float, **style: Any) -> None:
    axes.text(
        column, row, text, ha="center", va="center_baseline", color="white" if shade > 0.58 else INK, **style
    )
