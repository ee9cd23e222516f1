"""An exchange file as a source of an import, whether fusebank wrote it or another program did."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.digests import digest_of
from ...core.errors import InputError
from ...core.settings.sources import ColumnSettings
from ..format.dataset import CLINICAL, table
from ..format.storage import FORMAT
from ..patients.groups import merged_groups
from ..tabular.headings import IDS, LABEL, PATH
from ..tabular.names import portable
from ..tabular.roles import complete_ids, ignore_columns
from ..tabular.sheets import cell_text
from ..tabular.spelling import split_named, tidy_ids, tidy_labels
from ..tabular.table import Column, Table
from .bundle import Bundle
from .feature_columns import ROW_NAME, Source, ViewPart
from .imported import checked_view
from .matrices import FeatureFile

FEATURES = "features/"


@dataclass(kw_only=True)
class Export(Source):
    """A file that fusebank exported. Its `table` has only the columns that were added to it since."""

    bundle: Bundle
    rows: pd.DataFrame
    """The columns that a dataset has, with any edits."""
    group_kind: str

    def show_columns(self, joined: Table) -> None:
        """Beside another export, its labels and groups are columns like any others, and must agree."""
        rows, origin = self.rows.iloc[self.order], self.table.origins[0]
        names = {"label": "label", "group": self.group_kind if self.group_kind in IDS else "group"}
        joined.columns += [Column(name, rows[column].tolist(), origin) for column, name in names.items()]


def bundle_source(path: Path, bundle: Bundle, settings: ColumnSettings) -> Source:
    if bundle.provenance.get("format", FORMAT) > FORMAT:
        raise InputError(f"{path} was exported by a newer fusebank. Upgrade to import it.")
    stored = _stored_rows(path, bundle) if bundle.provenance else pd.DataFrame()
    own = {*stored, "given_group"} if bundle.provenance else set()
    others = {
        str(name): list(map(cell_text, cells.tolist()))
        for name, cells in bundle.rows.items()
        if name not in own
    }
    ignore_columns(added := Table.of(path, len(bundle.rows), others), settings)
    if bundle.unread:
        added.notes.append(
            f"Not read from {path.name}, having no value for each row: {', '.join(bundle.unread)}."
        )

    if bundle.provenance:
        paths = stored["path"].tolist()
        kind = bundle.provenance.get("dataset", {}).get("about", {}).get("group_kind", "")
        kind = (kind or "group") if (stored["group"] != "").any() else ""
        source = Export(added, [], bundle=bundle, rows=stored, group_kind=kind)
        for name in stored.columns:
            if name in ("label", "site") or name.startswith(CLINICAL):
                added.add_key(name, stored[name].tolist())
    else:
        given = added.named(settings.path_column) if settings.path_column else []
        names = given or added.find((*PATH, ("paths", "files", "filenames")))
        if not (names or added.find(LABEL) or settings.label_column or settings.manifest or len(bundle.rows)):
            raise InputError(f"{path} needs the columns path, label and group beside its features.")
        paths = added.take(names, ROW_NAME, str)
        paths = portable(paths) if all(paths) else paths
        added.add_key("path", paths)
        source = Source(added, [])
        if not names and (slides := added.find(IDS["slide"])):
            paths = slides[0].cells
    complete_ids(added, settings)
    source.names = paths if all(paths) and len(set(paths)) == len(paths) else None
    entries = bundle.provenance.get("dataset", {}).get("views", {})
    for key, matrix in bundle.matrices.items():
        if key.startswith(FEATURES):
            view = key.removeprefix(FEATURES)
            file = FeatureFile.of(path, checked_view(view, matrix, paths))
            headings = entries.get(view, {}).get("columns") or []
            file.header = headings if len(headings) == matrix.shape[1] else []
            source.parts.append(ViewPart(view, file, list(range(matrix.shape[1]))))
    return source


def _stored_rows(path: Path, bundle: Bundle) -> pd.DataFrame:
    """An export's rows as a dataset has them: text, whatever an edit has made of their types."""
    edited = {
        name: list(map(cell_text, cells.tolist()))
        for name, cells in bundle.rows.items()
        if name in ("label", "group", "given_group", "slide") and not pd.api.types.is_string_dtype(cells)
    }
    written = bundle.rows.assign(**edited)
    rows = table(written)
    splits = {cell: split_named(cell) for cell in rows["split"].unique()}
    if wrong := [cell for cell, split in splits.items() if cell and not split]:
        raise InputError(f'The split column of {path} holds "{min(wrong)}". It may hold train, val or test.')
    return rows.assign(
        path=portable(rows["path"].tolist()) if (rows["path"] != "").all() else rows["path"],
        label=tidy_labels(rows["label"].tolist()),
        split=rows["split"].map(splits).astype("str"),
        group=_given_groups(
            rows, table({"group": written.get("given_group", rows["group"])})["group"], bundle
        ),
    )


def _given_groups(rows: pd.DataFrame, given: pd.Series, bundle: Bundle) -> pd.Series:
    """An export has `group`, with copies merged in, and `given_group`. The one that was edited counts."""
    if np.array_equal(merged_groups(rows.assign(group=given)), rows["group"]):
        return given
    if bundle.provenance.get("groups") != groups_hash(rows):
        # A row that was given no group is named after its path, or its copy's.
        given = given.where(rows["group"].isin(rows["path"]) & (given != ""), rows["group"])
    return pd.Series(tidy_ids(given.tolist()), dtype="str")


def groups_hash(rows: pd.DataFrame) -> str:
    return digest_of(rows["group"].tolist())
