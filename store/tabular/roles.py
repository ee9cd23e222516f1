"""The one reader of what columns mean, for manifests, feature tables, exchange files and annotations."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.csv_out import from_text
from ...core.errors import InputError, some
from ...core.settings.sources import ColumnSettings
from ..format.dataset import CLINICAL
from ..sources.listing import UNUSED
from .headings import DESCRIBING, FOLD, IDS, LABEL, OTHER_SPLITS, ROW_NAMES, SPLIT, Ranks, among
from .id_columns import fill_down, read_ids
from .sheets import TEXT_TABLES, read_sheet
from .spelling import NO_VALUE, heading, split_named, tidy_labels
from .table import IGNORED, Column, Origin, Table

AS_CODES = "patient, stored as codes"
_NOT_A_CLASS = frozenset({"na", "n/a", "nan", "null", "#n/a", "?", "-"})


@dataclass
class Roles:
    columns: dict[str, list[str]]
    """`label`, `group`, `slide`, `split` and `site`, and any `clinical:` and `unused:` columns."""
    group_kind: str = ""
    patient_columns: list[str] = field(default_factory=list)
    """The `unused:` columns that are known to mark patients."""
    about: dict[str, Any] = field(default_factory=dict)
    """What the dataset is to remember: `labelled_by`, `labels_joined`, `group_column` and `site_column`."""


def flagged_columns(settings: ColumnSettings) -> list[str]:
    """The columns to which flags give a role."""
    single = (settings.path_column, settings.label_column, settings.group_column, settings.site_column)
    return [name for name in (*single, *settings.clinical) if name]


def read_table(path: Path, settings: ColumnSettings, names: Ranks = ROW_NAMES) -> Table:
    """A file as a table. `names` are the headings that its column of row names may have."""
    keys, usual = among(names) | set(map(heading, flagged_columns(settings))), DESCRIBING | {"x", "y"}

    def score(cells: list[str]) -> int:
        found = set(map(heading, cells))
        return 10 * len(found & keys) + len(found & usual)

    sheet = read_sheet(path, score)
    kind = path.suffix[1:].lower()
    origin = Origin(
        path, [line for line, _ in sheet.rows], "line" if kind in TEXT_TABLES else "row", sheet.rows
    )
    columns = [
        Column(name, [_plain(row[n]) if n < len(row) else "" for _, row in sheet.rows], origin, n)
        for n, name in enumerate(sheet.header)
    ]
    ignore_columns(table := Table(origin, columns), settings)
    return table


def _plain(cell: str) -> str:
    return from_text(cell) if "'" in cell else cell


def read_side_tables(settings: ColumnSettings) -> list[Table]:
    """The tables that --manifest names."""
    tables = [read_table(path, settings) for path in dict.fromkeys(settings.manifest)]
    for table in tables:
        if not len(table):
            raise InputError(f"{table.path} has a header and no rows.")
        complete_ids(table, settings)
    return tables


def ignore_columns(table: Table, settings: ColumnSettings) -> None:
    """Take any role that its heading would give from each column that --ignore-column names."""
    ignored = set(map(heading, settings.ignore_column))
    for column in table.columns:
        if column.heading in ignored - {""} or column.alias in settings.ignore_column:
            column.role = IGNORED


def complete_ids(table: Table, settings: ColumnSettings) -> None:
    """Fill in the ids that were typed on a first row only. The rows must still be in the file's order."""
    labels = table.named(settings.label_column) if settings.label_column else []
    labels = labels or [column for column in table.columns if column.heading in among(LABEL)]
    others = {heading(name) for name in flagged_columns(settings) if name != settings.group_column}
    for column in table.spare():
        if column not in labels and column.heading not in others | among(SPLIT, OTHER_SPLITS):
            fill_down(table, column, labels[0].cells if labels else None, settings)


def read_roles(table: Table, settings: ColumnSettings, *, labelled: bool = True) -> Roles:
    """Give each column its role, from the flags or else from its heading."""
    columns = _clinical(table, settings)
    site = table.find((), settings.site_column, "--site-column")
    columns["site"] = tidy_labels("" if c.lower() in NO_VALUE else c for c in table.take(site, "site"))
    label = table.find(LABEL, settings.label_column, "--label-column", free=True) if labelled else []
    columns["label"] = _labels(table, label)
    columns["split"] = _splits(table)
    ids = read_ids(table, settings)
    roles = Roles(columns | {"group": ids.groups, "slide": ids.slides}, ids.kind)

    if folds := [column for column in table.spare() if FOLD.fullmatch(column.heading)]:
        table.notes.append(
            f"The folds in {some(column.name for column in folds)} are not used: a comparison draws its own, "
            'which keep patients whole. To use a column of train, val and test, rename it "split".'
        )
    for column in table.spare():
        if column not in (*folds, *ids.passed_over) and any(column.cells):
            name = add_unused(roles, column)
            if column in ids.also_patients:
                roles.patient_columns.append(name)
                column.role = AS_CODES
    if any(columns["label"]):
        origin = next(column for column in label if any(column.cells)).origin
        roles.about["labelled_by"] = _labelled_by(origin, roles, table)
        if origin.joined_by:
            roles.about["labels_joined"] = True
    for key, found in (("group_column", ids.columns or ids.also_patients), ("site_column", site)):
        if found:
            roles.about[key] = found[0].title
    return roles


def add_unused(roles: Roles, column: Column) -> str:
    """Hand a column without a role on to the search for patients, and give the name that it has there."""
    name = UNUSED + column.title
    if roles.columns.setdefault(name, column.cells) != column.cells:
        name = f"{name} of {column.origin.path.name}"
        roles.columns[name] = column.cells
    return name


def _clinical(table: Table, settings: ColumnSettings) -> dict[str, list[str]]:
    """The columns that --clinical names, and those headed `clinical:NAME`, as an export writes them."""
    found = [[column] for column in table.spare() if column.name.startswith(CLINICAL)]
    for name in settings.clinical:
        found.append(table.named(CLINICAL + name) or table.find((), name, "--clinical"))
    return {
        CLINICAL + columns[0].title.removeprefix(CLINICAL): table.take(columns, "clinical fact")
        for columns in found
    }


def _labels(table: Table, columns: Sequence[Column]) -> list[str]:
    labels = tidy_labels(table.take(columns, "label"))
    spellings: dict[str, list[str]] = defaultdict(list)
    for label in sorted(set(labels)):
        if label.lower() in _NOT_A_CLASS:
            table.notes.append(f'"{label}" is taken as a class. For no label, leave the cell empty.')
        spellings[re.sub(r"\b[-_ ]\b|_", "", label.casefold())].append(label)
    for alike in spellings.values():
        if len(alike) > 1:
            table.notes.append(
                f"{' and '.join(alike)} are taken as different classes. If not, spell them alike."
            )
    return labels


def _splits(table: Table) -> list[str]:
    columns = table.find(SPLIT, free=True) or [
        column for column in table.find(OTHER_SPLITS, free=True) if any(map(split_named, set(column.cells)))
    ]
    cells = table.take(columns, "split", split_named)
    meanings = {cell: split_named(cell) for cell in set(cells)}
    for cell in sorted(cell for cell, split in meanings.items() if cell and not split):
        where = table.where(cells.index(cell), columns[0].origin)
        cure = "Write train, val or test, or leave the column out with --ignore-column."
        table.problems.add("Unknown splits", f'"{cell}" ({where})', cure)
    return [meanings[cell] for cell in cells]


def _labelled_by(origin: Origin, roles: Roles, table: Table) -> str:
    """What the table of labels had one row for: an image, a slide or a patient."""

    def cells(role: str, keys: Collection[str]) -> list[str]:
        known = [column.cells for column in table.columns if column.key_only and column.name in keys]
        return next((found for found in [roles.columns[role], *known] if any(found)), roles.columns[role])

    groups, slides = cells("group", IDS.keys() - {"slide"}), cells("slide", ["slide"])
    rows = [row for row in zip(origin.lines, groups, slides, strict=True) if row[0]]
    count = len({line for line, _, _ in rows})
    if not origin.joined_by or count == len(rows):
        return "image"
    if (
        origin.joined_by not in ("image", "slide")
        and any(groups)
        and count == len({group for _, group, _ in rows})
    ):
        return "patient"
    return "slide" if any(slides) and count == len({row[1:] for row in rows}) else "image"
