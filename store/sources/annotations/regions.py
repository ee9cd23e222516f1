"""The regions that drawings mark on their pictures."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....core.arrays import Matrix
from ....core.errors import InputError, some
from ....core.settings.sources import SourceSettings
from ..listing import PassedOver
from .drawing import Drawing, Shape, Unit
from .frames import PictureFrame, drawn_on, frame_of, to_pixels

SMALLEST_SIDE = 2
OUTSIDE = "box outside its picture"


class Region(NamedTuple):
    path: str
    box: str
    fields: dict[str, str]
    outline: list[Matrix]
    """On a slide: the rings, in the pixels of its finest level, of a shape that is to label tiles."""


def place_regions(
    root: Path,
    drawings: list[tuple[str, Drawing]],
    settings: SourceSettings,
    passed_over: PassedOver,
    notes: list[str],
) -> list[Region]:
    """The usable regions of these drawings, each given with its picture's path."""
    frames = {path: frame_of(root / path) for path in dict(drawings)}
    if unreadable := [path for path, frame in frames.items() if not frame]:
        passed_over["annotated picture that cannot be read"] += unreadable
        notes.append(f"These pictures cannot be read, so their objects are left out: {some(unreadable, 10)}.")
    framed = [(path, drawing, frame) for path, drawing in drawings if (frame := frames[path])]
    # One tool drew them all, so the photographs that show how it works speak for the others.
    ways = {drawn_on(drawing, frame) for _, drawing, frame in framed if frame.orientation != 1} - {""}
    usual = settings.boxes_on or (ways.pop() if len(ways) == 1 else "")
    regions = []
    for path, drawing, frame in framed:
        regions += _regions(path, drawing, frame, drawn_on(drawing, frame) or usual, settings, passed_over)
    resized = [
        path for path, drawing, frame in framed if drawing.size and max(drawing.size) != max(frame.stored)
    ]
    if resized:
        notes.append(
            f"The boxes of {some(resized, 3)} were drawn on a copy of another size, and are scaled to fit."
        )
    return regions


def _regions(
    path: str,
    drawing: Drawing,
    frame: PictureFrame,
    way: str,
    settings: SourceSettings,
    passed_over: PassedOver,
) -> Iterator[Region]:
    place, left_out = to_pixels(drawing, frame, path, way, settings), defaultdict(int)
    for shape in drawing.shapes:
        fields = drawing.fields | shape.fields
        if shape.left_out:
            left_out[shape.left_out] += 1
        elif not shape.rings:
            yield Region(path, "", fields, [])
        else:
            box, fault = _box(place(np.vstack(shape.rings)), frame, settings.crop, drawing.file)
            if fault:
                left_out[fault] += 1
            else:
                yield Region(path, box, fields, list(map(place, _outline(shape, frame, settings))))
    if left_out.get(OUTSIDE) and not drawing.size and drawing.unit != Unit.FRACTIONS:
        raise InputError(
            f"{left_out[OUTSIDE]:,} of the {len(drawing.shapes):,} objects in {drawing.file.name} lie "
            f"outside {path}, which has {frame.upright[0]} × {frame.upright[1]} pixels. They seem to have "
            "been drawn on a larger copy, or at another scale. "
            "Give the pictures that were drawn on, with --image-root."
        )
    for reason, count in left_out.items():
        passed_over[reason] += [path] * count


def _outline(shape: Shape, frame: PictureFrame, settings: SourceSettings) -> list[Matrix]:
    labels_tiles = frame.is_slide and not shape.is_cell and not settings.crop
    return (shape.outline or shape.rings) if labels_tiles else []


def _box(points: Matrix, frame: PictureFrame, crop: int | None, file: Path) -> tuple[str, str]:
    """`left,top,right,bottom` around the points, or else what is wrong with them."""
    low, high = points.min(axis=0), points.max(axis=0)
    middle = (low + high) / 2
    if (high < 0).any() or (low > frame.upright).any():
        return "", OUTSIDE
    if len(points) == 1 and not crop:
        raise InputError(f"{file} gives points. Say how many pixels to cut out around each, as in --crop 96.")
    low, high = (np.floor(corner + 0.5).clip(0, frame.upright).astype(int) for corner in (low, high))
    if len(points) > 1 and (high - low).min() < SMALLEST_SIDE:
        return "", "empty box"
    if crop:
        low = np.floor(middle + 0.5).astype(int) - crop // 2
        high = low + crop
    return ",".join(map(str, [*low, *high])), ""
