"""The labelled rows that a comparison works on, and what is known of their views."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Indices
from ...core.errors import InputError, counted, some, unknown_name
from ...store.feature_store import FeatureStore
from ...store.format.dataset import CLINICAL, MARKER, Dataset, is_readable
from ...store.format.identity import ViewIdentity
from ...store.patients.groups import merged_groups
from ...store.patients.marking import Marked
from ...store.patients.stored import check_stored, describe, without_patient
from ...store.tabular.spelling import tidy_labels
from ..units.bags import IMAGE
from ..units.clinical import CLINICAL_VIEW
from ..units.members import Members
from .outside_patients import require_same_columns, rows_of_tested_patients
from .view_sources import ViewSource, view_sources

NO_PATIENT = "their patient is blank, so they could belong to a patient on the other side of a split"


@dataclass(frozen=True)
class Cohort:
    store: FeatureStore
    datasets: list[Dataset]
    """The compared dataset, then the one to test on if there is one."""
    rows: pd.DataFrame
    """As in `Features`, with `outside` for the rows of the second dataset, `tested_patient` for the rows of
    the first whose patient the second has too, and `position` among the rows of both laid end to end."""
    classes: list[str]
    views: dict[str, ViewSource]
    notes: list[str]
    grouping: dict[str, Any] = field(default_factory=dict)
    """For the report: the `kind` of the given groups, and what was `found`, `ignored` and `searched`."""
    markers: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The rules behind the first dataset's `marker:` columns, as `with_markers` takes them."""
    unit: str = IMAGE
    """What one of `rows` is. A slide or patient has its name as `path`, and its number as `position`."""
    members: Members | None = None
    """The images of each slide or patient."""
    of_images: "Cohort | None" = None

    @property
    def by_image(self) -> "Cohort":
        """The same cohort with one row an image."""
        return self.of_images or self

    @cached_property
    def truth(self) -> Indices:
        return pd.Index(self.classes).get_indexer(pd.Index(self.rows["label"])).astype(np.int32)

    @cached_property
    def groups(self) -> Indices:
        return pd.factorize(self.rows["group"], sort=True)[0].astype(np.int32)

    @property
    def own(self) -> Indices:
        return np.flatnonzero(~self.rows["outside"].to_numpy())

    @property
    def references(self) -> tuple[str, ...]:
        return tuple(f"{dataset.name}@{dataset.version}" for dataset in self.datasets)

    def identity(self, view: str) -> ViewIdentity:
        source = self.views[view]
        if source.headings:
            return ViewIdentity(kind=CLINICAL_VIEW, columns=list(source.headings), blocks=list(source.blocks))
        return self.store.view(source.hash).identity


def gather(
    store: FeatureStore,
    name: str,
    views: Sequence[str],
    merge_labels: Sequence[str],
    test: str | None = None,
    *,
    strict: bool = True,
    search_names: bool = True,
    separate_numbering: bool = False,
) -> Cohort:
    """Read and verify the rows and views of a dataset, and of the one to test on.

    Unless `strict`, a rule for merging may match no label, as one meant for the test dataset would.
    """
    datasets = [store.dataset(reference) for reference in ([name, test] if test else [name])]
    checked = [check_stored(store, dataset, search_names=search_names) for dataset in datasets]
    notes = [remark for marked in checked for remark in marked.remarks]
    parts, start = [], 0
    for dataset, marked in zip(datasets, checked, strict=True):
        parts.append(_labelled_rows(dataset, marked, start, notes).assign(outside=bool(parts)))
        start += len(dataset.rows)
    rows = pd.concat(parts, ignore_index=True)
    rows = rows.fillna({name: "" for name in rows if name.startswith((MARKER, CLINICAL))}).assign(
        tested_patient=False
    )
    # Groups that the two datasets may share are settled by `tested_patient`, when the rows are split.
    rows["group"] = rows["group"].where(~rows["outside"], f"{datasets[-1].name}: " + rows["group"])
    rows["label"] = rows["label"].map(merged_labels(list(rows["label"].unique()), merge_labels, strict))
    classes = sorted(set(rows["label"][~rows["outside"]]))
    if len(classes) < 2:
        raise InputError(
            f'All the labelled rows of {datasets[0].name} are of the class "{classes[0]}". A comparison '
            "needs two classes or more: check the folders, the label column and --merge-labels."
        )
    spelled = {label.casefold(): label for label in classes}
    other = ~rows["label"].isin(classes)
    rows.loc[other, "label"] = [spelled.get(label.casefold(), label) for label in rows["label"][other]]
    if strangers := sorted(set(rows["label"]) - set(classes)):
        raise InputError(
            f"{datasets[-1].name} has classes that {datasets[0].name} lacks: {some(strangers)}. Map both "
            f"onto the same classes with --merge-labels NEW=OLD,OLD. {datasets[0].name} has: "
            f"{some(classes, 10)}."
        )
    sources = view_sources(store, datasets, parts, views or ["*"], notes)
    if test and not separate_numbering:
        require_same_columns(datasets, checked)
        # Only the test rows that are scored matter: a patient of the others may be trained on.
        own, other = (
            replace(marked, rows=marked.rows.loc[part.index].reset_index(drop=True))
            for marked, part in zip(checked, parts, strict=True)
        )
        rows.loc[~rows["outside"], "tested_patient"] = rows_of_tested_patients(store, own, other, sources)
    return Cohort(
        store, datasets, rows, classes, sources, notes, describe(checked[0]), checked[0].record.markers
    )


def merged_labels(labels: Sequence[str], rules: Sequence[str], strict: bool = True) -> dict[str, str]:
    """Each label's class under rules such as `normal=normal_*`. A label that no rule matches stays."""
    merged: dict[str, str] = {}
    for rule in rules:
        new, _, old = (part.strip() for part in rule.partition("="))
        if not new or not old:
            raise InputError(f'--merge-labels cannot be "{rule}". Write NEW=OLD,OLD, as in normal=normal_*.')
        for pattern in (part.strip().casefold() for part in old.split(",") if part.strip()):
            found = [x for x in labels if x.casefold() == pattern or fnmatchcase(x.casefold(), pattern)]
            if strict and not found:
                raise unknown_name("class to merge that matches", pattern, labels)
            merged = dict.fromkeys(found, new) | merged
    return dict(zip(labels, tidy_labels(merged.get(label, label) for label in labels), strict=True))


def _labelled_rows(dataset: Dataset, marked: Marked, start: int, notes: list[str]) -> pd.DataFrame:
    """The rows that can be compared, with their merged groups. They keep their places in `marked.rows`."""
    name, rows = dataset.name, marked.rows
    blank = without_patient(marked) & (rows["held_out"] == "") & (rows["label"] != "")
    rows = rows.assign(
        given_group=rows["group"],
        group=merged_groups(rows),
        held_out=rows["held_out"].mask(blank, NO_PATIENT),
        position=start + np.flatnonzero(is_readable(dataset.rows)),
    )
    held, unlabelled = rows["held_out"] != "", rows["label"] == ""
    for reason, count in rows["held_out"][held].value_counts().items():
        notes.append(f"{counted(count, 'row')} of {name} left out: {str(reason).rstrip('.')}.")
    if count := int((unlabelled & ~held).sum()):
        notes.append(f"{counted(count, 'row')} of {name} left out for having no label.")
    if (held | unlabelled).all():
        raise InputError(
            f"{name} has no labelled rows to compare. Extract it from class folders, or from a manifest with "
            f"a label column. {' '.join(notes)}".strip()
        )
    return rows[~held & ~unlabelled]
