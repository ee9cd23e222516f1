"""A candidate fitted once more, on all the rows, for use on new images."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Matrix
from ...core.errors import InputError
from ...core.foreign.naming import is_foreign
from ..cache import CacheEntry, as_array
from ..novelty import Novelty
from ..outcome import Candidate
from ..persistence import check_trusted, dumps, foreign_types, loads
from ..plan.cohort import Cohort
from ..plan.folds import Fold
from ..saved.rehearsal import rehearsal_rows, rehearsal_scores, rehearse, same_scores
from .fold_data import read_frame
from .messages import FusionJob, make_job, make_sample
from .worker import new_classifier, new_fusion, release

PLANE_SAMPLE = 2000


class Refit(NamedTuple):
    estimators: dict[str, Any]
    """As `SavedModel.estimators`."""
    plane: Matrix
    """(the cohort's rows, 2): the first two principal components of the fused features."""
    examples: Matrix
    """A few made-up rows, as the fusion takes them."""


def refit_job(cohort: Cohort, candidate: Candidate, seed: int, device: str | None = None) -> FusionJob:
    """Trains on every labelled row of the compared dataset. A test dataset's rows are only drawn."""
    everything = Fold(cohort.own, np.flatnonzero(cohort.rows["outside"]))
    return make_job(cohort, make_sample(cohort, everything), candidate, seed, device)


def refit(job: FusionJob, text: str, trust: Collection[str] = ()) -> Refit:
    """Fit a candidate that a results folder names. It may import only the modules in `trust`."""
    check_trusted(job.fusion, text, trust)
    return _fit_on_all(job, text)


def _fit_on_all(job: FusionJob, text: str) -> Refit:
    release()
    frame, count = read_frame(job, job.views, cached=False), len(job.sample.train)
    blocks = tuple(width for view in frame.views for width in view.blocks)
    novelty = Novelty.fit(frame.train[:count], blocks, job.sample.labels, job.sample.groups, job.seed)
    fusion = new_fusion(job, frame.views)
    fused = fusion.fit_transform(frame.train, *job.targets)
    drawn = [fused[:count], *([fusion.transform(frame.test)] if len(frame.test) else [])]
    examples = rehearsal_rows(frame.train[:count])
    inputs = {name: each.estimator for name, each in frame.inputs.items()}
    del frame
    classifier = new_classifier(job, text)
    classifier.fit(fused, *job.targets)
    estimators = {"inputs": inputs, "fusion": fusion, "classifier": classifier, "novelty": novelty}
    return Refit(estimators, _plane(drawn, job.seed), examples)


def _plane(parts: list[Matrix], seed: int) -> Matrix:
    from sklearn.utils.extmath import randomized_svd

    sample = parts[0][np.random.default_rng(seed).permutation(len(parts[0]))[:PLANE_SAMPLE]]
    centre = sample.mean(axis=0)
    axes = randomized_svd(sample - centre, 2, random_state=seed)[2].T
    plane = np.vstack([part @ axes - centre @ axes for part in parts])
    return np.c_[plane, np.zeros((len(plane), 2 - plane.shape[1]), plane.dtype)]


def refit_entry(job: FusionJob, text: str) -> CacheEntry:
    """The refit as a worker sends it and the cache keeps it."""
    fitted = _fit_on_all(job, text)
    if is_foreign(job.fusion) or is_foreign(text):
        saved = dumps(fitted.estimators | rehearse(fitted.estimators, fitted.examples))
        _check_saved(saved, fitted)
    else:
        saved = dumps(fitted.estimators)
    return CacheEntry({}, {"estimators": as_array(saved), "plane": fitted.plane})


def _check_saved(saved: bytes, fitted: Refit) -> None:
    """skops keeps an object's attributes, and may silently miss what a compiled library holds for it."""
    modules = {name.rpartition(".")[0] for name in foreign_types(saved)}
    if "__main__" in modules:  # The user's script defines these types, and a worker cannot look them up.
        return
    before, after = (
        rehearsal_scores(each, fitted.examples) for each in (fitted.estimators, loads(saved, modules))
    )
    if not same_scores(before, after):
        raise InputError(
            "It gives other scores after saving and loading. Keep all that it learns in attributes."
        )
