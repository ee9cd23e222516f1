"""`store annotate`: changing what a dataset says of its rows, from a table and without the images."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...core.errors import InputError, some
from ...core.settings.sources import ColumnSettings
from ..exchange.remembered import without_label_column
from ..feature_store import FeatureStore
from ..format.dataset import MARKER, SOURCE, Dataset, readable_rows, table
from ..patients.codes import code_of
from ..patients.groups import merged_groups
from ..patients.record import Record
from ..sources.listing import UNUSED
from ..tabular.headings import DESCRIBING, ID_HEADINGS, IDS, PATH, ROW_NAMES, among
from ..tabular.joining import Link, join, links
from ..tabular.roles import AS_CODES, Roles, complete_ids, read_roles, read_table
from ..tabular.spelling import heading, id_key
from ..tabular.table import IGNORED, Table
from .corrections import EMPTY, KEYED, column_title, keys_of
from .side_tables import known_table, outranks

_NEW_VALUE = re.compile(r"(?:corrected|correct|new)(.+)")


@dataclass
class Annotation:
    name: str
    version: str
    earlier_version: str
    changed: dict[str, int]
    """How many rows changed, by column."""
    roles: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def annotate(store: FeatureStore, name: str, source: Path, **options: Any) -> Annotation:
    """Record a new version of a dataset with the labels, groups, splits and named columns of a table.

    The table has a row for each image, slide or patient that is to change. `options` name its columns.
    """
    settings = ColumnSettings.of(options)
    if "@" in name:
        raise InputError(
            f"Only the newest version can be annotated. Give the name without @: {name.partition('@')[0]}."
        )
    before = store.dataset(name)
    corrections = read_table(Path(source), settings)
    if not len(corrections):
        raise InputError(f"{source} has a header and no rows.")
    complete_ids(corrections, settings)
    joined = known_table(Path(name), before.rows, before.about.get("group_kind", ""))
    link = _link(joined, corrections, settings, before)
    _prefer_new_values(corrections, link)
    join(joined, corrections, replace(link, news=False))
    roles = read_roles(joined, settings)
    for column in corrections.columns:
        column.role = "names the rows" if column in link.columns else column.role.replace(AS_CODES, "")
    joined.check(source)

    unit = link.kind if link.kind in ("image", "slide") else "patient"
    values = _new_values(before, roles, unit, settings, joined)
    if not values and not settings.allow_column:
        raise InputError(
            f"{source} has nothing to change: no label, patient or split beside {link.columns[0].title}. "
            "Name its columns with --label-column, --group-column, --site-column or --clinical."
        )
    rows, changed = before.rows.copy(), {}
    for column, cells in values.items():
        changed[column_title(column)] = _correct(rows, column, cells, unit)
    about = _about(before, roles, values, settings)
    after = store.commit(replace(before, rows=table(rows), about=about, parents=(before.version,)))
    notes = joined.notes + _remarks(before.rows, after.rows)
    return Annotation(name, after.version, before.version, changed, list(map(str, joined.describe())), notes)


def _link(known: Table, corrections: Table, settings: ColumnSettings, dataset: Dataset) -> Link:
    """How the table names the dataset's rows. Every one of its rows must name some."""
    if settings.path_column:
        corrections.find((), settings.path_column, "--path-column")
    name, options = dataset.name, [*links(known, corrections, settings), *_by_markers(corrections, dataset)]
    # A column such as `name` or `id` is the key only where no surer one is.
    vague = among(ROW_NAMES) - among(PATH) - ID_HEADINGS - {heading(settings.path_column or "")}
    options.sort(key=lambda link: link.columns[0].heading in vague)
    if not options:
        raise InputError(
            f"{corrections.path} does not say which rows of {name} to change. It has the columns "
            f"{some((column.title for column in corrections.columns), 15)}. Add one headed path, slide or "
            "patient that the dataset knows, or name it with --path-column."
        )
    link = max(
        (one for one in options if one.columns[0] is options[0].columns[0]), key=lambda one: len(one.matches)
    )
    matches, cells = link.matches, link.columns[0].cells
    for row, key in enumerate(link.theirs):
        if key not in matches:
            cure = "Nothing was changed. Spell each as `fusebank store export` does, or remove its row."
            example = f'"{cells[row]}" ({corrections.where(row)})'
            corrections.problems.add(f"Rows that name nothing in {name}, or several files", example, cure)
    corrections.problems.check(corrections.path)
    return link


def _by_markers(corrections: Table, dataset: Dataset) -> Iterator[Link]:
    """By the patients that were found in a column or in names, of which the dataset has only codes."""
    for name, marker in Record.of(dataset.about).markers.items():
        for column in corrections.spare():
            if column.heading in ID_HEADINGS or column.heading == heading(str(marker["key"])) != "":
                codes = dataset.rows[MARKER + name].tolist()
                yield Link("patient", [column], codes, list(map(code_of, column.cells)))
    for column in corrections.find(IDS["patient"]):
        yield Link("patient", [column], _names_in_results(dataset.rows).tolist(), column.cells)


def _names_in_results(rows: pd.DataFrame) -> pd.Series:
    """What a table of results calls each row's patient. One that was only found is named after a row."""
    readable = readable_rows(rows)
    names = pd.Series(merged_groups(readable.reset_index(drop=True), copies=False), readable.index, "str")
    return rows["group"].where(rows["group"] != "", names.reindex(rows.index, fill_value=""))


def _prefer_new_values(corrections: Table, link: Link) -> None:
    """Let `corrected_label` or `new_patient` stand for the label or the patient, where it is filled in."""
    for column in corrections.spare():
        if (found := _NEW_VALUE.fullmatch(column.heading)) and found[1] in DESCRIBING:
            for old in corrections.spare():
                if old.heading == found[1] and old not in link.columns:
                    column.cells = [new or cell for new, cell in zip(column.cells, old.cells, strict=True)]
                    old.role = IGNORED
            column.stands_for = found[1]


def _new_values(
    before: Dataset, roles: Roles, unit: str, settings: ColumnSettings, joined: Table
) -> dict[str, pd.Series]:
    """The table's cells for each column of the dataset, empty where a row is to stay as it is."""
    rows = before.rows
    spelled = {heading(name): name for name in rows.columns}
    values = {
        spelled.get(heading(name), name): pd.Series(cells, dtype="str")
        for name, cells in roles.columns.items()
        if any(cells) and not name.startswith(UNUSED)
    }
    if "group" in values and not (settings.group_column or _replaces_groups(before, roles, unit)):
        title = roles.about["group_column"]
        joined.notes.append(
            f"{title} does not replace the patients. If it should, pass --group-column {title}."
        )
        del values["group"]
    if "group" in values:
        # A table of results names a row without a patient after itself, or after its copy.
        unchanged = (values["group"] == merged_groups(rows)) | (values["group"] == _names_in_results(rows))
        values["group"] = values["group"].mask(unchanged, "")
    if not values and any(column.role == "label" for column in joined.columns):
        values["label"] = pd.Series(roles.columns["label"], dtype="str")
    return values


def _replaces_groups(before: Dataset, roles: Roles, unit: str) -> bool:
    """Beside a column of patients, one headed `group` may be a study arm, unless it names patients too."""
    title, kind = roles.about["group_column"], before.about.get("group_kind", "")
    if roles.group_kind != "group":
        return outranks(roles.group_kind, kind)
    patients = set(map(id_key, before.rows["group"].unique())) | {""}
    named = patients.issuperset(map(id_key, set(roles.columns["group"])))
    return unit != "patient" or named or bool(_NEW_VALUE.fullmatch(heading(title)))


def _correct(rows: pd.DataFrame, column: str, cells: pd.Series, unit: str) -> int:
    """Write the cells that differ into `rows`, with what the source had said. Gives their number."""
    for name in (column, SOURCE + column, KEYED + column):
        rows[name] = rows.get(name, "")
    old, new = keys_of(rows[column], column), keys_of(cells, column)
    differs = (cells != "") & (new != old)
    usual = pd.Series(rows[column].array, old.array)
    cells = new.map(usual[~usual.index.duplicated()]).fillna(cells).replace(EMPTY, "").astype("str")
    said = rows[SOURCE + column].where(rows[SOURCE + column] != "", rows[column].replace("", EMPTY))
    undone = new == keys_of(said, column)
    rows[SOURCE + column] = rows[SOURCE + column].mask(differs, said.mask(undone, ""))
    rows[KEYED + column] = (
        rows[KEYED + column].mask(differs, "" if unit == "image" else unit).mask(differs & undone, "")
    )
    rows[column] = rows[column].mask(differs, cells)
    for name in (SOURCE + column, KEYED + column):
        if (rows[name] == "").all():
            del rows[name]
    return int(differs.sum())


def _about(
    before: Dataset, roles: Roles, values: dict[str, pd.Series], settings: ColumnSettings
) -> dict[str, Any]:
    about = dict(before.about)
    if allowed := sorted({*about.get("allowed_columns", []), *settings.allow_column}):
        about["allowed_columns"] = allowed
    if "site" in values:
        about.setdefault("site_column", roles.about["site_column"])
    grouped = values.get("group", pd.Series([""])) != ""
    if (grouped.any() and not about.get("group_kind")) or (grouped.all() and roles.group_kind != "group"):
        about["group_kind"] = roles.group_kind
    # A table that gives every label says what is labelled. A few corrections do not.
    if "label" in values and (unit := roles.about.get("labelled_by")):
        covers_all = ((values["label"] != "") | (before.rows["label"] == "")).all()
        if covers_all:
            about = without_label_column(about)
        if covers_all and unit != about.get("labelled_by", "image"):
            about |= {"labelled_by": unit, "annotated_by": unit}
    return about


def _remarks(old: pd.DataFrame, new: pd.DataFrame) -> list[str]:
    notes = []
    if (old["label"] != "").any() and (
        classes := sorted(set(new["label"].unique()) - {"", *old["label"].unique()})
    ):
        notes.append(f"These classes are new to the dataset. Check their spelling: {some(classes, 10)}.")
    if (lacking := int((new["group"] == "").sum())) and (old["group"] == "").all() and lacking < len(new):
        notes.append(
            f"{lacking:,} of {len(new):,} rows still have no patient. Give theirs too before you compare."
        )
    return notes
