"""Features that were made elsewhere: checking them, and telling their rows apart."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix
from ...core.digests import digest, digest_of
from ...core.errors import InputError, some
from ...core.files import safe_name
from ...core.settings.sources import ColumnSettings
from ..feature_store import FeatureStore
from ..format.dataset import Dataset, copy_pairs, table, with_copies
from ..format.identity import IMPORTED, ViewIdentity
from ..patients.marking import mark_patients
from ..sources.listing import UNUSED
from ..tabular.headings import PATIENT_HEADINGS
from ..tabular.spelling import heading

SPARE_BITS = 10


def add_features(
    store: FeatureStore,
    name: str,
    views: Mapping[str, Matrix],
    rows: Any,
    blocks: Mapping[str, Sequence[int]] | None,
    *,
    group_kind: str,
    replace: bool,
) -> Dataset:
    """Store the views' rows under ids made from their numbers, and record the dataset.

    Columns that a dataset does not store are searched for patients first, as in an import.
    """
    given = pd.DataFrame(rows)
    known = table(given)
    unnamed = known["path"] == ""
    known.loc[unnamed, "path"] = [f"row {number + 1}" for number in np.flatnonzero(unnamed)]
    matrices = {key: checked_view(key, matrix, known["path"].tolist()) for key, matrix in views.items()}
    if not matrices or len(set(map(safe_name, matrices))) < len(matrices):
        raise InputError("Features need one view or more, with names that differ in letters or digits.")
    identities = {
        key: imported_identity(key, (blocks or {}).get(key, matrix.shape[1:]))
        for key, matrix in matrices.items()
    }
    ids = row_ids(matrices, identities)
    about = {"group_kind": group_kind if (known["group"] != "").any() else ""}
    if unused := {UNUSED + str(n): given[n].astype("str").fillna("").array for n in given if n not in known}:
        marked = mark_patients(
            store,
            known.assign(id=ids, **unused),
            None,
            group_kind=about["group_kind"],
            views=matrices,
            settings=ColumnSettings(),
            patient_columns=[n for n in map(str, given) if heading(n) in PATIENT_HEADINGS],
        )
        known, about = marked.rows.assign(id=known["id"]), marked.about
    if not (keep := not_removed(store, name, known.assign(id=ids), known["id"])).all():
        known, ids = known[keep], np.array(ids)[keep].tolist()
        matrices = {key: matrix[keep] for key, matrix in matrices.items()}
    parents = store.parents_for(name, ids, replace=replace)
    entries = {
        safe_name(key): {"hash": store.put(identities[key], ids, matrices[key]).hash} for key in matrices
    }
    return store.commit(Dataset(name, known.assign(id=ids), entries, about, parents=parents))


def not_removed(store: FeatureStore, name: str, rows: pd.DataFrame, earlier_ids: pd.Series | None) -> Indices:
    """Which rows `store rm` has not removed, under their ids or under those that they had in an export."""
    keep = store.admit(name, rows)
    if earlier_ids is not None and (earlier_ids != "").any():
        keep = keep & store.admit(name, rows.assign(id=earlier_ids.array))
    return keep


def imported_identity(view: str, blocks: Sequence[int]) -> dict[str, Any]:
    return ViewIdentity(kind=IMPORTED, blocks=list(map(int, blocks))).with_fields(name=view).record


def row_ids(matrices: Mapping[str, Matrix], identities: Mapping[str, dict[str, Any]]) -> list[str]:
    hashes = row_hashes([matrices[view] for view in sorted(matrices)], digest_of(identities))
    return [f"import-{hash}" for hash in hashes]


def with_new_ids(rows: pd.DataFrame, ids: list[str]) -> pd.DataFrame:
    """The rows under other ids. Copies, and the regions of one file without a group, stay joined."""
    pairs = [(ids[a], ids[b]) for a, b in copy_pairs(rows)] if (rows["id"] != "").any() else []
    groups = rows["group"].mask((rows["group"] == "") & (rows["box"] != ""), rows["path"])
    renamed = rows.assign(id=ids, copies="", group=groups)
    return with_copies(renamed, pairs) if pairs else renamed


def row_hashes(matrices: Sequence[Matrix], salt: str = "") -> list[str]:
    """A hash of each row's numbers in all the matrices, so that identical rows count as copies.

    Where the columns take so few values that unrelated rows are often equal, the row's number goes in too.
    """
    count, bits = len(matrices[0]), 0.0
    enough = 2 * math.log2(count) + SPARE_BITS
    telling = any(
        (bits := bits + math.log2(len(np.unique(column)))) >= enough for m in matrices for column in m.T
    )
    return [
        digest(b"".join([f"{salt}{'' if telling else row}".encode(), *(m[row].tobytes() for m in matrices)]))
        for row in range(count)
    ]


def checked_view(name: str, matrix: Matrix, paths: list[str]) -> Matrix:
    with np.errstate(over="ignore"):
        rows = np.ascontiguousarray(matrix, np.float32)
    if rows.ndim != 2 or len(rows) != len(paths) or not rows.size:
        raise InputError(
            f"The view {name} has the shape {rows.shape}. It needs a row for each of {len(paths):,}."
        )
    if len(bad := np.flatnonzero(~np.isfinite(rows).all(axis=1))):
        where = some(f"row {row + 1} ({paths[row]})" for row in bad)
        raise InputError(f"The view {name} has NaN or infinity in {where}. Mend or drop those rows.")
    return rows
