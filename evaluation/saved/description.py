"""`model.json`: all that a model holds beside its estimators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

from ...core.arrays import Indices, Matrix
from ...store.exchange.remembered import KEY
from ...store.format.dataset import LAST, Dataset, file_ids
from ...store.patients.codes import codes_in
from ...store.patients.record import Record
from ..outcome import Candidate
from ..plan.cohort import Cohort
from ..stats.calibration import Calibration
from ..stats.clinical_question import ClinicalQuestion
from ..stats.decisions import DecisionRule
from ..stats.operating_point import OperatingPoint
from ..units.bags import grades_of
from .memory import Reading, TrainedOn, file_codes, number_codes

FORMAT = 2
DISTINCT_SHARE = 0.98


class Description(BaseModel, frozen=True):
    """A field that format 1 lacks has the default that gives that format's predictions."""

    format: int = FORMAT
    candidate: Candidate
    classes: list[str]
    views: dict[str, dict[str, Any]]
    """The stored views by name, which may end in `:last`: `hash`, `spec` (None for imported features), the
    `columns` that the model takes, the `stored_columns` of the whole view, and their `headings` if any."""
    calibration: Calibration
    operating_point: OperatingPoint | None = None
    reading: Reading = Reading()
    trained_on: TrainedOn


def describe(
    cohort: Cohort, candidate: Candidate, settings: Mapping[str, Any], scores: Matrix, truth: Indices
) -> Description:
    """`scores` are the candidate's held-out ones, and `settings` are the comparison's."""
    question = ClinicalQuestion.of(settings, cohort.classes)
    calibration, point = DecisionRule.fit(scores, truth, question)
    dataset, views = cohort.datasets[0], _views(cohort, candidate)
    record = Record.of(dataset.about)
    reading = Reading(
        unit=cohort.unit,
        imported=not any(view.get("spec") for view in dataset.views.values()),
        crop=dataset.about.get("crop") or _side_of_squares(dataset),
        tiles=dataset.about.get("tiles"),
        grouping=dataset.about.get("grouping")
        or ({"group_pattern": record.pattern} if record.pattern else {}),
        columns=dataset.about.get(KEY, {}),
        ignored_columns=record.ignored_columns,
        clinical=[heading for name in candidate.views for heading in cohort.views[name].headings],
        merge_labels=settings["merge_labels"],
        grades=grades_of(cohort.classes, question.order, question.positive),
    )
    images = cohort.by_image.rows.iloc[cohort.by_image.own]
    files = file_codes(images["id"])
    trained_on = TrainedOn(
        dataset=cohort.references[0],
        rows=len(cohort.own),
        images=" ".join(sorted(_imported_codes(cohort, views) if reading.imported else set(files.unique()))),
        patients=" ".join(sorted(codes_in(images))),
        markers=cohort.markers,
    )
    return Description(
        candidate=candidate,
        classes=cohort.classes,
        views=views,
        calibration=calibration,
        operating_point=point,
        reading=reading,
        trained_on=trained_on,
    )


def _side_of_squares(dataset: Dataset) -> int | None:
    """The --crop of a dataset from before it was recorded: the side that all its boxes have."""
    if dataset.about.get("tiles") or (dataset.rows["box"] == "").any():
        return None
    corners = np.array([box.split(",") for box in dataset.rows["box"].unique()], int)
    sides = np.unique(corners[:, 2:] - corners[:, :2])
    return int(sides[0]) if len(sides) == 1 else None


def _views(cohort: Cohort, candidate: Candidate) -> dict[str, dict[str, Any]]:
    entries = cohort.datasets[0].views
    return {
        view.name: {
            "hash": view.hash,
            "spec": entries[view.name.removesuffix(LAST)].get("spec"),
            "columns": sum(view.blocks),
            "stored_columns": sum(cohort.store.view(view.hash).blocks),
            "headings": entries[view.name.removesuffix(LAST)].get("columns"),
        }
        for view in (cohort.views[name] for name in candidate.views)
        if view.hash
    }


def _imported_codes(cohort: Cohort, views: dict[str, dict[str, Any]]) -> set[str]:
    """The codes of the training rows' numbers. A slide's first tile stands for the slide.

    There are none where the columns take so few values that unrelated rows are often equal.
    """
    ids = cohort.by_image.rows["id"].iloc[cohort.by_image.own]
    ids = ids[~file_ids(ids).duplicated()]
    codes = number_codes([cohort.store.view(view["hash"]).read(ids) for view in views.values()])
    return set(codes) if len(set(codes)) >= DISTINCT_SHARE * len(codes) else set()
