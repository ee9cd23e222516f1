"""The rounds of a comparison: the whole grid, and then what is asked of its winner."""

from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from ...core.arrays import Indices
from ...core.errors import InputError, some
from ...store.format.dataset import LAST, failed_rows
from ..outcome import NO_FUSION, OK, Candidate, Outcome, Portion, Result, Round
from ..plan.candidates import without_each_view
from ..plan.cautions import cautions, copies_found
from ..plan.cohort import Cohort
from ..plan.folds import Design, Fold
from ..plan.portions import smaller_folds
from ..plan.unit import unit_hints
from ..stats.metrics import balanced_accuracy
from .runner import Grid

NOT_RECORDED = {"store", "out", "scheduler", "workers", "track"}
"""Settings that change no number. They hold paths and addresses, and reports get mailed."""
ROW_COLUMNS = ["id", "path", "box", "label", "group", "given_group", "slide", "site", "split", "images"]


def evaluate(
    grid: Grid, design: Design, candidates: list[Candidate], notes: list[str]
) -> tuple[Outcome, bytes]:
    """What the comparison found, and the winner's estimators as a skops file, empty if the refit failed."""
    cohort, used = grid.cohort, design.rows
    asked_selection, controls = (
        grid.ask(candidates, design.selection),
        grid.ask_controls(design.test or design.selection),
    )
    grid.run("Comparing")
    selection = asked_selection()
    ranked = _rank(cohort, selection)
    winner = ranked[0]
    fused = next(
        (r.candidate for r in ranked if len(r.candidate.views) > 1 and not r.candidate.pictures_only), None
    )

    asked_refit = grid.ask_refit(winner.candidate)
    asked = (
        design.test and grid.ask([winner.candidate], design.test),
        design.leak and grid.ask([winner.candidate], design.leak, ignore_groups=True),
        fused and grid.ask(without_each_view(fused, cohort.views), design.selection),
    )
    asked_portions = [(folds, grid.ask([winner.candidate], folds)) for folds in _smaller(grid, design)]
    grid.run("Checking the winner")
    test, leak, without_view = (_renumber(answer(), used) if callable(answer) else None for answer in asked)
    if test and test.results[0].status != OK:
        raise InputError(
            f"The winner, {winner.candidate.label}, could not be scored on the test rows: "
            f"{test.results[0].status}"
        )
    warnings = [*cautions(cohort, used), *notes]
    if leak and leak.results[0].status != OK:
        warnings.append(f"The winner could not be scored with groups ignored: {leak.results[0].status}")
    learning = [_portion(cohort, folds, _renumber(answer(), used)) for folds, answer in asked_portions]
    if grid.settings.learning_curve:
        whole = _renumber(replace(selection, results=[winner]), used)
        learning.append(_portion(cohort, design.selection, whole))
    warnings += [
        f"The learning curve has no point at {portion.groups:.0f} groups, where the fit failed: {status}"
        for portion in learning
        if (status := portion.scored.results[0].status) != OK
    ]
    if isinstance(refit := asked_refit(), str):
        warnings.append(
            f"No model was saved, because the winner could not be fitted on all the rows and saved: {refit}"
        )
    arrays = {} if isinstance(refit, str) else refit.arrays

    dataset, rows = cohort.datasets[0], cohort.rows.iloc[used].reset_index(drop=True)
    if not design.own_split:
        rows["split"] = np.where(rows["outside"], "test", "train") if design.test else ""
    outcome = Outcome(
        name=dataset.name,
        version=dataset.version,
        rows=rows.assign(images=rows.get("images", 1))[ROW_COLUMNS],
        classes=cohort.classes,
        selection=_renumber(selection, used),
        winner=winner,
        test=test,
        controls=_renumber(controls(), used),
        leak=leak,
        without_view=without_view,
        embedding=arrays["plane"][used] if arrays else None,
        protocol=design.protocol,
        group_kind=cohort.grouping["kind"],
        grouping=cohort.grouping,
        copies=copies_found(cohort.by_image),
        views={
            name: _view_facts(cohort, name)
            for name in cohort.views
            if any(name in c.views for c in candidates)
        },
        warnings=warnings,
        failed_files={
            path: error
            for each in cohort.datasets
            for path, error in failed_rows(each.rows)[["path", "error"]].to_numpy()
        },
        unit=cohort.unit,
        hints=unit_hints(cohort),
        settings=_resolved_settings(grid, design, candidates),
        learning=[portion for portion in learning if portion.scored.results[0].status == OK],
    )
    return outcome, arrays["estimators"].tobytes() if arrays else b""


def _smaller(grid: Grid, design: Design) -> list[list[Fold]]:
    if not grid.settings.learning_curve:
        return []
    return smaller_folds(grid.cohort.truth, grid.cohort.groups, design.selection, grid.settings.seed)


def _portion(cohort: Cohort, folds: list[Fold], scored: Round) -> Portion:
    groups = fmean(len(np.unique(cohort.groups[fold.train])) for fold in folds)
    return Portion(groups, fmean(len(fold.train) for fold in folds), scored)


def _rank(cohort: Cohort, selection: Round) -> list[Result]:
    """The finished candidates, best first, and in the order of the plan where they tie."""
    finished = [result for result in selection.results if result.status == OK]
    if not finished:
        reasons = {result.status: result.candidate.label for result in selection.results}
        raise InputError(
            f"Every candidate failed. {some((f'{name}: {why}' for why, name in reasons.items()), 3)}"
        )
    truth, n_classes = cohort.truth[selection.row], len(cohort.classes)
    return sorted(
        finished, key=lambda r: -round(balanced_accuracy(truth, np.asarray(r.predicted), n_classes), 12)
    )


def _renumber(scored: Round, used: Indices) -> Round:
    """From the cohort's row numbers to those among the rows that took part."""
    return replace(scored, row=np.searchsorted(used, scored.row))


def _view_facts(cohort: Cohort, name: str) -> dict[str, Any]:
    view, identity = cohort.views[name], cohort.identity(name)
    layers = "clinical columns" if view.headings else "all stages" if len(view.blocks) > 1 else "one block"
    return {
        "hash": view.hash,
        "columns": sum(view.blocks),
        "layers": "tokens" if view.tokens else "last layer" if name.endswith(LAST) else layers,
        "augmented_copies": len(view.augmented),
        "random_weights": identity.random_weights,
        "identity": {key: value for key, value in identity.record.items() if key != "pretrained_on"},
    }


def _resolved_settings(grid: Grid, design: Design, candidates: list[Candidate]) -> dict[str, Any]:
    references = grid.cohort.references
    return grid.settings.model_dump(mode="json", exclude=NOT_RECORDED) | {
        "name": grid.cohort.datasets[0].name,
        "test": references[1] if len(references) > 1 else None,
        "views": list(grid.cohort.views),
        "fusions": list(dict.fromkeys(c.fusion for c in candidates if c.fusion != NO_FUSION)) or [NO_FUSION],
        "classifiers": list(dict.fromkeys(candidate.classifier for candidate in candidates)),
        "unit": grid.cohort.unit,
        "poolings": list(dict.fromkeys(c.pooling for c in candidates if c.pooling)),
        "folds": design.folds,
    }
