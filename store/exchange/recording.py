"""Storing an import, with all that its dataset knows of corrections and patients."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Indices
from ...core.errors import InputError
from ...core.files import safe_name
from ...core.progress import progress
from ..feature_store import FeatureStore
from ..format.dataset import MARKER, Dataset, table
from ..labels.corrections import keep_annotations
from ..patients.marking import mark_patients
from ..patients.record import Record
from ..sources.listing import UNUSED
from ..upkeep.repair import repair
from .imported import not_removed
from .incoming_rows import Incoming
from .remembered import columns_to_remember, without_label_column

_OF_THE_ROWS = ("group_kind", "patients", "labelled_by", "tiles", "site_column", "allowed_columns")
"""What an export's `about` says that still holds when its features were edited."""


def record_import(
    store: FeatureStore, name: str, incoming: Incoming, before: Dataset | None, parents: tuple[str, ...]
) -> Dataset:
    if before:
        _require_overlap(before, incoming.rows.iloc[incoming.starts[:-1]])
    exported = (
        incoming.export.bundle.provenance.get("dataset", {}).get("about", {}) if incoming.export else {}
    )
    inherited = {key: value for key, value in exported.items() if incoming.is_intact or key in _OF_THE_ROWS}
    rows, about, notes = keep_annotations(
        store, before, incoming.rows, inherited | incoming.about, incoming.settings, incoming.roles
    )
    incoming.notes += notes
    if "labelled_by" in incoming.about:  # A table has replaced any labels that an export brought.
        about = without_label_column(about)
    about |= columns_to_remember(incoming.settings, before)
    if (
        before
        and not incoming.export
        and "labelled_by" not in before.about
        and (before.rows["label"] != "").any()
    ):
        # A dataset that was scored row by row goes on being so.
        about.pop("labelled_by", None)
    rows, about = _with_patients(
        store, name, incoming, table(rows).join(_unused_columns(rows)), about, before
    )

    edited = incoming.export if not incoming.is_intact else None
    keep = not_removed(store, name, rows, edited.rows["id"].iloc[edited.order] if edited else None)
    if not keep.any():
        raise InputError("Every one of these rows was taken out of the store with `fusebank store rm`.")
    if incoming.is_intact:
        views, failed = _put_export(store, incoming, rows, keep)
        rows = pd.concat([table(rows[keep]), failed], ignore_index=True)
    else:
        views, rows = _put_features(store, incoming, rows, keep), rows[keep]
    return store.commit(Dataset(name, table(rows), views, about, parents=parents))


def _require_overlap(before: Dataset, rows: pd.DataFrame) -> None:
    try:
        before.require_overlap(rows["id"])
    except InputError as error:
        if not rows["path"].isin(before.rows["path"]).any():
            raise
        cure = "To add clinical columns to its rows, use `fusebank store annotate` with --clinical."
        raise InputError(f"{error} {cure}") from None


def _unused_columns(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[[name for name in rows.columns if name.startswith(UNUSED)]]


def _with_patients(
    store: FeatureStore,
    name: str,
    incoming: Incoming,
    rows: pd.DataFrame,
    about: dict[str, Any],
    before: Dataset | None,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Look for patients with one row for each slide, and give its tiles what is found."""
    settings, starts = incoming.settings, incoming.starts
    told = settings.ignore_column or settings.group_pattern or settings.group_column or settings.manifest
    if incoming.export:
        if incoming.is_intact and not (before or told or incoming.export.table.describe()):
            return rows, about | {"group_kind": incoming.group_kind}
        known = before or Dataset(name, incoming.export.rows, {}, about)
        record, theirs = Record.of(known.about), Record.of(about)
        record = replace(record, markers=theirs.markers | record.markers)
        before = replace(known, about=known.about | {"patients": record.stored()})
    firsts = rows.iloc[starts[:-1]].reset_index(drop=True)
    if incoming.slides:
        firsts = firsts.assign(path=firsts["slide"], box="")
    marked = mark_patients(
        store,
        firsts,
        before,
        group_kind=incoming.group_kind,
        views=incoming.matrices,
        settings=settings,
        patient_columns=incoming.patient_columns,
    )
    incoming.notes += marked.notes
    spread = np.repeat(np.arange(len(firsts)), np.diff(starts))
    names = [
        n for n in marked.rows.columns if n in ("group", "slide", "site", "held_out") or n.startswith(MARKER)
    ]
    found = {column: marked.rows[column].array.take(spread) for column in names}
    return table(rows).assign(**found), about | marked.about


def _put_features(
    store: FeatureStore, incoming: Incoming, rows: pd.DataFrame, keep: Indices
) -> dict[str, dict[str, Any]]:
    if len(set(map(safe_name, incoming.identities))) < len(incoming.identities):
        raise InputError("The views need names that differ in letters or digits. Rename one.")
    views = {name: store.create_view(identity) for name, identity in incoming.identities.items()}
    # The index is searched once, and slides that the store has already are not read again.
    todo, wanted = {}, keep & ~rows["id"].where(keep).duplicated().to_numpy()
    for name, view in views.items():
        repair(view, rows["id"][wanted])
        todo[name] = wanted & ~view.holds(rows["id"])
    needed = np.any(list(todo.values()), axis=0)
    with progress("Importing", int(needed.sum())) as advance:
        for part, matrices in incoming.batches(needed):
            for name, matrix in matrices.items():
                if (new := todo[name][part]).any():
                    views[name].write(rows["id"].iloc[part][new], matrix if new.all() else matrix[new])
            advance(int(needed[part].sum()))
    return {
        safe_name(name): {"hash": view.hash}
        | ({"columns": columns} if (columns := incoming.columns[name]) else {})
        for name, view in views.items()
    }


def _put_export(
    store: FeatureStore, incoming: Incoming, rows: pd.DataFrame, keep: Indices
) -> tuple[dict[str, dict[str, Any]], pd.DataFrame]:
    """Store an intact export under its own ids and views. Gives those views, and its unreadable rows."""
    assert incoming.export
    bundle, order = incoming.export.bundle, incoming.export.order[keep]
    for key, identity in bundle.provenance["identities"].items():
        matrix = bundle.matrices[key]
        whole = np.array_equal(order, np.arange(len(matrix)))
        store.put(identity, rows["id"][keep].tolist(), matrix if whole else matrix[order])
    return bundle.provenance["dataset"]["views"], table(bundle.provenance["failed"])
