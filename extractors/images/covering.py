"""Covering part of a picture with its own median colour, to see what a model then misses."""

from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from ...core.arrays import Matrix, Vector

FADE = 0.15
"""Of a window's side. A network would react to a sharp edge itself."""


class Window(NamedTuple):
    """Its centre and its side, as shares of the picture's width and height."""

    x: float
    y: float
    side: float

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(float, text.split(",")))

    def __str__(self) -> str:
        return f"{self.x!r},{self.y!r},{self.side!r}"

    def profiles(self, width: int, height: int) -> tuple[Vector, Vector]:
        """How far each column and each row is covered, from 0 to 1. It fades only outside the window."""

        def profile(centre: float, length: int) -> Vector:
            outside = np.abs((np.arange(length) + 0.5) / length - centre) - self.side / 2
            return (1 - outside / (FADE * self.side)).clip(0, 1).astype(np.float32)

        return profile(self.x, width), profile(self.y, height)

    def mask(self, width: int, height: int) -> Matrix:
        across, down = self.profiles(width, height)
        return np.outer(down, across)


def plain_colour(image: Image.Image) -> tuple[int, ...]:
    """The median of each channel."""
    return tuple(
        np.median(np.asarray(image.resize((48, 48), Image.Resampling.NEAREST)), (0, 1)).astype(int).tolist()
    )


def cover_window(image: Image.Image, window: Window) -> Image.Image:
    across, down = window.profiles(*image.size)
    columns, rows, result = np.flatnonzero(across), np.flatnonzero(down), image.copy()
    if len(columns) and len(rows):
        mask = Image.fromarray(np.rint(np.outer(down[rows], 255 * across[columns])).astype(np.uint8))
        result.paste(plain_colour(image), (int(columns[0]), int(rows[0])), mask)
    return result
