"""A figure as a list of shapes, and its SVG. Lengths are in points, and y runs downwards.

Every comparison draws a dozen plain figures in two formats. With matplotlib that takes longer than adding a
classifier to a finished grid, so they are laid out here from four shapes.
"""

from dataclasses import dataclass, field
from html import escape
from typing import Literal, NamedTuple

from ...core.arrays import Matrix

INK, MUTED, FAINT, RULE, WHITE = "#1d2733", "#5f6b78", "#bcc4cc", "#edf0f2", "#ffffff"
ACCENT, PALE, WARM = "#136f7a", "#a9d3d3", "#c8742b"
BASELINE = 0.35
"""How far below the middle of a line of text its baseline lies, in font sizes."""


class Text(NamedTuple):
    x: float
    y: float
    """Of the middle of the letters."""
    text: str
    anchor: Literal["start", "middle", "end"] = "middle"
    colour: str = INK
    size: float = 9
    bold: bool = False
    upright: bool = False
    """Whether it reads from bottom to top."""


class Line(NamedTuple):
    points: Matrix
    """(points, 2)"""
    colour: str
    width: float = 1.4


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str


class Dot(NamedTuple):
    x: float
    y: float
    colour: str
    radius: float = 2.6


Shape = Text | Line | Box | Dot


@dataclass
class Canvas:
    width: float
    height: float
    shapes: list[Shape] = field(default_factory=list)
    """Later ones lie on top."""

    def svg(self) -> bytes:
        """Text stays text, so that it can be edited and the reader's fonts draw it."""
        width, height = f"{self.width:.0f}", f"{self.height:.0f}"
        head = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
            f'viewBox="0 0 {width} {height}" font-family="Arial, Helvetica, sans-serif">'
        )
        parts = map(_element, [Box(0, 0, self.width, self.height, WHITE), *self.shapes])
        return "\n".join([head, *parts, "</svg>"]).encode("utf-8", "replace")


def _element(shape: Shape) -> str:
    match shape:
        case Dot(x, y, colour, radius):
            return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{colour}"/>'
        case Box(x, y, width, height, colour):
            return (
                f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'
            )
        case Line(points, colour, width):
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())
            style = f'stroke="{colour}" stroke-width="{width}" stroke-linejoin="round"'
            return f'<polyline points="{path}" fill="none" {style}/>'
        case Text(x, y, text, anchor, colour, size, bold, upright):
            place = f'x="{x:.1f}" y="{y + BASELINE * size:.1f}" text-anchor="{anchor}"'
            turn = f' transform="rotate(-90 {x:.1f} {y:.1f})"' if upright else ""
            weight = ' font-weight="bold"' if bold else ""
            return f'<text {place} fill="{colour}" font-size="{size}"{weight}{turn}>{escape(text)}</text>'
