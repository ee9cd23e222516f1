"""Recording what is known of a dataset's patients, so that a later run that says less forgets nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ...core.arrays import Matrix
from ...core.errors import counted
from ...core.settings.sources import ColumnSettings
from ..format.dataset import MARKER, Dataset
from ..format.versions import current_versions
from ..sources.listing import UNUSED
from ..tabular.spelling import heading
from .candidates import COLUMN, Grouping, GroupRule, Offer, with_markers
from .earlier_versions import with_earlier_patients
from .evidence import Features
from .record import Record, heading_code
from .search import Known, dismissal, find_patients
from .value_kinds import kind_of_values

if TYPE_CHECKING:
    from ..feature_store import FeatureStore

BY_HEADING = "its heading names a patient"
AS_ELSEWHERE = "it marks patients in another dataset of the store"


@dataclass(frozen=True)
class Marked:
    """Rows with their `marker:` columns, and what the dataset is to remember of them."""

    rows: pd.DataFrame
    group_kind: str
    record: Record
    remarks: tuple[str, ...] = ()

    @cached_property
    def candidates(self) -> list[Grouping]:
        return (
            list(Offer(self.rows).candidates(names=not self.record.names_ignored)) if len(self.rows) else []
        )

    @property
    def known(self) -> Known:
        return Known(self.group_kind, self.record.names_ignored or bool(self.record.ignored_columns))

    @property
    def about(self) -> dict[str, Any]:
        return {"group_kind": self.group_kind, "patients": self.record.stored()}

    @property
    def columns(self) -> list[str]:
        """The headings of the columns that mark patients."""
        return [found["key"] for found in self.record.markers.values() if found["source"] == COLUMN]

    @property
    def notes(self) -> list[str]:
        notes, offer = list(self.remarks), None
        for name, found in self.record.markers.items():
            codes, rule = self.rows[MARKER + name], GroupRule.of(found)
            groups = counted(codes[codes != ""].nunique(), "group")
            if rule.source != COLUMN:
                offer = offer or Offer(self.rows.head(1000))
                groups += f', such as "{offer.values(rule).max()}"'
            elif blank := int(((codes == "") & (self.rows["group"] == "")).sum()):
                groups += f"; empty for {counted(blank, 'row')}"
            cure = (
                "" if found["why"] == BY_HEADING else f" If it marks no patient, pass {dismissal(*rule[:2])}."
            )
            notes.append(
                f"Folds will keep together the rows that share {rule.what} ({groups}), "
                f"as {found['why']}.{cure}"
            )
        return notes


def mark_patients(
    store: "FeatureStore",
    rows: pd.DataFrame,
    before: Dataset | None,
    *,
    group_kind: str,
    views: Mapping[str, Matrix],
    settings: ColumnSettings,
    patient_columns: Sequence[str] = (),
) -> Marked:
    """For an import: the rows as they are to be recorded, with all that is known and found of patients."""
    marked = recall_patients(
        store, rows, before, group_kind=group_kind, settings=settings, patient_columns=patient_columns
    )
    marked = search_patients(marked, lambda wanted: [matrix[wanted] for matrix in views.values()])
    return replace(
        marked, rows=marked.rows.drop(columns=[n for n in marked.rows.columns if n.startswith(UNUSED)])
    )


def recall_patients(
    store: "FeatureStore",
    rows: pd.DataFrame,
    before: Dataset | None,
    *,
    group_kind: str,
    settings: ColumnSettings,
    patient_columns: Sequence[str] = (),
) -> Marked:
    """The rows with the groups, slides and markers that need no new evidence.

    Those are what the dataset knew `before`, and the `unused:` columns named in `patient_columns`.
    """
    earlier = Record.of(before.about if before else {})
    record = earlier.told(settings.ignore_column, settings.group_pattern, settings.group_column)
    headings = [name.removeprefix(UNUSED) for name in rows.columns if name.startswith(UNUSED)]
    rows = rows.drop(columns=[UNUSED + name for name in headings if record.ignores(name)])
    unused = {heading(name): name for name in headings if not record.ignores(name)}
    remarks: list[str] = []
    if before:
        rows, group_kind = with_earlier_patients(rows, group_kind, before, record, remarks)
    markers = {
        name: found | {"key": unused.get(heading(found["key"]), found["key"])}
        if found["source"] == COLUMN
        else found
        for name, found in record.markers.items()
    }
    named = {
        GroupRule(COLUMN, unused[key]): BY_HEADING
        for name in patient_columns
        if (key := heading(name.removeprefix(UNUSED))) in unused
    }
    for rule, why in (_marking_elsewhere(store, rows, unused) | named).items():
        if rule not in map(GroupRule.of, markers.values()):
            markers[rule.name] = rule.stored() | {"what": rule.what, "why": why}
    rows = with_markers(rows, markers)
    markers = {name: found for name, found in markers.items() if MARKER + name in rows}
    searched = sorted({*record.searched_columns, *map(heading_code, unused)})
    return Marked(
        rows, group_kind, replace(record, markers=markers, searched_columns=searched), tuple(remarks)
    )


def require_one_reading(marked: Marked) -> None:
    """Stop if the labels alone show two readings of the patients, as is best known before the slow work."""
    find_patients(marked.rows, marked.candidates, marked.known)


def search_patients(
    marked: Marked, features: Features | None = None, rows: pd.DataFrame | None = None
) -> Marked:
    """With the markers that the evidence adds.

    `rows` are the same rows with more columns, such as their errors and copies. `features` numbers them.
    """
    rows = marked.rows if rows is None else rows
    findings = find_patients(rows, marked.candidates, marked.known, features)
    found = {finding.candidate.rule.name: finding for finding in findings}
    record = replace(marked.record, markers=marked.record.markers | {n: f.stored() for n, f in found.items()})
    return replace(
        marked, rows=rows.assign(**{MARKER + n: f.candidate.codes() for n, f in found.items()}), record=record
    )


def _marking_elsewhere(
    store: "FeatureStore", rows: pd.DataFrame, unused: dict[str, str]
) -> dict[GroupRule, str]:
    """The unused columns that mark patients in another dataset.

    A test set may have one row for each patient, which shows nothing, and yet share them with that dataset.
    """
    if not unused:
        return {}
    kinds = {
        GroupRule.of(found)._replace(key=unused[heading(found["key"])]): found.get("kind")
        for version in current_versions(store.storage)
        for found in Record.of(version.record["about"]).markers.values()
        if found["source"] == COLUMN and heading(found["key"]) in unused
    }
    rules = {}
    for rule in sorted(kinds, key=str):
        values = Offer(rows).values(rule).drop_duplicates()
        # Another study may use the same heading for something else.
        if len(values) > len(rows) / 2 or kind_of_values(values, str(rule.key)) == kinds[rule]:
            rules[rule] = AS_ELSEWHERE
    return rules
