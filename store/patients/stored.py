"""The search for patients in a stored dataset, from what it holds: paths, slide names and features."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import counted
from ...core.settings.sources import NO_PATTERN
from ..feature_store import FeatureStore
from ..format.dataset import MARKER, Dataset, readable_rows
from ..labels.earlier import NUMBERED
from ..tabular.spelling import tidy_ids
from .candidates import COLUMN
from .evidence import Features
from .groups import group_numbers
from .marking import Marked, search_patients
from .record import Record
from .value_kinds import MAGNIFICATION

MOST_VIEWS = 4


def stored_features(store: FeatureStore, dataset: Dataset, ids: pd.Series) -> Features:
    """A reader of the features behind these ids, in the dataset's first views."""
    views = [store.view(entry["hash"]) for entry in list(dataset.views.values())[:MOST_VIEWS]]
    return lambda wanted: [view.read(ids.iloc[wanted]) for view in views]


def check_stored(store: FeatureStore, dataset: Dataset, *, search_names: bool = True) -> Marked:
    """A dataset's readable rows with one spelling for each group, and with the markers that it lacks."""
    rows = readable_rows(dataset.rows).reset_index(drop=True)
    kind, earlier = dataset.about.get("group_kind") or "", Record.of(dataset.about)
    record = earlier.told([], None if search_names else NO_PATTERN)
    rows = rows.drop(
        columns=[MARKER + name for name in earlier.markers.keys() - record.markers.keys()], errors="ignore"
    )
    record = replace(record, markers={n: found for n, found in record.markers.items() if MARKER + n in rows})
    remarks = ()
    places, names = pd.factorize(rows["group"])
    if (given := set(names) - {""}) and all(map(MAGNIFICATION.fullmatch, given)):
        rows, kind = rows.assign(group=""), ""
        remarks = (f"The groups stored with {dataset.name} are magnifications, so they were not used.",)
    else:
        rows = rows.assign(group=pd.array(tidy_ids(names.tolist()), "str").take(places))
    marked = Marked(rows, kind if (rows["group"] != "").any() else "", record, remarks)
    return search_patients(marked, stored_features(store, dataset, rows["id"]))


def without_patient(marked: Marked) -> np.ndarray:
    """A mask of the rows whose patient is blank although others of their class have one.

    Such a row may well belong to one of those patients, as when an id is typed on the first row only.
    """
    rows = marked.rows
    known = rows["group"] != ""
    if not known.any():
        columns = [MARKER + n for n, found in marked.record.markers.items() if found["source"] == COLUMN]
        known = rows[columns].ne("").any(axis=1)
        if known.mean() < 0.5:
            return np.zeros(len(rows), bool)
    if known.all():
        return np.zeros(len(rows), bool)
    expected = rows["label"].isin(rows["label"][known]).to_numpy()
    known |= rows[[MARKER + name for name in marked.record.markers]].ne("").any(axis=1)
    groups = group_numbers(rows)
    return expected & ~np.isin(groups, groups[known])


def describe(marked: Marked) -> dict[str, Any]:
    """For a report: what was given, found, ignored and searched. It names no patient and no file."""
    rows, record = marked.rows, marked.record
    found = [
        {"what": each["what"], "groups": len(set(rows[MARKER + name].unique()) - {""}), "why": each["why"]}
        for name, each in record.markers.items()
    ]
    ignored = [f'the column "{name}"' for name in record.ignored_columns]
    searched = [counted(len(record.searched_columns), "unused column")] if record.searched_columns else []
    names = ignored if record.names_ignored else searched
    if record.names_ignored or not rows["path"].str.fullmatch(NUMBERED).all():
        names.append("the file names")
    if rows["path"].str.contains("/", regex=False).any() and not record.names_ignored:
        names.append("the folders")
    if (rows["slide"] != "").any():
        names.append("the slide names")
    return {"kind": marked.group_kind, "found": found, "ignored": ignored, "searched": searched}
