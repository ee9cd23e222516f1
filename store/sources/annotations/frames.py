"""From a drawing's coordinates to the pixels of the upright picture, or to a refusal."""

import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....core.arrays import Matrix
from ....core.errors import InputError
from ....core.settings.sources import SourceSettings
from ...tabular.file_kinds import SLIDES, extension
from .drawing import Drawing, Unit

UPRIGHT, STORED = "upright", "stored"
_ORIENTATION, _WIDTH, _HEIGHT = 274, 256, 257
_COARSEST_MPP = 20
"""A coarser scale is a printer's resolution, which many programs write by default."""


class PictureFrame(NamedTuple):
    """What a picture's header says."""

    stored: tuple[int, int]
    orientation: int = 1
    """As in EXIF. From 5 on, the width and height change places."""
    is_slide: bool = False
    scanned_from: tuple[int, int] = (0, 0)
    mpp: tuple[float, float] | None = None

    @property
    def upright(self) -> tuple[int, int]:
        return (self.stored[1], self.stored[0]) if self.orientation >= 5 else self.stored


def frame_of(file: Path) -> PictureFrame | None:
    """None for a file whose header cannot be read. No pixel is decoded."""
    from PIL import Image

    kind = extension(file.name)
    if kind in (*SLIDES, "tif", "tiff") and (frame := _slide_frame(file)):
        return frame
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file) as image:
            tags = getattr(image, "tag_v2", None)
            # PNG's own method would decode the picture to look for notes behind it.
            orientation = Image.Image.getexif(image).get(_ORIENTATION, 1)
            size = (tags[_WIDTH], tags[_HEIGHT]) if tags else image.size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return PictureFrame(size, orientation if orientation in range(1, 9) else 1)


def _slide_frame(file: Path) -> PictureFrame | None:
    import openslide

    try:
        with openslide.OpenSlide(file) as slide:
            size, about = slide.dimensions, dict(slide.properties)
    except openslide.OpenSlideError:
        return None
    left, top = (int(about.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
    across, down = (float(about.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
    stated = 0 < across < _COARSEST_MPP and 0 < down < _COARSEST_MPP
    return PictureFrame(size, 1, True, (left, top), (across, down) if stated else None)


def drawn_on(drawing: Drawing, frame: PictureFrame) -> str:
    """UPRIGHT or STORED where the file shows which way a turned photograph was drawn on, or else nothing."""
    if drawing.size and frame.orientation >= 5:
        fits = [
            way
            for way, size in ((UPRIGHT, frame.upright), (STORED, frame.stored))
            if _same_shape(drawing.size, size)
        ]
        if len(fits) == 1:
            return fits[0]
    return UPRIGHT if drawing.upright else ""


def _same_shape(stated: tuple[float, float], size: tuple[int, int]) -> bool:
    """Whether one is a resized copy of the other, allowing for the rounding of its sides."""
    small, large = sorted((stated, size), key=math.prod)
    return abs(small[0] * large[1] - small[1] * large[0]) <= max(large)


def to_pixels(
    drawing: Drawing, frame: PictureFrame, path: str, way: str, settings: SourceSettings
) -> Callable[[Matrix], Matrix]:
    """The map for a drawing's (points, 2). `way` says how a turned photograph was shown, if that is known."""
    if frame.orientation != 1 and not way:
        raise InputError(
            f"{path} is turned by its EXIF data, and {drawing.file.name} does not show whether it was drawn "
            "on before or after that. Pass --boxes-on upright if the tool showed it the right way up, or "
            "--boxes-on stored if not. Then check the contact sheet that --dry-run draws."
        )
    turn = frame.orientation if way == STORED else 1
    shown = frame.stored if way == STORED else frame.upright
    if drawing.size and not _same_shape(drawing.size, shown):
        raise InputError(
            f"{drawing.file.name} was drawn on {drawing.size[0]:g} × {drawing.size[1]:g} pixels, "
            f"but {path} has {shown[0]} × {shown[1]}, which is another shape. It has been cut, stretched or "
            "turned since. Give the pictures that were drawn on, with --image-root."
        )
    if drawing.unit == Unit.MICRONS:
        if not (mpp := frame.mpp or settings.slide_mpp):
            raise InputError(
                f"{drawing.file.name} is in µm, and {path} states no scale. Pass the pixel width that "
                "QuPath shows in its Image tab, as in --slide-mpp 0.25."
            )
        extent = np.multiply(shown, mpp)
    else:
        extent = np.array((1, 1) if drawing.unit == Unit.FRACTIONS else drawing.size or shown)
    start = np.array(frame.scanned_from if drawing.from_scanned_area else (0, 0))

    def place(points: Matrix) -> Matrix:
        shares = points / extent
        if turn != 1:
            shares = np.where([turn in (2, 3, 7, 8), turn in (3, 4, 6, 7)], 1 - shares, shares)
            shares = shares[:, ::-1] if turn >= 5 else shares
        # Rounded, so that a half which the division has spoiled in its last digit is a half again.
        return (shares * frame.upright + start).round(6)

    return place
