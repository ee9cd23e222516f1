"""A worker's part of an extraction: all that is done to pixels before a backbone sees them.

Each file is read and decoded once, for all the views that lack it. This imports neither torch nor pandas.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from ...core.arrays import Matrix, Pixels, Vector
from ..filters import make_filter
from ..images.augment import augment_picture
from ..images.decode import Picture, UnreadableImage, resize_picture
from ..images.reading import CHANGED, RowId, cut_out, read_picture
from ..slides.files import stamp_of
from ..slides.reader import Slide
from ..texture import texture

HELPER_SIDE = 256
"""A mean colour and a sketch need few of a large picture's pixels."""


class Row(NamedTuple):
    id: str
    plans: tuple[int, ...]
    """The numbers of the plans whose views lack it."""


class FileJob(NamedTuple):
    """Rows of one file."""

    file: str
    file_id: str
    rows: list[Row]
    stamp: str = ""
    """For a slide, the `stamp_of` its files from before they were hashed."""


class Input(NamedTuple):
    """How a picture becomes what a model takes. Views that agree in this share the pixels."""

    size: tuple[int, int]
    """Width and height."""
    resize: Any
    augmented: int
    filters: tuple[str, ...]


class Recipe(NamedTuple):
    """What a worker has to know of a plan."""

    kind: str
    bit_depth: int | None
    input: Input | None = None
    orientations: int = 1
    columns: Sequence[str] = ()
    """The names of the facts."""


class Rows(NamedTuple):
    ids: list[str]
    values: Matrix
    """A vector for each id, or (ids, height, width, 3) pixels."""


class Prepared(NamedTuple):
    rows: dict[int, Rows]
    """By plan number: the inputs of backbones, and the finished rows of every other kind."""
    failed: dict[str, str]


def prepare(jobs: Sequence[FileJob], recipes: Sequence[Recipe]) -> Prepared:
    values: dict[int, dict[str, Matrix]] = defaultdict(dict)
    failed: dict[str, str] = {}
    for job in jobs:
        for row in job.rows:
            try:
                source = _open_file(job.file, job.file_id, job.stamp, recipes[0].bit_depth)
                if isinstance(source, str):
                    raise UnreadableImage(source)
                for index, value in _values(source, row, recipes).items():
                    values[index][row.id] = value
            except UnreadableImage as error:
                failed[row.id] = str(error)
            except MemoryError:
                failed[row.id] = "too large for the memory that is free"
        if job.stamp and stamp_of(job.file) != job.stamp:
            failed |= {row.id: CHANGED for row in job.rows}
    rows, stacks = {}, {}
    for index, by_id in values.items():
        recipe, ids = recipes[index], [id for id in by_id if id not in failed]
        # Backbones that take the same pixels share one array, which then crosses the pipe once.
        key = (recipe.input, *ids) if recipe.kind == "backbone" else index
        if ids and key not in stacks:
            stacks[key] = np.stack([by_id[id] for id in ids])
        if ids:
            rows[index] = Rows(ids, stacks[key])
    return Prepared(rows, failed)


@lru_cache(maxsize=1)
def _open_file(file: str, file_id: str, stamp: str, bit_depth: int | None) -> Picture | Slide | str:
    """The file, or why it is unreadable. The last one is kept, as its regions may come in several jobs."""
    try:
        return Slide(file) if stamp else read_picture(file, file_id, bit_depth)
    except UnreadableImage as error:
        return str(error)


def forget_last_file() -> None:
    _open_file.cache_clear()


def _values(source: Picture | Slide, row: Row, recipes: Sequence[Recipe]) -> dict[int, Matrix]:
    """What each of a row's plans wants of it."""
    image = cut_out(source, id := RowId.parse(row.id))
    made: dict[Any, Pixels] = {}

    def small() -> Pixels:
        shrink = min(math.isqrt(image.width * image.height) // HELPER_SIDE, *image.size)
        key = "small" if shrink > 1 else (image.size, "stretch")
        if key not in made:
            made[key] = np.asarray(image.reduce(shrink) if shrink > 1 else image)
        return made[key]

    values = {}
    for index in row.plans:
        recipe = recipes[index]
        if recipe.input:
            pixels = _model_input(image, row.id, recipe.input, made)
            textured = recipe.kind == "texture"
            values[index] = mean_over_turns(texture, pixels, recipe.orientations) if textured else pixels
        elif recipe.kind == "facts":
            values[index] = _facts(source, image.size, small(), recipe.columns)
        else:
            from ..sketch import SKETCH_BYTES, sketch

            # Tiles are never searched for copies. They get here only in a dataset that has pictures too.
            values[index] = np.zeros(SKETCH_BYTES, np.uint8) if id.tile else sketch(small())
    return values


def _model_input(image: Image.Image, id: str, wanted: Input, made: dict[Any, Pixels]) -> Pixels:
    if (sized := (wanted.size, wanted.resize)) not in made:
        made[sized] = resize_picture(image, *sized)
    if wanted not in made:
        pixels = augment_picture(made[sized], id, wanted.augmented) if wanted.augmented else made[sized]
        for text in wanted.filters:
            pixels = _filter(text)(pixels)
        made[wanted] = pixels
    return made[wanted]


_filter = cache(make_filter)


def mean_over_turns(compute: Callable[[Pixels], Matrix], pixels: Pixels, count: int) -> Matrix:
    """The mean of `compute` over the quarter-turns of pictures, and then those of their mirror images."""
    results = [
        compute(np.ascontiguousarray(np.rot90(np.flip(pixels, -2) if turn > 3 else pixels, turn, (-3, -2))))
        for turn in range(count)
    ]
    return np.mean(results, axis=0) if len(results) > 1 else results[0]


def _facts(source: Picture | Slide, size: tuple[int, int], pixels: Pixels, columns: Sequence[str]) -> Vector:
    red, green, blue, _ = np.divide(cv2.sumElems(pixels), pixels.size / 3)
    known = {"width": size[0], "height": size[1], "red": red, "green": green, "blue": blue} | source.facts
    deep, dark = (source.deep, source.looks_underexposed) if isinstance(source, Picture) else (False, False)
    known |= {"deep": deep, "dark": dark}
    return np.array([known[name] for name in columns], np.float32)
