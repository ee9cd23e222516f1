"""The saved model: `model/model.json` and `model/estimators.skops` in a results folder."""

import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..core.arrays import Indices, Matrix
from ..core.digests import digest
from ..core.errors import InputError
from ..store.feature_store import FeatureStore
from .grid.refit import refit, refit_job
from .outcome import Candidate
from .persistence import loads
from .plan.candidates import plan_candidates
from .plan.cohort import Cohort, gather
from .plan.unit import at_unit
from .results.predictions import held_out_scores
from .saved.description import FORMAT, Description, describe
from .saved.predictor import SavedModel
from .saved.rehearsal import check_rehearsal
from .units.bags import IMAGE

DESCRIPTION = "model/model.json"
ESTIMATORS = "model/estimators.skops"


def model_files(
    cohort: Cohort,
    candidate: Candidate,
    settings: Mapping[str, Any],
    estimators: bytes,
    scores: Matrix,
    truth: Indices,
) -> dict[str, bytes]:
    """The files of a model, by their path in the results. `scores` are the candidate's held-out ones."""
    about = describe(cohort, candidate, settings, scores, truth).model_dump() | {
        "candidate": candidate._asdict(),
        "versions": {name: version(name) for name in ("fusebank", "scikit-learn", "lightgbm", "skops")},
        "estimators_hash": digest(estimators),
    }
    return {ESTIMATORS: estimators, DESCRIPTION: json.dumps(about, indent=2).encode()}


def load_model(results: Path | str, trust: Sequence[str] = ()) -> SavedModel:
    """The winner of the comparison in `results`. It imports no module of the user's but those in `trust`."""
    results = Path(results)
    _summary(results)
    about = _read_json(results / DESCRIPTION)
    if about.get("format", 0) > FORMAT:
        raise InputError(f"The model in {results} was saved by a newer fusebank. Upgrade to use it.")
    try:
        description = Description.model_validate(about)
    except ValidationError:
        raise _damage_error(results / DESCRIPTION) from None
    path = results / ESTIMATORS
    if not path.is_file() or digest(data := path.read_bytes()) != about.get("estimators_hash"):
        raise InputError(f"{path} is missing or damaged. Copy the results again, or repeat the comparison.")
    estimators = loads(data, trust)
    check_rehearsal(estimators, description.candidate.label)
    return _model(description, estimators)


def refit_candidate(results: Path, label: str, store: FeatureStore, trust: Sequence[str] = ()) -> SavedModel:
    """Any finished candidate, such as `cca/svm`, fitted here on the dataset's version that was compared."""
    summary = _summary(results)
    scores, truth = held_out_scores(results, label)
    settings, reference = summary["settings"], f"{summary['dataset']['name']}@{summary['dataset_version']}"
    search = settings.get("group_pattern") is None
    cohort = gather(
        store, reference, settings["views"], settings["merge_labels"], strict=False, search_names=search
    )
    cohort = at_unit(cohort, settings | {"unit": settings.get("unit", IMAGE)})
    if cohort.classes != summary["classes"]:
        raise InputError(f"{reference} no longer has the classes that were compared. Repeat the comparison.")
    poolings = settings.get("poolings") or [""]
    candidates = plan_candidates(cohort.views, settings["fusions"], settings["classifiers"], poolings)[0]
    candidate = next(candidate for candidate in candidates if candidate.label == label)
    estimators = refit(refit_job(cohort, candidate, settings["seed"]), candidate.classifier, trust).estimators
    return _model(describe(cohort, candidate, settings, scores, truth), estimators)


def _model(description: Description, estimators: dict[str, Any]) -> SavedModel:
    fields = {name: value for name, value in description if name != "format"}
    return SavedModel(**fields, estimators=estimators)


def _summary(results: Path) -> dict[str, Any]:
    """It is written last, so without it the other files may be of two different runs."""
    return _read_json(results / "summary.json")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        raise _damage_error(path) from None


def _damage_error(path: Path) -> InputError:
    return InputError(
        f"{path} is missing or damaged. Name the results folder of a finished comparison, or repeat it."
    )
