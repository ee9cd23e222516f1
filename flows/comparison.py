"""A comparison from end to end: a stored dataset in, a results folder out."""

import json
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from ..classifiers.registry import CLASSIFIERS, make_classifier
from ..core.digests import digest_of
from ..core.files import safe_name
from ..core.foreign.naming import method_key, pin_source
from ..core.settings.comparison import CompareSettings, ComparisonOptions
from ..evaluation.cache import CacheEntry, Shelf, code_version, source_version
from ..evaluation.grid.rounds import NOT_RECORDED, evaluate
from ..evaluation.grid.runner import Grid
from ..evaluation.outcome import NO_FUSION
from ..evaluation.plan.candidates import plan_candidates, plan_poolings
from ..evaluation.plan.cohort import Cohort, gather, merged_labels
from ..evaluation.plan.folds import make_design
from ..evaluation.plan.unit import at_unit, check_clinical
from ..evaluation.results.folder import check_folder, publish
from ..evaluation.stats.clinical_question import ClinicalQuestion
from ..fusion.pooling.registry import POOLINGS, make_pooling
from ..fusion.registry import FUSIONS, make_fusion
from ..store.feature_store import FeatureStore
from .outside_test import check_apart

RESULTS = Path("fusebank-results")


@dataclass(frozen=True)
class Comparison:
    out: Path
    """The results folder."""
    summary: dict[str, Any]
    """As in summary.json."""
    leaderboard: pd.DataFrame
    """As in leaderboard.csv, best first."""


def check_methods(settings: ComparisonOptions) -> None:
    """Refuse a mistyped fusion, classifier, option or merging rule. A known name needs no import."""
    for text in settings.fusions:
        if text.strip() not in (NO_FUSION, *FUSIONS):
            make_fusion(text, widths=None, seed=settings.seed)
    for text in settings.classifiers:
        if text.strip() not in CLASSIFIERS:
            make_classifier(text, seed=settings.seed)
    for text in settings.poolings:
        if text.strip() not in POOLINGS:
            make_pooling(text, blocks=None, seed=settings.seed)
    merged_labels([], settings.merge_labels, strict=False)


def compare_dataset(settings: CompareSettings) -> Comparison:
    """Score every candidate on a stored dataset, and write the tables, the report and the winner's model."""
    check_methods(settings)
    store = FeatureStore(settings.store)
    return store.consistently(lambda: _compare(store, settings))


def _compare(store: FeatureStore, settings: CompareSettings) -> Comparison:
    cohort = gather(
        store,
        settings.name,
        settings.views,
        settings.merge_labels,
        settings.test,
        search_names=settings.group_pattern is None,
        separate_numbering=settings.separate_numbering,
    )
    cohort = at_unit(cohort, dict(settings))
    out = (settings.out or RESULTS / safe_name(cohort.datasets[0].name)).expanduser().absolute()
    shelf, key = Shelf(store.cache_folder, "reports"), _report_key(cohort, settings)
    # Which thumbnails can be shown depends on the images at hand, so such a report is always made anew.
    if not settings.thumbnails and (kept := shelf.get(key)):
        files = kept.files()
    else:
        files, repeatable = _results(cohort, settings, out)
        if repeatable and not settings.thumbnails:
            shelf.put(key, CacheEntry.of_files(files))
            shelf.trim()
    publish(out, files)
    leaderboard = pd.DataFrame(json.loads(files["report-data.json"])["leaderboard"])
    return Comparison(out, json.loads(files["summary.json"]), leaderboard)


def _report_key(cohort: Cohort, settings: CompareSettings) -> str:
    code = code_version(), source_version("store", "report", "flows"), version("pandas")
    given = settings.model_dump(mode="json", exclude=NOT_RECORDED | {"name", "test"})
    methods = [method_key(pin_source(text)) for text in (*settings.fusions, *settings.classifiers)]
    return digest_of([cohort.references, list(cohort.views.values()), len(cohort.rows), given, methods, code])


def _results(cohort: Cohort, settings: CompareSettings, out: Path) -> tuple[dict[str, bytes], bool]:
    """The files of the results folder, and whether another run would give the same."""
    # Statistics and drawing are slow to import, and a repeated comparison needs neither.
    from ..evaluation.model import DESCRIPTION, ESTIMATORS, model_files
    from ..evaluation.results.write import RESULT_FILES, result_files
    from ..report.page import report_files

    check_folder(out, [*RESULT_FILES, "report.html", DESCRIPTION, ESTIMATORS])
    ClinicalQuestion.of(settings.model_dump(), cohort.classes)
    notes = [*cohort.notes, *check_apart(cohort.by_image), *check_clinical(cohort, settings.allow_column)]
    design = make_design(cohort, settings)
    poolings = plan_poolings(cohort, settings.poolings)
    candidates, unused = plan_candidates(cohort.views, settings.fusions, settings.classifiers, poolings)
    if cohort.members and settings.device not in (None, "auto", "cpu") and not settings.scheduler:
        from ..fusion.pooling.attention_network import checked_device

        checked_device(settings.device)
    notes += design.notes + unused
    with ExitStack() as stack:
        grid = Grid(cohort, settings, stack)
        outcome, estimators = evaluate(grid, design, candidates, notes)

    files, thumbnail = result_files(outcome), None
    if settings.thumbnails and outcome.unit == "image":
        from ..extractors.images.thumbnails import thumbnailer

        thumbnail = thumbnailer(cohort.identity(next(iter(cohort.views))).bit_depth)
    files |= report_files(files, thumbnail)
    if estimators and (scores := outcome.winner.scores) is not None:
        truth = cohort.truth[design.rows[outcome.selection.row]]
        files |= model_files(cohort, outcome.winner.candidate, outcome.settings, estimators, scores, truth)
    return files, grid.repeatable
