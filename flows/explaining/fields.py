"""The evidence of a slide's tiles, or of a field's regions, over a small picture of the whole."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Matrix, Vector
from ...evaluation.saved.predictor import SavedModel
from ...extractors.images.heat import AGAINST, FOR, Colour, fit_to_side, scale_evidence, with_boxes
from ...extractors.images.reading import RowId, read_picture
from ...extractors.slides.reader import Slide
from ...report.explanation import Overview
from ..prediction import bit_depth_of
from .folder import Folder, file_name

SIDE = 1200
CLASS_COLOURS = (
    *((0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167), (230, 159, 0)),
    *((86, 180, 233), (120, 60, 170), (140, 86, 40), (200, 190, 20), (30, 30, 30)),
)


class Tints(NamedTuple):
    classes: list[tuple[str, Colour]]
    strengths: Vector
    """From 0 to 1."""


def for_and_against(name: str, evidence: Vector) -> Tints:
    """The rows of one slide or patient, by their evidence for its predicted class.

    Only the differences between a bag's rows have a meaning, so its middle row is the zero.
    """
    centred = scale_evidence(evidence - np.median(evidence))
    sides = (f"less for {name}", AGAINST), (f"more for {name}", FOR)
    return Tints([sides[bool(value > 0)] for value in centred], np.abs(centred))


def by_prediction(model: SavedModel, table: pd.DataFrame) -> Tints:
    """Rows that were each predicted on their own."""
    colours = {name: CLASS_COLOURS[n % len(CLASS_COLOURS)] for n, name in enumerate(model.classes)}
    chances = [row[f"p_{row['prediction']}"] for row in table.to_dict("records")]
    return Tints([(name, colours[name]) for name in table["prediction"]], 0.8 * np.array(chances))


def overview(
    model: SavedModel, rows: pd.DataFrame, evidence: Matrix, tints: Tints, folder: Folder
) -> Overview:
    """Draw the boxes of one file, and write them for QuPath. Raises UnreadableImage."""
    first, boxes = rows.iloc[0], np.array(rows["box"].str.split(",").tolist(), int)
    id, origin = RowId.parse(first["id"]), (0, 0)
    if first.get("stamp"):
        with Slide(first["file"]) as slide:
            image, width, origin = slide.overview(SIDE), slide.size[0], slide.origin
    else:
        whole = read_picture(first["file"], id.file_id, bit_depth_of(model)).image
        image, width = fit_to_side(whole, min(SIDE, max(whole.size))), whole.width
    name, colours = file_name(int(rows.index[0]), first["path"]), [colour for _, colour in tints.classes]
    tinted = with_boxes(image, boxes * image.width / width, colours, tints.strengths)
    headings = [f"evidence for {label}" for label in model.classes]
    measured = [dict(zip(headings, own, strict=True)) for own in evidence.astype(float).round(5).tolist()]
    return Overview(
        first["path"],
        folder.picture(f"{name}-whole", image),
        folder.picture(f"{name}-evidence", tinted),
        folder.geojson(
            name, boxes - np.tile(origin, 2), tints.classes, measured, "tile" if id.tile else "detection"
        ),
        dict(sorted(set(tints.classes))),
    )
