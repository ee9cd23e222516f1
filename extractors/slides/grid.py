"""Where one slide's tiles lie. This runs in a worker process."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Indices
from ..images.headers import UnreadableImage
from .reader import Slide
from .tissue import MICRONS, tiles_with_tissue

NEIGHBOURHOOD = 8
"""Tiles are listed square by square, this many a side, so that neighbours share the file's own tiles."""


class TileGrid(NamedTuple):
    mpp: float
    """Of the slide's finest level. 0 where neither the slide nor the user states it."""
    step: tuple[int, int] = (0, 0)
    """A tile's width and height on that level."""
    places: Indices = np.empty((0, 2), int)
    """(tiles, 2): the column and row of each tile with tissue."""

    def boxes(self) -> list[str]:
        corners = self.places * self.step
        return [f"{x},{y},{x + self.step[0]},{y + self.step[1]}" for x, y in corners.tolist()]


def find_grid(file: str, mpp: float, tile: int, slide_mpp: float | None) -> TileGrid:
    """The whole tiles with tissue, of `tile` pixels a side at `mpp` micrometres a pixel."""
    with Slide(file) as slide:
        if not (scale := slide.mpp or ((slide_mpp, slide_mpp) if slide_mpp else None)):
            return TileGrid(0)
        across, down = (max(1, round(tile * mpp / own)) for own in scale)
        columns, rows = slide.size[0] // across, slide.size[1] // down
        if not columns or not rows:
            raise UnreadableImage(f"smaller than one tile of {tile * mpp:g} µm")
        side = min(max(2, round(tile * mpp / MICRONS)), across, down)
        small = slide.shrunk((columns * across, rows * down), (columns * side, rows * side))
    y, x = np.nonzero(tiles_with_tissue(small, side))
    order = np.lexsort((x // NEIGHBOURHOOD, y // NEIGHBOURHOOD))
    return TileGrid(scale[0], (across, down), np.c_[x, y][order])
