"""The two layouts of the figures: a plot with axes, and a shaded table."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Matrix
from ..heat import HeatMap
from .canvas import FAINT, INK, MUTED, RULE, WARM, Box, Canvas, Dot, Line, Text
from .lettering import text_width

KEY_LINE = 14
SHORTEST_KEY_COLUMN = 150


class Axis(NamedTuple):
    title: str
    start: float
    end: float
    ticks: dict[float, str]

    @classmethod
    def around(cls, title: str, values: ArrayLike, *, least_step: float = 0) -> Self:
        """An axis a little longer than the values, with up to seven ticks at round numbers."""
        low, high = np.nanmin(values), np.nanmax(values)
        margin = 0.07 * (high - low) or 1
        low, high = float(low - margin), float(high + margin)
        steps = 10 ** np.floor(np.log10((high - low) / 7)) * np.array([1, 2, 5, 10])
        step = max(steps[steps >= (high - low) / 7][0], least_step)
        ticks = step * np.arange(np.ceil(low / step), high / step) + 0.0
        return cls(title, low, high, {tick: f"{tick:,g}".replace("-", "−") for tick in ticks.tolist()})

    @classmethod
    def of_shares(cls, title: str) -> Self:
        return cls(title, -0.01, 1.01, {fifth / 5: f"{fifth / 5:.1f}" for fifth in range(6)})


class Plot:
    """A canvas with axes and a grid, and a key of (text, colour) in two columns below them."""

    def __init__(
        self, across: Axis, up: Axis, key: Sequence[tuple[str, str]] = (), height: float = 220
    ) -> None:
        column = max([SHORTEST_KEY_COLUMN, *(text_width([text]) + 14 for text, _ in key)])
        left = text_width(["", *up.ticks.values()]) + (26 if up.title else 12)
        right, top, bottom, lines = max(left + 220, 2 * column + 40), 10, 10 + height, (len(key) + 1) // 2
        self.across, self.up, self.frame = across, up, (left, right, bottom, top)
        self.canvas = Canvas(right + 14, bottom + 38 + KEY_LINE * lines)
        shapes = self.canvas.shapes
        for tick, text in across.ticks.items():
            self.line([tick, tick], [up.start, up.end], RULE, 0.8)
            shapes.append(Text(self.at(tick, 0)[0, 0], bottom + 10, text, colour=MUTED))
        for tick, text in up.ticks.items():
            self.line([across.start, across.end], [tick, tick], RULE, 0.8)
            shapes.append(Text(left - 5, self.at(0, tick)[0, 1], text, "end", MUTED))
        shapes += [
            Line(np.array([(left, top), (left, bottom), (right, bottom)]), FAINT, 0.8),
            Text((left + right) / 2, bottom + 25, across.title, colour=MUTED),
            Text(9, (top + bottom) / 2, up.title, colour=MUTED, upright=True),
        ]
        for place, (text, colour) in enumerate(key):
            x, y = 44 + column * (place // lines), bottom + 43 + KEY_LINE * (place % lines)
            shapes += [Dot(x, y, colour, 3), Text(x + 8, y, text, "start", size=8.5)]

    def at(self, x: ArrayLike, y: ArrayLike) -> Matrix:
        """(points, 2): where on the canvas these values lie."""
        left, right, bottom, top = self.frame
        across = (np.ravel(x) - self.across.start) / (self.across.end - self.across.start)
        up = (np.ravel(y) - self.up.start) / (self.up.end - self.up.start)
        return np.c_[left + across * (right - left), bottom + up * (top - bottom)]

    def line(self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 1.4) -> None:
        points = self.at(x, y)
        if len(points := points[np.isfinite(points).all(axis=1)]) > 1:
            self.canvas.shapes.append(Line(points, colour, width))

    def dots(self, x: ArrayLike, y: ArrayLike, colours: Sequence[str] | str, radius: float = 2.6) -> None:
        points = self.at(x, y).tolist()
        each = [colours] * len(points) if isinstance(colours, str) else colours
        self.canvas.shapes += [Dot(x, y, colour, radius) for (x, y), colour in zip(points, each, strict=True)]


def stack_canvases(canvases: Sequence[Canvas]) -> Canvas:
    """One canvas with these one below the other."""
    whole = Canvas(max(canvas.width for canvas in canvases), 0)
    for canvas in canvases:
        for shape in canvas.shapes:
            if isinstance(shape, Line):
                whole.shapes.append(shape._replace(points=np.add(shape.points, (0, whole.height))))
            else:
                whole.shapes.append(shape._replace(y=shape.y + whole.height))
        whole.height += canvas.height
    return whole


def shaded_table(heat: HeatMap, cell: tuple[float, float], titles: tuple[str, str] = ("", "")) -> Canvas:
    """`cell` is a cell's width and height. `titles` name the rows and the columns."""
    (width, height), size = cell, min(9, 0.42 * cell[1])
    upright = text_width(heat.columns) * size / 9 > width
    left = text_width(heat.rows) * size / 9 + (28 if titles[0] else 12)
    right, bottom = left + width * len(heat.columns), 8 + height * len(heat.rows)
    below = (text_width(heat.columns) * size / 9 if upright else 10) + (28 if titles[1] else 12)
    canvas, framed = Canvas(right + 8, bottom + below), []
    for row, (name, cells) in enumerate(zip(heat.rows, heat.cells, strict=True)):
        y = 8 + height * row
        canvas.shapes.append(Text(left - 5, y + height / 2, name, "end", size=size))
        for column, each in enumerate(cells):
            x = left + width * column
            canvas.shapes.append(Box(x + 0.4, y + 0.4, width - 0.8, height - 0.8, each.paper))
            if each.text:
                middle = x + width / 2, y + height / 2
                canvas.shapes.append(Text(*middle, each.text, colour=each.ink, size=size, bold=each.bold))
            if each.framed:
                corners = [(0, 0), (width, 0), (width, height), (0, height), (0, 0), (width, 0)]
                framed.append(Line(np.add(corners, (x, y)), WARM, 2))
    for column, name in enumerate(heat.columns):
        x, y = left + width * (column + 0.5), bottom + (5 if upright else 10)
        canvas.shapes.append(Text(x, y, name, "end" if upright else "middle", INK, size, upright=upright))
    canvas.shapes += [
        *framed,
        Text(9, (8 + bottom) / 2, titles[0], colour=MUTED, upright=True),
        Text((left + right) / 2, canvas.height - 9, titles[1], colour=MUTED),
    ]
    return canvas
