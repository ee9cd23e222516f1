"""The calls that run on workers. Each stands alone, and is quicker after another on the same fold."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from ...classifiers.registry import make_classifier
from ...core.arrays import Matrix
from ...core.errors import InputError
from ...core.foreign.naming import ForeignMethod
from ...core.foreign.seeding import seed_globals
from ...core.foreign.sources import check_sources
from ...core.registry import parse_method
from ...core.shared import Memo
from ...fusion.pooling.registry import make_pooling
from ...fusion.registry import make_fusion
from ..cache import CacheEntry, Shelf
from ..outcome import OK
from ..plan.cohort import ViewSource
from .fitted_inputs import PoolingError, open_store
from .fold_data import Frame, Recent, read_frame, read_only
from .messages import Fit, FusionJob, views_key

WORTH_KEEPING = 25e6
"""A fused set goes to disk if it was made at fewer bytes a second than this."""
LEAST_SECONDS = 0.05

Value = TypeVar("Value")


@dataclass
class Fused:
    fit: Fit
    """The fusion's status, times and notes."""
    arrays: dict[str, Matrix]
    """`train` and `test`."""
    memo: Memo = field(default_factory=Memo)


_frames: Recent[Frame] = Recent()
_fused: Recent[Fused] = Recent()


def prepare(job: FusionJob, classifiers: Sequence[str], threads: int) -> None:
    """Import what a job needs, and make room for as many jobs as the worker runs at once."""
    _frames.size = _fused.size = threads
    for text in (job.fusion, *classifiers):
        if isinstance(text, ForeignMethod):
            check_sources(text.sources)
    if job.pooling:
        make_pooling(job.pooling, blocks=None, seed=job.seed)
    new_fusion(job, job.views)
    for text in classifiers:
        new_classifier(job, text)
    _one_thread(len(sys.modules))


@lru_cache(maxsize=1)
def _one_thread(imported: int) -> None:
    """Sums over several threads are rounded differently. Any new import may have brought its own threads."""
    threadpool_limits(1)


def release() -> None:
    _fused.clear()
    _frames.clear()
    open_store.cache_clear()


def fuse(job: FusionJob) -> Fit:
    return _fused_set(job).fit


def classify(job: FusionJob, texts: Sequence[str]) -> list[Fit]:
    return [_fit_and_score(job, text) for text in texts]


def _fit_and_score(job: FusionJob, text: str) -> Fit:
    fused = _fused_set(job)
    if fused.fit.status != OK:
        return fused.fit
    train, test = fused.arrays["train"], fused.arrays["test"]
    try:
        classifier = new_classifier(job, text)
        _, fitting = _run_timed(fused.memo, lambda: classifier.fit(train, *job.targets))
        scores, predicting = _run_timed(fused.memo, lambda: classifier.class_scores(test))
        if not np.isfinite(scores).all():
            raise ValueError(f"{text} gave scores that are not finite.")
    except Exception as error:  # noqa: BLE001 - whatever a method raises becomes its row's reason
        return failure(error)
    own = _notes_of(classifier)
    return replace(
        fused.fit,
        scores=scores,
        fit_seconds=fused.fit.fit_seconds + fitting,
        predict_seconds=fused.fit.predict_seconds + predicting,
        curves=own.curves or fused.fit.curves,
        approximations=fused.fit.approximations + own.approximations,
    )


def failure(error: Exception) -> Fit:
    reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    # A method refuses its input with a ValueError. Anything else may lie with the machine.
    return Fit(" ".join(reason.split())[:400], lasting=isinstance(error, ValueError))


def new_fusion(job: FusionJob, views: Sequence[ViewSource]) -> Any:
    fusion = make_fusion(job.fusion, widths=[view.blocks for view in views], seed=job.seed)
    _seed_foreign(job.fusion, job.seed)
    return fusion


def new_classifier(job: FusionJob, text: str) -> Any:
    classifier = make_classifier(text, seed=job.seed)
    if job.views[0].tokens and "token_width" not in parse_method(text).options:
        classifier.set_params(token_width=job.views[0].blocks[0])
    _seed_foreign(text, job.seed)
    return classifier


def _seed_foreign(text: str, seed: int) -> None:
    if isinstance(text, ForeignMethod):
        seed_globals(seed)


def _frame(job: FusionJob) -> Frame:
    names = " ".join(view.name for view in job.frame)
    key = f"{views_key(job.sample, job.frame)} {names} {job.pooling_key}"
    return _frames.get(key, lambda: read_frame(job, job.frame)).only(job.views)


def _fused_set(job: FusionJob) -> Fused:
    return _fused.get(job.key, lambda: _kept_or_fitted(job))


def _kept_or_fitted(job: FusionJob) -> Fused:
    shelf = Shelf(open_store(job.sample.store).cache_folder, "fused")
    if kept := shelf.get(job.key):
        arrays = {name: read_only(array) for name, array in kept.arrays.items()}
        return Fused(Fit(**kept.about), arrays)
    try:
        frame = _frame(job)
    except PoolingError as error:
        return Fused(failure(error.reason), {})
    memo = frame.memo
    memo.make_room()
    try:
        fusion = new_fusion(job, frame.views)
        train, fitting = _run_timed(memo, lambda: fusion.fit_transform(frame.train, *job.targets))
        test, predicting = _run_timed(memo, lambda: fusion.transform(frame.test))
    except Exception as error:  # noqa: BLE001 - as in `_fit_and_score`
        return Fused(failure(error), {})
    memo.make_room()
    seconds = fitting + sum(each.seconds for each in frame.inputs.values())
    fit = replace(
        _notes_of(fusion), n_features=train.shape[1], fit_seconds=seconds, predict_seconds=predicting
    )
    arrays = {"train": read_only(train), "test": read_only(test)}
    if fitting > LEAST_SECONDS + (train.nbytes + test.nbytes) / WORTH_KEEPING:
        shelf.put(job.key, CacheEntry(fit.entry().about, arrays))
        shelf.trim()
    return Fused(fit, arrays, memo)


def _run_timed(memo: Memo, work: Callable[[], Value]) -> tuple[Value, float]:
    """The seconds include shared work that an earlier method paid for, so that their order does not count."""
    started = time.perf_counter() + memo.seconds_saved
    with memo.active():
        value = work()
    return value, time.perf_counter() + memo.seconds_saved - started


def _notes_of(estimator: Any) -> Fit:
    steps = getattr(estimator, "steps_", [estimator])
    curves = next((step.curves_ for step in steps if getattr(step, "curves_", None)), {})
    shortcut = getattr(estimator, "approximation_", None)
    return Fit(
        curves={name: list(map(float, values)) for name, values in curves.items()},
        approximations=[shortcut] if shortcut else [],
    )
