"""The rows and features of an import once they are read, and the ids that the rows get."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix
from ...core.digests import digest_of
from ...core.settings.sources import ColumnSettings
from ..labels.earlier import NUMBERED
from ..tabular.column_roles import ColumnRoles
from .exported import Export
from .feature_columns import Source, ViewPart
from .imported import row_ids, with_new_ids
from .slide_features import SlideFeatures
from .tiles import have_the_same_tiles, prefer_coordinates, tile_rows

BATCH_BYTES = 128 << 20


@dataclass
class Incoming:
    rows: pd.DataFrame
    """As a dataset's, with `unused:` columns besides."""
    matrices: dict[str, Matrix]
    """By view: float32 and finite, row for row. For tiles, it has each slide's mean instead."""
    identities: dict[str, dict[str, Any]]
    columns: dict[str, list[str] | None]
    """By view: the features' names, where they have any."""
    settings: ColumnSettings
    """As given, with the columns that the dataset remembers."""
    group_kind: str = ""
    patient_columns: list[str] = field(default_factory=list)
    about: dict[str, Any] = field(default_factory=dict)
    roles: list[ColumnRoles] = field(default_factory=list)
    """Sentences on the role of each column."""
    notes: list[str] = field(default_factory=list)
    slides: dict[str, list[SlideFeatures]] = field(default_factory=dict)
    """By view, where the rows are tiles."""
    averaged: bool = False
    """Whether there were tiles, and each slide's were averaged."""
    export: Export | None = None
    """The export that the rows come from, if they do."""
    is_intact: bool = False
    """Whether the export is all there is, with its features untouched, so that the rows keep their ids."""

    @property
    def widths(self) -> dict[str, int]:
        return {view: matrix.shape[1] for view, matrix in self.matrices.items()}

    @property
    def starts(self) -> Indices:
        """For each row of `matrices`, the first of `rows` that it stands for. The count of rows follows."""
        counts = [slide.count for slide in next(iter(self.slides.values()), [])]
        return np.cumsum([0, *counts]) if counts else np.arange(len(self.rows) + 1)

    def batches(self, wanted: Indices | None = None) -> Iterator[tuple[slice, dict[str, Matrix]]]:
        """The features of the rows in order. Tiles are read a few whole slides at a time.

        `wanted` is a mask of rows. A batch without any of them is not read.
        """
        if not self.slides:
            yield slice(0, len(self.rows)), self.matrices
            return
        starts, most = self.starts, BATCH_BYTES // (4 * max(self.widths.values()))
        first = 0
        while first < len(starts) - 1:
            end = max(first + 1, int(np.searchsorted(starts, starts[first] + most, "right")) - 1)
            part = slice(int(starts[first]), int(starts[end]))
            if wanted is None or wanted[part].any():
                yield part, {view: _stack_slides(slides[first:end]) for view, slides in self.slides.items()}
            first = end


def _stack_slides(slides: list[SlideFeatures]) -> Matrix:
    matrix, row = np.empty((sum(slide.count for slide in slides), len(slides[0].mean)), np.float32), 0
    for slide in slides:
        matrix[row : row + slide.count] = slide.features()
        row += slide.count
    return matrix


def identify_rows(
    found: Incoming, sources: list[Source], parts: list[tuple[Source, ViewPart]], *, tiles: bool
) -> None:
    """Give the rows their ids, and make a row of each tile where the sources have tiles."""
    slides = {part.view: [part.slides[row] for row in source.order] for source, part in parts if part.slides}
    if slides:
        found.rows["slide"] = [slide.path.stem for slide in next(iter(slides.values()))]
    has_tiles = any(slide.count > 1 for view in slides.values() for slide in view)
    if has_tiles and tiles and len(slides) == len(parts) and have_the_same_tiles(slides):
        found.slides = slides
        if not found.group_kind:
            found.rows["group"], found.group_kind = found.rows["slide"], "slide"
        found.rows = tile_rows(found.rows, slides, digest_of(found.identities))
        found.about["tiles"] = {"unit": prefer_coordinates(slides)[0].unit}
        if found.about.get("labelled_by") != "patient":
            found.about["labelled_by"] = "slide"
        return
    found.averaged = has_tiles
    if has_tiles and tiles:
        found.notes.append(
            "The sources do not all have the same tiles, so each slide's tiles are averaged. "
            "To keep the tiles, import each folder under a name of its own."
        )
    if found.export and len(sources) == 1 and found.export.bundle.is_sealed:
        found.is_intact = True
        return
    if found.export and len(sources) == 1:
        found.notes.insert(
            0, "The file was changed after its export, so its rows are no longer tied to their images."
        )
    found.rows = with_new_ids(found.rows, row_ids(found.matrices, found.identities))
    if found.about.get("labelled_by") == "image" and _are_instances(found.rows):
        found.about["labelled_by"] = "slide"


def _are_instances(rows: pd.DataFrame) -> bool:
    """Whether the rows have no names of their own, only slides, each with several rows and one label."""
    if (rows["slide"] == "").any() or not rows["path"].str.fullmatch(NUMBERED).all():
        return False
    slides = rows.drop_duplicates(["group", "slide"])
    return len(rows) > len(slides) == len(rows.drop_duplicates(["group", "slide", "label"]))
