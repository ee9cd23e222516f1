"""From a results folder and new data to a page that shows what the model looked at."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ...core.arrays import Matrix
from ...core.csv_out import write_csv
from ...core.errors import InputError, counted, some
from ...core.files import status_of
from ...core.progress import progress
from ...core.settings.explaining import ExplainSettings
from ...evaluation.saved.predictor import SavedModel
from ...evaluation.units.bags import IMAGE
from ...extractors.images.decode import UnreadableImage
from ...extractors.images.heat import with_map
from ...extractors.plans import Models
from ...report.explanation import Explained, Figure, write_explanation
from ...store.feature_store import FeatureStore
from ..applying.answers import Answers, answer
from ..applying.new_data import read_new_data
from ..prediction import chosen_model
from .closeups import Closeups
from .fields import Tints, by_prediction, for_and_against, overview
from .folder import Folder
from .similar import similar_images

TOP_ROWS = 6
FEWEST_TO_AVERAGE = 5
TABLE = "explanations.csv"


@dataclass
class Explanation:
    out: Path
    page: Path
    candidate: str
    table: pd.DataFrame
    """As in TABLE: a row for each picture that is shown close up. Its files are named from `out`."""
    notes: list[str]


def explain_predictions(settings: ExplainSettings) -> Explanation:
    folder, model = Folder(settings.out or Path("explanation")), chosen_model(settings)
    if model.reading.imported or not model.views or not all(view["spec"] for view in model.views.values()):
        raise InputError(
            "This model takes imported features or clinical columns alone, so no map of a picture can be "
            "made. Use predict, which names the rows that count most."
        )
    status_of(settings.data)
    models = Models()
    data = read_new_data(model, settings, [folder.path], models=models)
    answers = answer(model, data, separate_numbering=settings.separate_numbering)
    rows = data.rows[~np.isnan(answers.evidence[:, 0])]
    folder.clear()
    closeups, entries, wanted = Closeups(model, settings, folder, models), [], {}
    parts = list(_parts(model, rows, answers))
    with progress("Drawing", len(parts)) as advance:
        for own in parts:
            entry, tops = _entry(model, own, answers, folder, closeups.problems)
            entries.append(entry)
            wanted |= {row: (entry, code) for row, code in tops}
            advance(1)

    maps: dict[str, list[Matrix]] = defaultdict(list)
    firsts = []
    for found in closeups.of(rows.loc[list(wanted)], np.array([code for _, code in wanted.values()])):
        entry = wanted[found.row][0]
        if not entry.closeups:
            firsts.append((entry, rows["id"][found.row], found.features))
        entry.closeups.append(found.closeup)
        if found.shown is not None:
            maps[found.closeup.name].append(found.shown.astype(np.float32))
    notes = list(answers.notes)
    if closeups.problems:
        notes.append(
            f"{counted(len(closeups.problems), 'image')} could not be drawn: {some(closeups.problems)}."
        )
    if firsts:
        owners, ids, features = zip(*firsts, strict=True)
        similar = similar_images(model, FeatureStore(settings.store), ids, np.stack(features), folder, notes)
        for entry, figures in zip(owners, similar, strict=True):
            entry.similar = figures
    table = pd.DataFrame([line for entry in entries for line in _lines(entry)])
    write_csv(table, folder.path / TABLE)
    page = write_explanation(folder.path, model.candidate.label, entries, _averages(maps, folder), notes)
    return Explanation(folder.path, page, model.candidate.label, table, notes)


def _parts(model: SavedModel, rows: pd.DataFrame, answers: Answers) -> Iterator[pd.DataFrame]:
    """The rows of each entry of the page: a slide or patient, a whole image, or the regions of one file."""
    key = answers.bags[rows.index] if model.unit != IMAGE else [rows["path"], rows["box"] == ""]
    return (own for _, own in rows.groupby(key, sort=False))


def _entry(
    model: SavedModel, rows: pd.DataFrame, answers: Answers, folder: Folder, problems: list[str]
) -> tuple[Explained, list[tuple[int, int]]]:
    """The entry with its overviews, and the rows to show close up, each with the number of its class."""
    table, evidence = answers.table.iloc[answers.bags[rows.index]], answers.evidence[rows.index]
    said, codes = table.iloc[0], pd.Index(model.classes).get_indexer(pd.Index(table["prediction"]))
    own = evidence[np.arange(len(rows)), codes]
    order = np.argsort(-own, kind="stable")
    if model.unit == IMAGE and rows["box"].iloc[0]:
        counts = {str(name): count for name, count in table["prediction"].value_counts().items()}
        entry, tints = Explained(said["path"], counts=counts), by_prediction(model, table)
        # Each class that was found takes its turn, so that a few abnormal cells are not crowded out.
        order = order[np.argsort(pd.Series(order).groupby(codes[order]).cumcount(), kind="stable")]
    else:
        name, tints = said["prediction"], for_and_against(said["prediction"], own)
        title = said["path" if model.unit == IMAGE else model.unit]
        entry = Explained(title, name, float(said[f"p_{name}"]), said["label"])
    entry.unfamiliar = bool(table["unfamiliar"].mean() > 0.5)
    entry.trained_on = bool((table["trained_on"] == "image").any())
    boxed = np.flatnonzero(rows["box"] != "")
    for path, places in pd.Series(boxed).groupby(rows["path"].to_numpy()[boxed]):
        tinted = Tints([tints.classes[n] for n in places], tints.strengths[places])
        try:
            entry.overviews.append(overview(model, rows.iloc[places], evidence[places], tinted, folder))
        except UnreadableImage as error:
            problems.append(f"{path} ({error})")
    return entry, list(
        zip(rows.index[order[:TOP_ROWS]].tolist(), codes[order[:TOP_ROWS]].tolist(), strict=True)
    )


def _averages(maps: dict[str, list[Matrix]], folder: Folder) -> list[Figure]:
    """Each class's mean map. Tissue lies anywhere, so a hot spot here is something fixed, such as a label."""
    means = {
        name: np.mean(own, axis=0) for name, own in sorted(maps.items()) if len(own) >= FEWEST_TO_AVERAGE
    }
    blank = Image.new("RGB", (200, 200), (235, 235, 235))
    return [
        Figure(
            folder.picture(f"average-{number}", with_map(blank, mean)), name, counted(len(maps[name]), "map")
        )
        for number, (name, mean) in enumerate(means.items(), 1)
    ]


def _lines(entry: Explained) -> Iterator[dict[str, Any]]:
    for closeup in entry.closeups:
        x, y = closeup.peak or (None, None)
        yield {
            "name": entry.title,
            "path": closeup.path,
            "box": closeup.box,
            "prediction": closeup.name,
            "probability": closeup.probability if entry.probability is None else entry.probability,
            "peak_x": x,
            "peak_y": y,
            "picture": closeup.picture,
            "overlay": closeup.overlay,
            "map": closeup.map,
            "geojson": next((view.geojson for view in entry.overviews if view.path == closeup.path), ""),
        }
