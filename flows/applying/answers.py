"""A model's answer for each image, slide or patient of new data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix, Vector
from ...core.errors import InputError, counted, some
from ...evaluation.plan.cohort import merged_labels
from ...evaluation.saved.memory import file_codes, number_codes
from ...evaluation.saved.predictor import SavedModel
from ...evaluation.stats.metrics import margins
from ...evaluation.units.bags import IMAGE, PATIENT, SLIDE, bag_labels, bags_of, first_rows, mixed_labels
from ...evaluation.units.clinical import CLINICAL_VIEW, clinical_cells
from ...store.format.dataset import failed_rows, is_readable
from ...store.patients.codes import marker_columns
from ...store.patients.groups import group_numbers
from .new_data import Batch, NewData

TOP_IMAGES = [f"top_image_{place}" for place in (1, 2, 3)]
MARKS = np.array(["", "patient", "image"])


@dataclass
class Answers:
    table: pd.DataFrame
    """One row a unit: the data's own columns, the model's, `trained_on`, and `truth`, which is the label as
    one of the model's classes, or empty. A bag also has its name under the unit, `images` and TOP_IMAGES."""
    scores: Matrix
    """(units, classes), NaN for a unit with no usable image."""
    groups: Indices
    notes: list[str]
    bags: Indices
    """For each row of the data, its row in `table`."""
    evidence: Matrix
    """(rows of the data, classes), as `SavedModel.evidence` gives it, and NaN for a row that was not used."""


def answer(model: SavedModel, data: NewData, *, separate_numbering: bool = False) -> Answers:
    """Go through the data once. A slide or patient is held in memory only until its last row has come."""
    bags, names = _bags(model, data)
    codes = file_codes(data.rows["id"]).to_numpy(object, copy=True)
    scores, unfamiliar = np.full((bags.max() + 1, len(model.classes)), np.nan), np.zeros(bags.max() + 1, bool)
    evidence = np.full((len(bags), len(model.classes)), np.nan, np.float32)
    for chosen, features in _unit_features(model, data, bags):
        if model.reading.imported and model.views:
            codes[chosen] = number_codes([features[name] for name in model.views])
        if model.unit == IMAGE:
            scores[chosen], unfamiliar[chosen] = model.score(features)
            evidence[chosen] = margins(scores[chosen])
        else:
            bag = bags[chosen[:1]]
            scores[bag], unfamiliar[bag], evidence[chosen] = model.examine(features)

    rows, done = data.rows, ~np.isnan(scores[:, 0])
    failed = failed_rows(rows).drop_duplicates(["path", "error"])
    problems = (failed["path"] + " (" + failed["error"] + ")").tolist()
    if not done.any():
        raise InputError(f"No image could be used: {some(problems, 3)}.")
    notes = [f"{counted(len(problems), 'image')} could not be read: {some(problems)}."] if problems else []
    marks = model.trained_on.marks(rows, pd.Series(codes, rows.index), patients=not separate_numbering)
    table = rows.assign(truth=_as_classes(model, rows["label"]), trained_on=marks)
    if model.unit != IMAGE:
        table = _by_bag(model, table, bags, names, notes)
    predicted = model.table(scores[done], unfamiliar[done]).set_axis(np.flatnonzero(done))
    predicted = predicted.astype(dict.fromkeys(predicted.select_dtypes(bool), "boolean"))
    table = table.join(predicted).fillna({"prediction": ""})
    table["truth"] = table["truth"].where(table["truth"].isin(model.classes), "")
    if model.unit != IMAGE:
        called = pd.Index(model.classes).get_indexer(pd.Index(table["prediction"]))
        table[TOP_IMAGES] = _top_images(rows, bags, evidence[np.arange(len(bags)), called[bags]])
    groups = group_numbers(rows)[first_rows(bags)]
    return Answers(table, scores, groups, [*notes, *data.notes], bags, evidence)


def _top_images(rows: pd.DataFrame, bags: Indices, evidence: Vector) -> Matrix:
    """(bags, 3): the names of each bag's rows with the most evidence, and nothing where it has fewer."""
    order = np.lexsort((-evidence, bags))
    place = np.arange(len(order)) - np.searchsorted(bags[order], bags[order])
    kept = (place < len(TOP_IMAGES)) & ~np.isnan(evidence[order])
    top, names = rows.iloc[order[kept]], np.full((bags.max() + 1, len(TOP_IMAGES)), "", object)
    names[bags[order[kept]], place[kept]] = top["path"].where(
        top["box"] == "", top["path"] + "@" + top["box"]
    )
    return names


def _unit_features(
    model: SavedModel, data: NewData, bags: Indices
) -> Iterator[tuple[Indices, dict[str, Any]]]:
    """Row numbers with the model's features: a batch of images, or one slide's or patient's rows."""
    cells = clinical_cells(data.rows, model.reading.clinical, "The data")
    for chosen, features in data.batches(bags) if model.unit == IMAGE else _whole_bags(data, bags):
        if len(chosen):
            yield chosen, features | ({CLINICAL_VIEW: cells.iloc[chosen]} if model.reading.clinical else {})


def _whole_bags(data: NewData, bags: Indices) -> Iterator[Batch]:
    waiting: dict[int, list[Batch]] = defaultdict(list)
    come = np.zeros(bags.max() + 1, np.intp)
    for chosen, features in data.batches(bags):
        for own in pd.Series(chosen).groupby(bags[chosen]).indices.values():
            bag = int(bags[chosen[own[0]]])
            waiting[bag].append((chosen[own], {name: rows[own] for name, rows in features.items()}))
            come[bag] += len(own)
        usable = np.bincount(bags, is_readable(data.rows).to_numpy())
        for bag in [bag for bag in waiting if come[bag] >= usable[bag]]:
            numbers, parts = zip(*waiting.pop(bag), strict=True)
            yield (
                np.concatenate(numbers),
                {name: np.vstack([part[name] for part in parts]) for name in parts[0]},
            )


def _bags(model: SavedModel, data: NewData) -> tuple[Indices, list[str]]:
    """The number of each row's image, slide or patient, and the names of the slides or patients."""
    rows = data.rows
    if model.unit == IMAGE:
        return np.arange(len(rows)), []
    unknown = rows[["group", *marker_columns(rows)]].eq("").all(axis=1) | (data.group_kind == SLIDE)
    if unknown.all() and (rows["slide"] == "").all() and rows["path"].nunique() == 1:
        return np.zeros(len(rows), np.intp), [rows["path"].iloc[0]]
    if model.unit == PATIENT and unknown.any():
        cure = "Give the patients with --group-column or --group-pattern, or in a --manifest."
        if len(loose := rows["path"][unknown & (rows["slide"] == "") & (rows["group"] == "")]):
            raise InputError(
                f"The model predicts for patients, and none is known for {loose.iloc[0]}. {cure}"
            )
        data.notes.append(f"Each slide with no known patient was predicted alone. {cure}")
        rows = rows.assign(group=rows["group"].mask(unknown & (rows["group"] == ""), rows["slide"]))
    return bags_of(rows, model.unit, data.group_kind)


def _as_classes(model: SavedModel, labels: pd.Series) -> pd.Series:
    """Labels under the comparison's --merge-labels, and spelled as its classes are."""
    merged = merged_labels([label for label in labels.unique() if label], model.reading.merge_labels, False)
    known = [*model.classes, *(label for grade in model.reading.grades for label in grade)]
    spelled = {name.casefold(): name for name in known}
    own = {
        label: spelled.get(label.casefold()) or spelled.get(new.casefold(), new)
        for label, new in merged.items()
    }
    return labels.map(own | {"": ""})


def _by_bag(
    model: SavedModel, rows: pd.DataFrame, bags: Indices, names: list[str], notes: list[str]
) -> pd.DataFrame:
    labels, usable = bag_labels(rows["truth"], bags, model.reading.grades), is_readable(rows)
    if mixed := mixed_labels(model.unit, names, labels):
        notes.append(f"{mixed} They were not scored.")
    labels = pd.Series(labels, dtype="str").fillna("")
    marks = pd.Series(pd.Index(MARKS).get_indexer(pd.Index(rows["trained_on"]))).groupby(bags).max()
    return pd.DataFrame(
        {
            model.unit: names,
            "group": rows["group"].to_numpy()[first_rows(bags)] if model.unit != PATIENT else "",
            "images": usable.groupby(bags).sum(),
            "label": labels,
            "truth": labels,
            "trained_on": MARKS[marks],
            "error": rows["error"].mask(usable).groupby(bags).first().fillna(""),
        }
    )
