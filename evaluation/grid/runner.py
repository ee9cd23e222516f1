"""Gets candidates scored on folds: from the cache where it can, and otherwise from the workers."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.digests import digest_of
from ...core.errors import DamageError, InputError
from ...core.progress import Advance, progress
from ...core.registry import parse_method, split_chain
from ...core.settings.comparison import ComparisonOptions
from ...core.workers.dispatch import Call, CallChain, LostError, Steps, dispatch
from ..cache import FITTING_CODE, LIMITS, CacheEntry, Shelf, array_digest, code_version, source_version
from ..outcome import NO_FUSION, OK, Candidate, Result, Round
from ..plan.cohort import Cohort
from ..plan.folds import Fold
from . import worker
from .controls import control_inputs, score_control
from .memory import worker_bytes
from .messages import Fit, FusionJob, make_job, make_sample
from .refit import refit_entry, refit_job
from .warm_start import WORKER_MODULES

if TYPE_CHECKING:
    from distributed import Client

QUICK_SECONDS = 5
OTHERS = "others"
ORDER = ("concat", "ica", "pca", OTHERS, NO_FUSION, "stack", "cca", "dca")
"""Of a fold's fusions. The first three share a decomposition of all the columns, and the last four share
each view's own."""


@dataclass
class _Wanted:
    """The classifiers that a fused set has yet to be given to."""

    job: FusionJob
    lost: dict[Candidate, Fit]
    """The candidates that have hung or crashed on any fold of the same round."""
    candidates: dict[str, Candidate] = field(default_factory=dict)
    """By the key of the fit."""


class Grid:
    """Each `ask` gives a function that returns the answer once `run` has been called.

    The cluster starts only when something is not in the cache, and ends with `stack`.
    """

    def __init__(self, cohort: Cohort, settings: ComparisonOptions, stack: ExitStack) -> None:
        self.cohort, self.settings, self.stack = cohort, settings, stack
        self.shelf = Shelf(cohort.store.cache_folder, "fits")
        self.fits: dict[str, Fit] = {}
        self.repeatable = True
        """False once something failed that might not fail again."""
        self._wanted: dict[str, _Wanted] = {}
        self._singles: list[CallChain] = []
        self._longest: dict[str, float] = {}
        """The most seconds that each classifier has taken, its fusion included."""
        self._quick_fusions: set[str] = set()
        self._advance: Advance = lambda steps: None

    def ask(
        self, candidates: Sequence[Candidate], folds: list[Fold], *, ignore_groups: bool = False
    ) -> Callable[[], Round]:
        keys: dict[Candidate, list[str]] = {candidate: [] for candidate in candidates}
        lost: dict[Candidate, Fit] = {}
        for fold in folds:
            sample = make_sample(self.cohort, fold, ignore_groups=ignore_groups)
            for candidate in sorted(candidates, key=_place):
                job = make_job(self.cohort, sample, candidate, self.settings.seed, self.settings.device)
                keys[candidate].append(key := job.key_for(candidate.classifier))
                if not self._known(key):
                    self._wanted.setdefault(job.key, _Wanted(job, lost)).candidates[key] = candidate
        return lambda: self._round(folds, keys)

    def ask_controls(self, folds: list[Fold]) -> Callable[[], Round]:
        keys, truth, seed = {}, self.cohort.truth, self.settings.seed

        def steps(key: str, call: Call) -> Steps:
            try:
                self._keep(key, (yield call))
            except LostError as error:
                self._keep(key, _lost(error))

        for name, facts in control_inputs(self.cohort).items():
            arrays = [facts, truth, *(rows for fold in folds for rows in (fold.train, fold.test))]
            key = digest_of([name, *map(array_digest, arrays), seed, code_version()])
            keys[Candidate((name,), NO_FUSION, "control")] = [key]
            if not self._known(key):
                self._singles.append(
                    CallChain(steps(key, Call(score_control, (facts, truth, folds, seed))), key)
                )
        return lambda: self._round(folds, keys)

    def ask_refit(self, candidate: Candidate) -> Callable[[], CacheEntry | str]:
        """The answer is as `refit_entry` gives it, or else the reason why there is none."""
        job = refit_job(self.cohort, candidate, self.settings.seed, self.settings.device)
        shelf, key = Shelf(self.cohort.store.cache_folder, "models"), job.key_for(candidate.classifier)
        answer: CacheEntry | str = shelf.get(key) or ""

        def steps() -> Steps:
            nonlocal answer
            try:
                setup = Call(_prepare, (job, [candidate.classifier]))
                # The limit is for one fit on one fold. This is two, on more rows.
                entry = yield Call(refit_entry, (job, candidate.classifier), 4 * self.settings.timeout, setup)
                shelf.put(key, answer := entry)
            except DamageError:
                raise
            except Exception as error:  # noqa: BLE001 - the scores are worth having without a model
                answer, self.repeatable = worker.failure(error).status, False
            self._advance(1)

        if not answer:
            self._singles.append(CallChain(steps(), key))
        return lambda: answer

    def run(self, description: str) -> None:
        wanted, singles = list(self._wanted.values()), self._singles
        self._wanted, self._singles = {}, []
        chains = [
            *singles,
            *(CallChain(self._steps(each), (each.job.sample.key, each.job.pooling)) for each in wanted),
        ]
        if chains:
            client = self._client
            with progress(
                description, len(singles) + sum(len(each.candidates) for each in wanted)
            ) as advance:
                self._advance = advance
                dispatch(client, chains)

    @cached_property
    def _client(self) -> "Client":
        from ...core.workers.cluster import cluster

        bytes_each = worker_bytes(self.cohort)
        client = self.stack.enter_context(
            cluster(
                self.settings.scheduler, self.settings.workers, bytes_each=bytes_each, preload=WORKER_MODULES
            )
        )
        for kind in LIMITS:
            self.stack.callback(Shelf(self.cohort.store.cache_folder, kind).trim)
        if self.settings.scheduler:
            _check_workers(client)
            self.stack.callback(_release_workers, client)
        return client

    def _known(self, key: str) -> bool:
        if key not in self.fits and (entry := self.shelf.get(key)):
            self.fits[key] = Fit.of(entry)
        return key in self.fits

    def _keep(self, key: str, fit: Fit) -> None:
        self.fits[key] = fit
        if fit.lasting:
            self.shelf.put(key, fit.entry())
        self.repeatable &= fit.lasting
        self._advance(1)

    def _steps(self, wanted: _Wanted) -> Steps:
        """Fit the wanted classifiers on one fused set.

        A call costs as much as a quick fit, so methods that have been quick so far share one. If that call
        is lost, they run again one by one, to find which is to blame.
        """
        job, timeout = wanted.job, self.settings.timeout
        setup = Call(_prepare, (job, [candidate.classifier for candidate in wanted.candidates.values()]))
        turns = deque(self._turns(wanted.candidates))
        fuse_apart, fused = job.fusion not in self._quick_fusions, None
        while turns:
            turn = turns.popleft()
            # A candidate that hung or crashed on one fold has failed, and is not waited for again.
            for key in [key for key, candidate in turn.items() if candidate in wanted.lost]:
                self._keep(key, wanted.lost[turn.pop(key)])
            if not turn:
                continue
            if fuse_apart and fused is None:
                fused = yield from self._fuse(job, setup)
            if fused and fused.status != OK:
                fits = [fused] * len(turn)
            else:
                texts = [candidate.classifier for candidate in turn.values()]
                try:
                    fits = yield Call(worker.classify, (job, texts), timeout, setup)
                except LostError as error:
                    alone = fuse_apart and len(turn) == 1
                    # The next worker has yet to fuse, and that is no part of a classifier's time.
                    fits, fuse_apart, fused = [_lost(error)], True, None
                    if not alone:
                        turns.extendleft({key: turn[key]} for key in turn)
                        continue
            for (key, candidate), fit in zip(turn.items(), fits, strict=True):
                seconds = fit.fit_seconds + fit.predict_seconds if fit.lasting else inf
                self._longest[candidate.classifier] = max(self._longest.get(candidate.classifier, 0), seconds)
                if not fit.lasting:
                    wanted.lost[candidate] = fit
                self._keep(key, fit)

    def _fuse(self, job: FusionJob, setup: Call) -> Generator[Call, Any, Fit]:
        try:
            fused: Fit = yield Call(worker.fuse, (job,), self.settings.timeout, setup)
        except LostError as error:
            fused = _lost(error)
        if fused.status == OK and fused.fit_seconds < QUICK_SECONDS:
            self._quick_fusions.add(job.fusion)
        else:
            self._quick_fusions.discard(job.fusion)
        return fused

    def _turns(self, candidates: dict[str, Candidate]) -> list[dict[str, Candidate]]:
        """The classifiers known to be quick, together, and then each of the others alone."""
        quick = {
            key: each
            for key, each in candidates.items()
            if self._longest.get(each.classifier, inf) < QUICK_SECONDS
        }
        return [quick, *({key: each} for key, each in candidates.items() if key not in quick)]

    def _round(self, folds: list[Fold], keys: dict[Candidate, list[str]]) -> Round:
        sizes = [len(fold.test) for fold in folds]
        return Round(
            row=np.concatenate([fold.test for fold in folds]),
            repeat=np.repeat([fold.repeat for fold in folds], sizes),
            fold=np.repeat([fold.number for fold in folds], sizes),
            results=[_result(candidate, [self.fits[key] for key in own]) for candidate, own in keys.items()],
        )


def _place(candidate: Candidate) -> tuple[str, int]:
    """Puts side by side the jobs that share work, so that it is still in memory and on the same worker."""
    name = parse_method(split_chain(candidate.fusion)[0]).name
    return candidate.pooling, ORDER.index(name if name in ORDER else OTHERS)


def _lost(error: LostError) -> Fit:
    return Fit(str(error), lasting=False)


def _result(candidate: Candidate, fits: list[Fit]) -> Result:
    if failed := [fit.status for fit in fits if fit.status != OK]:
        return Result(candidate, failed[0])
    scores = np.vstack([fit.scores for fit in fits if fit.scores is not None])
    return Result(
        candidate,
        predicted=scores.argmax(axis=1),
        scores=scores,
        n_features=round(fmean(fit.n_features for fit in fits)),
        fit_seconds=fmean(fit.fit_seconds for fit in fits),
        predict_seconds=fmean(fit.predict_seconds for fit in fits),
        curves=fits[0].curves,
        approximations=fits[0].approximations or fits[-1].approximations,
    )


def _prepare(job: FusionJob, classifiers: list[str]) -> None:
    from distributed import get_worker

    worker.prepare(job, classifiers, get_worker().state.nthreads)


def _check_workers(client: "Client") -> None:
    """Results of other code would be cached under this code's name."""
    found: Any = client.run(source_version, *FITTING_CODE, on_error="return")
    for address, answer in found.items():
        # A worker that is just leaving does not answer, and will get no work.
        if answer != source_version(*FITTING_CODE) and not isinstance(answer, OSError):
            raise InputError(
                f"The Dask worker {address} does not have the same fusebank as this machine. "
                "Install the same version there and restart it."
            )


def _release_workers(client: "Client") -> None:
    if client.status == "running":
        client.run(worker.release, on_error="ignore")
