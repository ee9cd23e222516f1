"""QuPath's GeoJSON and measurement tables. Both count from the top left of the picture as QuPath shows it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....core.settings.sources import SourceSettings
from ...tabular.file_kinds import extension
from ...tabular.headings import PATH
from ...tabular.roles import flagged_columns, read_table
from ...tabular.sheets import TEXT_TABLES
from ...tabular.spelling import heading
from .drawing import CLASS, Drawing, Shape, Unit, ring

_CELLS = ("cell", "detection", "PathCellObject", "PathDetectionObject")
_CENTROID = re.compile(r"centroid([xy])(px|[μu]m)")
_OWN_COLUMNS = re.compile(r"image|objectid|objecttype|name|parent|roi|num.*|.*(px|[μu]m|mm)\d?")


def is_geojson(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and first.get("type") in ("Feature", "FeatureCollection")


def read_geojson(file: Path, content: Any) -> list[Drawing]:
    features = content if isinstance(content, list) else content.get("features", [content])
    shapes = []
    for feature in features:
        about = feature.get("properties") or {}
        is_cell = any(
            kind in _CELLS for kind in (about.get("objectType"), about.get("object_type"), feature.get("id"))
        )
        for shape in _shapes(feature["geometry"] or {"type": ""}):
            shape.fields, shape.is_cell = {CLASS: _class_of(about)}, is_cell
            shapes.append(shape)
    plain = re.sub(r"[-_. ]+(annotations?|detections?|objects|cells)$", "", file.stem, flags=re.IGNORECASE)
    return [Drawing(file, [file.stem, plain], shapes, from_scanned_area=True)]


def _class_of(about: dict[str, Any]) -> str:
    given = next(
        (about[key] for key in ("classification", "label", "class") if about.get(key) is not None), ""
    )
    if isinstance(given, dict):
        return str(given.get("name") or ": ".join(given.get("names", [])))
    return str(given)


def _shapes(geometry: dict[str, Any]) -> Iterator[Shape]:
    """One shape for each separate part of a geometry."""
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _shapes(part)
    elif kind.startswith("Multi"):
        for part in geometry["coordinates"]:
            yield from _shapes({"type": kind.removeprefix("Multi"), "coordinates": part})
    elif kind == "Point":
        yield Shape({}, [ring([geometry["coordinates"]])])
    elif kind == "Polygon" and geometry["coordinates"]:
        yield Shape({}, [ring(part) for part in geometry["coordinates"]])
    else:
        yield Shape({}, left_out="line, or no shape")


def _mentions_centroids(file: Path) -> bool:
    """A quick look, so that an ordinary manifest is not read twice."""
    if extension(file.name) not in TEXT_TABLES:
        return False
    try:
        with file.open("rb") as stream:
            return bool(re.search(rb"centroid[ _]x", stream.read(1 << 16), re.IGNORECASE))
    except OSError:
        return False


def read_measurement_table(file: Path, settings: SourceSettings) -> list[Drawing] | None:
    """A point for each row, in µm or in pixels as the headings say. None for any other kind of file."""
    if settings.path_column or not _mentions_centroids(file):
        return None
    table = read_table(file, settings)
    found = {
        match[1]: (column, match[2])
        for column in table.spare()
        if (match := _CENTROID.fullmatch(column.heading))
    }
    images = table.find(PATH)
    if (
        found.keys() != {"x", "y"}
        or found["x"][1] != found["y"][1]
        or [c.heading for c in images] != ["image"]
    ):
        return None
    asked = set(map(heading, flagged_columns(settings)))
    # The measurements are of no use here, and there may be hundreds.
    kept = [
        column
        for column in table.spare()
        if column.heading in asked or not (":" in column.name or _OWN_COLUMNS.fullmatch(column.heading))
    ]
    unit = Unit.PIXELS if found["x"][1] == "px" else Unit.MICRONS
    drawings: dict[str, Drawing] = {}
    for row, name in enumerate(images[0].cells):
        if name not in drawings:
            # A file that holds several pictures has the series after its name.
            drawings[name] = Drawing(file, [name, name.partition(" - ")[0]], [], unit, from_scanned_area=True)
        shape = Shape({column.name: column.cells[row] for column in kept}, is_cell=True)
        cells = [found[axis][0].cells[row] for axis in "xy"]
        if not all(cell and cell != "NaN" for cell in cells):
            shape.left_out = "no coordinates"
        else:
            try:
                shape.rings = [ring([cell.replace(",", ".") for cell in cells])]
            except ValueError:
                cure = "Write a plain number, such as 1250.5."
                table.problems.add("Coordinates that cannot be read", table.where(row), cure)
        drawings[name].shapes.append(shape)
    table.check()
    return list(drawings.values())
