"""A canvas as a PNG for print."""

from collections.abc import Mapping
from functools import lru_cache
from io import BytesIO
from itertools import groupby

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from .canvas import BASELINE, WHITE, Box, Canvas, Dot, Line, Text
from .lettering import usual_font

DPI = 300
SCALE = DPI / 72
EDGE_SHADES = 3
"""Steps from the paper to the ink at a letter's edge. A palette holds 256 colours in all."""


def png(canvas: Canvas, fonts: Mapping[str, str]) -> bytes:
    """`fonts` gives the font file of each letter that the usual font lacks.

    The picture has a palette, which makes it several times quicker to compress than one in full colour.
    """
    picture = Image.new("P", (round(canvas.width * SCALE), round(canvas.height * SCALE)))
    draw, palette = ImageDraw.Draw(picture), list[tuple[int, ...]]([ImageColor.getrgb(WHITE)])

    def index(colour: str | tuple[int, ...]) -> int:
        if (rgb := ImageColor.getrgb(colour) if isinstance(colour, str) else colour) not in palette:
            palette.append(rgb)
        return palette.index(rgb)

    for shape in canvas.shapes:
        match shape:
            case Dot(x, y, colour, radius):
                draw.circle((x * SCALE, y * SCALE), radius * SCALE, index(colour))
            case Box(x, y, width, height, colour):
                draw.rectangle([edge * SCALE for edge in (x, y, x + width, y + height)], index(colour))
            case Line(points, colour, width):
                draw.line((points * SCALE).ravel().tolist(), index(colour), max(round(width * SCALE), 1))
            case Text():
                cover, corner = _letters(shape, fonts)
                paper = np.array(palette[picture.crop((*corner, corner[0] + 1, corner[1] + 1)).tobytes()[0]])
                blends = np.linspace(paper, ImageColor.getrgb(shape.colour), EDGE_SHADES + 1).round()
                shades = np.array([index(tuple(blend)) for blend in blends.astype(int).tolist()], np.uint8)
                steps = np.rint(np.asarray(cover) * (EDGE_SHADES / 255)).astype(np.uint8)
                inked = Image.frombytes("P", cover.size, shades[steps].tobytes())
                picture.paste(inked, corner, Image.fromarray(steps > 0))
    picture.putpalette([part for colour in palette for part in colour])
    picture.save(file := BytesIO(), "PNG", dpi=(DPI, DPI), compress_level=1, bits=8)
    return file.getvalue()


def _letters(shape: Text, fonts: Mapping[str, str]) -> tuple[Image.Image, tuple[int, int]]:
    """How much ink covers each pixel of a text, and where its top left corner goes."""
    runs = groupby(shape.text, lambda letter: fonts.get(letter) or usual_font(bold=shape.bold))
    cover = _cover(tuple((file, "".join(letters)) for file, letters in runs), round(shape.size * SCALE))
    along = {"start": 0, "middle": 0.5, "end": 1}[shape.anchor]
    left, top = along * cover.width, cover.height / 2
    if shape.upright:
        cover, left, top = cover.transpose(Image.Transpose.ROTATE_90), top, cover.width - left
    return cover, (round(shape.x * SCALE - left), round(shape.y * SCALE - top))


@lru_cache(256)
def _cover(runs: tuple[tuple[str, str], ...], size: int) -> Image.Image:
    widths = [_font(file, size).getlength(text) for file, text in runs]
    cover = Image.new("L", (round(sum(widths)) + 1, round(1.25 * size)))
    for (file, text), left in zip(runs, np.cumsum([0, *widths]).tolist(), strict=False):
        place = left, round(cover.height / 2 + BASELINE * size)
        ImageDraw.Draw(cover).text(place, text, 255, _font(file, size), anchor="ls")
    return cover


_font = lru_cache(16)(ImageFont.truetype)
