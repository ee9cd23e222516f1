"""Regions of a whole slide at any scale, through OpenSlide. The label and other side pictures stay shut."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image
from PIL import TiffImagePlugin as tiff

from ...core.arrays import Pixels
from ...store.tabular.file_kinds import SLIDES, extension
from ..images.decode import box_inside, over_white, resize_picture
from ..images.headers import UnreadableImage, decoding
from ..images.tiff_pages import COARSEST_MPP, Tags, is_whole_slide, read_pages, stated_mpp

TIFFS = ("tif", "tiff")
LEVEL_SLACK = 1.02
"""A level that is this much coarser than wanted still serves: scanners' halvings are not exact."""
PIECE = 2048
"""The most pixels along a side that are read at once for a small picture of a large area."""


def is_slide(file: str, *, any_tiled: bool = False) -> bool:
    """Whether a file is read as a slide. With `any_tiled`, so is a TIFF in tiles, however small."""
    if extension(file) not in TIFFS:
        return extension(file) in SLIDES
    pages = _tiff_pages(file)
    return bool(pages) and (is_whole_slide(pages) or (any_tiled and tiff.TILEWIDTH in pages[0]))


def _tiff_pages(file: str) -> list[Tags]:
    with suppress(UnreadableImage), decoding(), Path(file).open("rb") as stream:
        return read_pages(stream, 2)
    return []


@contextmanager
def _reading(file: str) -> Iterator[None]:
    import openslide

    try:
        yield
    except openslide.OpenSlideUnsupportedFormatError:
        raise UnreadableImage("half copied, damaged, or a kind of slide that OpenSlide cannot open") from None
    except openslide.OpenSlideError as error:
        # The reason is stored, and the store holds no absolute paths.
        cause = str(error).replace(f"{Path(file).parent}{os.sep}", "")
        raise UnreadableImage(f"a damaged or half-copied slide ({cause})") from None


class Slide:
    """An open slide. Places are in the pixels of its finest level. Failures are an UnreadableImage."""

    def __init__(self, file: str | Path) -> None:
        import openslide

        self.file = str(file)
        try:
            with Path(file).open("rb") as stream:
                length = stream.seek(0, 2)
        except OSError as error:
            raise UnreadableImage(f"cannot be read ({error.strerror})") from None
        with _reading(self.file):
            self._slide = openslide.OpenSlide(self.file)
            self.size: tuple[int, int] = self._slide.dimensions
            self._shrinks: tuple[float, ...] = self._slide.level_downsamples
        self.facts = {"bytes_per_pixel": length / math.prod(self.size), "jpeg_luma": 0.0, "jpeg_chroma": 0.0}

    @property
    def mpp(self) -> tuple[float, float] | None:
        """Micrometres a pixel across and down, where the file states them."""
        with suppress(KeyError, ValueError):
            across, down = (float(self._slide.properties[f"openslide.mpp-{axis}"]) for axis in "xy")
            if 0 < across < COARSEST_MPP and 0 < down < COARSEST_MPP:
                return across, down
        pages = _tiff_pages(self.file) if extension(self.file) in TIFFS else []
        return (stated, stated) if pages and (stated := stated_mpp(pages[0])) else None

    @property
    def origin(self) -> tuple[int, int]:
        """The corner of the scanned part, from which QuPath counts. Mirax and Leica slides state one."""
        left, top = (int(self._slide.properties.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
        return left, top

    def region(self, box: str, side: int | None = None) -> Image.Image:
        """The RGB picture inside `left,top,right,bottom`, at full detail or else as a square of `side`."""
        left, top, right, bottom = box_inside(box, self.size)
        if side is None:
            return self._read(left, top, right - left, bottom - top, 1)
        image = self._read(left, top, right - left, bottom - top, min(right - left, bottom - top) / side)
        return (
            image
            if image.size == (side, side)
            else Image.fromarray(resize_picture(image, (side, side), "stretch"))
        )

    def shrunk(self, extent: tuple[int, int], size: tuple[int, int]) -> Pixels:
        """The slide from its corner to `extent`, averaged down to `size`. It is read a piece at a time."""
        (width, height), pixels = size, np.empty((size[1], size[0], 3), np.uint8)
        across, down = extent[0] / width, extent[1] / height
        shrink = min(across, down)
        step = max(1, int(PIECE * self._shrinks[self._level(shrink)] / max(across, down)))
        for y in range(0, height, step):
            for x in range(0, width, step):
                columns, rows = min(step, width - x), min(step, height - y)
                piece = self._read(round(x * across), round(y * down), columns * across, rows * down, shrink)
                pixels[y : y + rows, x : x + columns] = np.asarray(
                    piece.resize((columns, rows), Image.Resampling.BOX)
                )
        return pixels

    def overview(self, side: int) -> Image.Image:
        """The whole slide, with at most `side` pixels along its longer side."""
        zoom = min(1, side / max(self.size))
        width, height = (max(1, round(length * zoom)) for length in self.size)
        return Image.fromarray(self.shrunk(self.size, (width, height)))

    def _level(self, shrink: float) -> int:
        return max(n for n, own in enumerate(self._shrinks) if n == 0 or own <= shrink * LEVEL_SLACK)

    def _read(self, left: int, top: int, width: float, height: float, shrink: float) -> Image.Image:
        """An area from the coarsest level that is fine enough. What was not scanned comes out white."""
        level = self._level(shrink)
        columns, rows = (max(1, round(length / self._shrinks[level])) for length in (width, height))
        with _reading(self.file):
            return over_white(self._slide.read_region((left, top), level, (columns, rows)))

    def close(self) -> None:
        self._slide.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()
