"""Corrections made with `store annotate`, and how they outlast later extractions and imports.

A corrected row keeps what its source said in `source:<column>`. While the source goes on saying that, the
correction stands. Once it says something new, the source has the last word.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Indices
from ...core.errors import InputError, counted, some
from ...core.settings.sources import ColumnSettings
from ..feature_store import FeatureStore
from ..format.dataset import CLINICAL, MARKER, SOURCE, Dataset
from ..sources.listing import UNUSED
from ..tabular.column_roles import ColumnRoles, mark_used
from ..tabular.spelling import heading, id_key, label_key
from .earlier import cells_at, earlier_places

EMPTY = "(empty)"
"""In `source:<column>`, that the source gave no value. In a correction, that one is to be removed."""
KEYED = SOURCE + "key:"
"""Before a column's name: `patient` or `slide`, on rows that were corrected together with all of theirs."""


class Kept(NamedTuple):
    rows: pd.DataFrame
    about: dict[str, Any]
    notes: list[str]


def keys_of(cells: pd.Series, column: str) -> pd.Series:
    """The cells in a form in which the spellings of one value are equal."""
    key: Callable[[str], str] = id_key if column in ("group", "slide") else label_key
    codes, values = pd.factorize(cells)
    keys = pd.array(["" if value == EMPTY else key(value) for value in values], "str")
    return pd.Series(keys.take(codes), cells.index)


def column_title(column: str) -> str:
    return column.removeprefix(CLINICAL)


def row_titles(rows: pd.DataFrame) -> pd.Series:
    return rows["path"].where(rows["box"] == "", rows["path"] + " at " + rows["box"])


def keep_annotations(
    store: FeatureStore,
    before: Dataset | None,
    rows: pd.DataFrame,
    about: Mapping[str, Any],
    settings: ColumnSettings,
    described: Sequence[ColumnRoles | str],
) -> Kept:
    """A source's identified rows with the dataset's corrections, clinical columns and sites.

    `about` is what the reader of the source found. It comes back with all that the dataset must remember.
    """
    kept = Kept(rows.reset_index(drop=True), dict(about), [])
    group_column = kept.about.pop("group_column", "")
    earlier = before.about if before else {}
    if before and earlier.get("labels_joined") and not settings.manifest and "labelled_by" not in about:
        raise InputError(
            f"The labels of {before.name} come from a table that --manifest named, and would be lost without "
            "it. Give that --manifest again, or pass --replace to start afresh."
        )
    if allowed := sorted({*earlier.get("allowed_columns", []), *settings.allow_column}):
        kept.about["allowed_columns"] = allowed
    known = np.zeros(len(rows), bool)
    if before:
        old = _with_absent_rows(store, before)
        places = earlier_places(kept.rows, old)
        _keep_named_columns(kept, before, old, places, settings, described)
        for column in _corrected_columns(old):
            if column in kept.rows:
                _correct_again(kept, old, places, column)
        _remember(store, kept, before, places)
        names = [name for name in old.columns if name == "group" or name.startswith(MARKER)]
        known = np.any([cells_at(old, name, places) != "" for name in names], axis=0)
    if group_column and not settings.pattern:
        _require_groups(kept.rows, known, group_column)
    return kept


def _corrected_columns(rows: pd.DataFrame) -> list[str]:
    """The patients come first, because a new row takes on the corrections of its patient."""
    names = [n.removeprefix(SOURCE) for n in rows.columns if n.startswith(SOURCE) and not n.startswith(KEYED)]
    return sorted(names, key=lambda name: name != "group")


def _is_corrected(rows: pd.DataFrame) -> pd.Series:
    return (rows[[SOURCE + name for name in _corrected_columns(rows)]] != "").any(axis=1)


def _with_absent_rows(store: FeatureStore, before: Dataset) -> pd.DataFrame:
    """The dataset's rows, and then corrected ones that have left it, as when a drive was not mounted."""
    tables = [before.rows]
    for version in reversed(before.about.get("earlier_corrections", [])):
        with suppress(InputError):
            rows = store.dataset(f"{before.name}@{version}").rows
            tables.append(rows[_is_corrected(rows)])
    if len(tables) == 1:
        return before.rows
    return pd.concat([rows.select_dtypes("str") for rows in tables], ignore_index=True).fillna("")


def _keep_named_columns(
    kept: Kept,
    before: Dataset,
    old: pd.DataFrame,
    places: Indices,
    settings: ColumnSettings,
    described: Sequence[ColumnRoles | str],
) -> None:
    """Read the clinical columns and the site again though no flag names them now, or keep their values."""
    rows, ignored = kept.rows, set(map(heading, settings.ignore_column))
    unused = {heading(name.removeprefix(UNUSED)): name for name in rows.columns if name.startswith(UNUSED)}
    now = {heading(name): name for name in rows.columns if name.startswith(CLINICAL)}
    titles = {name: column_title(name) for name in before.rows.columns if name.startswith(CLINICAL)}
    if "site_column" not in kept.about and (site := before.about.get("site_column")):
        titles["site"] = kept.about["site_column"] = site
    for column, title in titles.items():
        if heading(column) in now:
            rows[column] = rows.pop(now[heading(column)])
        elif heading(title) not in ignored and not (column in rows and (rows[column] != "").any()):
            said = cells_at(old, SOURCE + column, places)
            source = said.where(said != "", cells_at(old, column, places)).replace(EMPTY, "")
            still_there = heading(title) in unused and (source != "").any()
            rows[column] = rows.pop(unused[heading(title)]) if still_there else source
            if still_there:
                role = "site" if column == "site" else "clinical fact"
                mark_used(described, unused[heading(title)].removeprefix(UNUSED), f"{role}, as before")
            elif (source != "").any():
                kept.notes.append(
                    f"The source has no column {title} now, so the rows keep their earlier values."
                )


def _correct_again(kept: Kept, old: pd.DataFrame, places: Indices, column: str) -> None:
    rows, new = kept.rows, places < 0
    places = np.where(new, _places_of_units(rows, old, column), places) if new.any() else places
    said, value = (cells_at(old, name, places) for name in (SOURCE + column, column))
    now = keys_of(rows[column], column)
    stands = (said != "") & ((now == keys_of(said, column)) | (now == ""))
    overruled = (said != "") & ~stands & (now != keys_of(value, column)) & ~new
    title = column_title(column)
    if overruled.any():
        changes = zip(row_titles(rows[overruled]), value[overruled], rows[column][overruled], strict=True)
        examples = some((f'{row} (corrected to "{a}", now "{b}")' for row, a, b in changes), 10)
        kept.notes.append(
            f"The source has changed the {title} of {counted(int(overruled.sum()), 'corrected row')} "
            f"since then, so the source wins: {examples}. To undo that, run `fusebank store annotate` again."
        )
    if stands.any():
        for name in (column, SOURCE + column, KEYED + column):
            if name in old:
                rows[name] = cells_at(old, name, places).where(stands, rows.get(name, ""))
        kept.notes.append(
            f"The {title} of {counted(int(stands.sum()), 'row')} stays as `store annotate` set it."
        )


def _places_of_units(rows: pd.DataFrame, old: pd.DataFrame, column: str) -> Indices:
    """For each row, an old row that was corrected along with its whole patient or slide, or -1."""
    places = np.full(len(rows), -1)
    for unit, names in (("patient", ["group"]), ("slide", ["group", "slide"])):
        marked = np.flatnonzero(cells_at(old, KEYED + column, np.arange(len(old))) == unit)
        # Where the patient itself was corrected, a new row still comes with what the source said.
        sources = [SOURCE + name if name == column else name for name in names]
        had = pd.DataFrame({n: keys_of(old[s].iloc[marked], n) for n, s in zip(names, sources, strict=True)})
        had = had.assign(place=marked)[had[names[-1]] != ""].drop_duplicates(names)
        wanted = pd.DataFrame({name: keys_of(rows[name], name) for name in names})
        found = wanted.merge(had, how="left", on=names)["place"].fillna(-1).to_numpy(int)
        places = np.where(found >= 0, found, places)
    return places


def _remember(store: FeatureStore, kept: Kept, before: Dataset, places: Indices) -> None:
    absent = _is_corrected(before.rows).to_numpy(copy=True)
    absent[places[(places >= 0) & (places < len(absent))]] = False
    holders = store.current(before.name)[1] if absent.any() else ()
    if versions := [*before.about.get("earlier_corrections", []), *holders]:
        kept.about["earlier_corrections"] = versions
    if unit := before.about.get("annotated_by"):
        kept.about.update(annotated_by=unit, labelled_by=unit)


def _require_groups(rows: pd.DataFrame, known: Indices, column: str) -> None:
    """A labelled row without a patient could belong to anyone, so no fold is safe for it."""
    given = (rows["group"] != "") | (rows.get(UNUSED + column, "") != "")
    blank = rows[~given & ~known & (rows["label"] != "") & (rows["held_out"] == "")]
    if len(blank) and given.any():
        raise InputError(
            f'The column "{column}" is empty for {len(blank):,} of {len(rows):,} rows, such as '
            f"{some(blank['path'], 3)}. They may belong to patients who have other rows, so no split is "
            f'safe. Fill in "{column}" on every row. If a patient is not known, give the row an id of its '
            "own, or remove it."
        )
