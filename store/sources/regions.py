"""The points and boxes of a manifest, as `left,top,right,bottom` in whole pixels."""

import math
import re

from ...core.errors import InputError
from ..tabular.table import Column, Table
from .region_checks import (
    COORDINATE,
    OTHER_UNITS,
    PIXELS,
    other_unit,
    refuse_unclear_boxes,
    refuse_unit_column,
)

_CORNERS = (
    ("left", "top", "right", "bottom"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("minx", "miny", "maxx", "maxy"),
    ("x0", "y0", "x1", "y1"),
    ("x1", "y1", "x2", "y2"),
)
_CENTRES = (
    ("cx", "cy"),
    *((f"{word}x", f"{word}y") for word in ("centre", "center", "centroid", "nucleus")),
    *((f"x{word}", f"y{word}") for word in ("centre", "center")),
)
_TOP_LEFTS = (("left", "top"), ("xmin", "ymin"), ("bboxx", "bboxy"))
_SIZES = (("width", "height"), ("w", "h"), ("bboxwidth", "bboxheight"), ("bboxw", "bboxh"))
_PLAIN = (("x", "y"),)
_TWO_CORNERS, _CORNER_AND_SIZE = ("box", "bboxxyxy", "boxxyxy"), ("bboxxywh", "boxxywh")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
_FARTHEST = 1_000_000

Columns = list[list[float]]
"""Numbers, a list for each column. NaN stands for a cell with no number."""


def read_boxes(table: Table, crop: int | None) -> list[str] | None:
    """Each row's box, or nothing for an empty one. None where the rows are whole pictures."""
    corners = _corners(table, crop)
    if corners is None:
        return None
    refuse_unit_column(table)
    boxes: list[str] = []
    for row, edges in enumerate(zip(*corners, strict=True)):
        if any(map(math.isnan, edges)):
            boxes.append("")
            continue
        left, top, right, bottom = (math.floor(edge + 0.5) for edge in edges)
        box = f"{left},{top},{right},{bottom}"
        if right < left or bottom < top:
            cure = "Give left, top, right and bottom, counted from the top left corner."
            table.problems.add("Boxes that end before they start", f"{box} ({table.where(row)})", cure)
        boxes.append(box if right > left and bottom > top else "")
    return boxes


def _corners(table: Table, crop: int | None) -> Columns | None:
    if crop and (centres := _first(table, _CENTRES)):
        return _squares(centres, crop)
    boxes = _first(table, _CORNERS) or _box_column(table) or _boxes_from_sizes(table, crop)
    has_points = any(all(_columns_headed(table, name) for name in names) for names in _CENTRES + _PLAIN)
    if not boxes and not has_points:
        _refuse_other_units(table)
        refuse_unclear_boxes(table)
    if not crop:
        if not boxes and has_points:
            raise InputError(
                f"{table.path} gives points, x and y. Say how many pixels to cut out around each, "
                "as in --crop 96. If the pictures are cut out already, pass --ignore-column for both."
            )
        return boxes
    if boxes:
        middles = [[(a + b) / 2 for a, b in zip(boxes[n], boxes[n + 2], strict=True)] for n in (0, 1)]
        return _squares(middles, crop)
    if centres := _first(table, _PLAIN):
        return _squares(centres, crop)
    raise InputError(f"--crop needs the columns x and y, and {table.path} does not have both.")


def _squares(centres: Columns, side: int) -> Columns:
    # Rounded first, so that every square has the same side.
    whole = [[(value + 0.5) // 1 for value in column] for column in centres]
    return [[value - side // 2 + shift for value in column] for shift in (0, side) for column in whole]


def _boxes_from_sizes(table: Table, crop: int | None) -> Columns | None:
    """Boxes from a corner or a centre, with a width and a height."""
    for names, share in ((_TOP_LEFTS, 0), (_CENTRES, 0.5), (() if crop else _PLAIN, 0)):
        if not (points := _first(table, names)) or not (sizes := _first(table, _SIZES)):
            continue
        pairs = [list(zip(*both, strict=True)) for both in zip(points, sizes, strict=True)]
        if names is not _TOP_LEFTS and not any(point >= size for axis in pairs for point, size in axis):
            raise InputError(
                f"In {table.path}, width and height could be those of the boxes or of the pictures. "
                "For boxes, name the columns left, top, width and height. "
                "For points, pass --crop, as in --crop 96."
            )
        if names is _PLAIN:
            table.notes.append(
                "x and y are taken as the top left corner of each box. "
                "If they are its centre, name them cx and cy."
            )
        return [[point + (end - share) * size for point, size in axis] for end in (0, 1) for axis in pairs]
    return None


def _box_column(table: Table) -> Columns | None:
    """Boxes from four numbers in one cell."""
    name = next((name for name in (*_TWO_CORNERS, *_CORNER_AND_SIZE) if _columns_headed(table, name)), "")
    if not name or not any(cells := table.take(_columns_headed(table, name)[:1], COORDINATE)):
        return None
    parts = [re.split(r"\s*[,; ]\s*", cell.strip("[]() ")) for cell in cells]
    for row, cell in enumerate(cells):
        if cell and len(parts[row]) != 4:
            cure = "Write left,top,right,bottom."
            table.problems.add("Boxes without four numbers", f'"{cell}" ({table.where(row)})', cure)
    edges = _in_pixels(table, [[part[n] if len(part) == 4 else "" for part in parts] for n in range(4)])
    if name in _CORNER_AND_SIZE:
        edges[2:] = [[a + b for a, b in zip(edges[n], edges[n + 2], strict=True)] for n in (0, 1)]
    return edges


def _columns_headed(table: Table, name: str, unit: re.Pattern[str] = PIXELS) -> list[Column]:
    """The columns with this heading, which may end in a unit."""
    columns = [column for column in table.columns if column.role in ("", COORDINATE)]
    in_per_cent = unit is OTHER_UNITS
    return [
        column
        for column in columns
        if (column.heading == name and ("%" in column.name) == in_per_cent)
        or (column.heading.startswith(name) and unit.fullmatch(column.heading[len(name) :]))
    ]


def _first(table: Table, choices: tuple[tuple[str, ...], ...]) -> Columns | None:
    """The numbers under the first set of headings that is all there, in pixels."""
    for names in choices:
        if all(found := [_columns_headed(table, name) for name in names]):
            return _in_pixels(table, [table.take([table.only(own)], COORDINATE) for own in found])
    return None


def _refuse_other_units(table: Table) -> None:
    for names in (*_CORNERS, *_CENTRES, *_TOP_LEFTS, *_PLAIN):
        if all(found := [_columns_headed(table, name, OTHER_UNITS) for name in names]):
            raise other_unit(table, [columns[0] for columns in found])


def _in_pixels(table: Table, columns: list[list[str]]) -> Columns:
    numbers = [[_number(table, row, cell) for row, cell in enumerate(cells)] for cells in columns]
    known = [value for column in numbers for value in column if not math.isnan(value)]
    if known and max(known) <= 1 and any(value % 1 for value in known):
        raise InputError(
            f"The coordinates in {table.path} are all between 0 and 1. "
            "Multiply them by the width and height of the picture to give pixels."
        )
    marked = [(row, cell) for cells in columns for row, cell in enumerate(cells) if re.search(r"[.,]", cell)]
    all_decimal = len(marked) == len(known) and max(known, default=0) >= 10
    if not all_decimal and all(_THOUSANDS.fullmatch(cell) for _, cell in marked):
        for row, cell in marked:
            cure = "Write them without a thousands separator, or round them to whole pixels."
            table.problems.add("Numbers that read two ways", f'"{cell}" ({table.where(row)})', cure)
    return numbers


def _number(table: Table, row: int, cell: str) -> float:
    text = cell.replace("−", "-")
    if _NUMBER.fullmatch(text) and abs(value := float(text.replace(",", "."))) <= _FARTHEST:
        return value
    if cell:
        cure = "Write a plain number of pixels, such as 1250."
        table.problems.add("Coordinates that cannot be read", f'"{cell}" ({table.where(row)})', cure)
    return math.nan
