"""From image files to rows, on a CPU, on GPUs and on a Dask worker alike.

Each thread has a worker process prepare a few images, and then runs every backbone on them. On a CPU a thread
and its worker take turns on one core, which is much faster than sharing one large batch among the cores.
With a GPU there are further threads, so that the workers go on while the card computes.
"""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Matrix, Pixels
from .feed.preparing import FileJob, Input, Prepared, Recipe, Rows, forget_last_file, mean_over_turns, prepare
from .feed.processes import CrashError, Workers, core_count
from .plans import Models, Plan

CPU_UNIT, GPU_UNIT = 8, 128
"""The most rows that are prepared at a time: for backbones on a CPU, and for anything else."""
UNIT_BYTES = 24 << 20
"""Larger inputs come in fewer rows."""
ROWS_A_WORKER, FILE_BYTES_A_WORKER = 128, 8 << 20
"""About what a process gets through in the time that it takes to start. Less is not worth one."""
THREADS_A_GPU = 3


@dataclass
class Batch:
    """What came of a few jobs."""

    done: int = 0
    """Rows dealt with, failed ones included."""
    rows: list[tuple[int, Rows]] = field(default_factory=list)
    """Each with the number of its plan."""
    failed: dict[str, str] = field(default_factory=dict)


class Engine:
    """Computes the rows of some plans. `threads` is the number of cores to use, by default all.

    Models load while the workers start. If the run is only `retrying` files that failed before, they load
    once a readable image needs them, which may be never.
    """

    def __init__(
        self,
        plans: Sequence[Plan],
        *,
        models: Models | None = None,
        device: str | None = None,
        threads: int | None = None,
        retrying: bool = False,
    ) -> None:
        self.retrying = retrying
        self.plans, self.models, self.device, self.wanted_threads = plans, models or Models(), device, threads
        self.recipes = [_recipe(plan) for plan in plans]
        self.devices: list[Any] = []
        """Where the backbones of the latest run were. Empty if it needed none."""
        self._settings = ExitStack()
        self._lock = threading.Lock()
        self._backbones: list[Plan] = []
        self._broken_slides: dict[str, str] = {}

    @property
    def threads(self) -> int:
        return core_count(self.wanted_threads)

    def run(self, jobs: Sequence[FileJob]) -> Generator[Batch, None, None]:
        """Results in the order of the jobs. Only a few are ever in memory."""
        if not (count := sum(len(job.rows) for job in jobs)):
            return
        needed = set().union(*{row.plans for job in jobs for row in job.rows})
        self._backbones = [self.plans[n] for n in sorted(needed) if self.plans[n].kind == "backbone"]
        self.devices, self._broken_slides, cores = [], {}, self.threads
        with self._settings, Workers(_workers_worth_starting(jobs, count, cores)) as workers:
            if self._backbones and not self.retrying:
                self._network(self._backbones[0], 0)
            threads = cores + THREADS_A_GPU * sum(device.type != "cpu" for device in self.devices)
            on_cpu = any(device.type == "cpu" for device in self.devices)
            size = CPU_UNIT if on_cpu or self.retrying else self._large_unit(needed)
            pending = deque[Future[Batch]]()
            with workers.threads(threads) as pool:
                for number, unit in enumerate(in_units(jobs, size, 2 * cores)):
                    pending.append(pool.submit(self._work, workers, unit, number))
                    if len(pending) > 2 * threads:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
                for worker in workers.members:
                    with suppress(CrashError):
                        worker.call(forget_last_file)

    def _large_unit(self, needed: set[int]) -> int:
        inputs = {input for index in needed if (input := self.recipes[index].input)}
        return min(GPU_UNIT, max(1, UNIT_BYTES // max(1, sum(3 * math.prod(one.size) for one in inputs))))

    def _work(self, workers: Workers, unit: list[FileJob], number: int) -> Batch:
        batch = Batch(sum(len(job.rows) for job in unit))
        for prepared in self._prepare(workers, unit):
            batch.failed |= prepared.failed
            for index, (ids, values) in prepared.rows.items():
                plan = self.plans[index]
                if workers.stopped:
                    return batch
                if plan.kind == "backbone":
                    values = mean_over_turns(
                        self._network(plan, number), values, self.recipes[index].orientations
                    )
                if plan.spec and values.ndim == 2 and not (finite := np.isfinite(values).all(axis=1)).all():
                    reason = f"{plan.spec.name} gave NaN or infinity; try --precision fp32, or other weights"
                    batch.failed |= dict.fromkeys([ids[n] for n in np.flatnonzero(~finite)], reason)
                    ids, values = [ids[n] for n in np.flatnonzero(finite)], values[finite]
                batch.rows.append((index, Rows(ids, values)))
        for job in unit:
            if job.stamp and (reason := next(filter(None, (batch.failed.get(r.id) for r in job.rows)), "")):
                self._broken_slides[job.file_id] = reason
        return batch

    def _prepare(self, workers: Workers, unit: list[FileJob], *, again: bool = False) -> Iterator[Prepared]:
        """After a crash each file is tried alone, and one that crashes again is given up."""
        if len(unit) == 1 and (reason := self._broken_slides.get(unit[0].file_id)):
            yield Prepared({}, {row.id: reason for row in unit[0].rows})
            return
        try:
            yield workers.call(prepare, unit, self.recipes)
        except CrashError as crash:
            if again:
                reason = f"the decoder crashed on it, or ran out of memory ({crash})"
                yield Prepared({}, {row.id: reason for row in unit[0].rows})
            else:
                for job in unit:
                    yield from self._prepare(workers, [job], again=True)

    def _network(self, plan: Plan, unit: int) -> Callable[[Pixels], Matrix]:
        """The plan's model on the device whose turn it is. The first call loads all the models."""
        import torch

        from .backbones.devices import choose_devices, extraction_settings

        with self._lock:
            if not self.devices:
                devices = choose_devices(self.device)
                self._settings.enter_context(extraction_settings())
                # Tracing a model patches torch for every thread, so all are made ready before any runs.
                for each, device in itertools.product(self._backbones, devices):
                    self.models.network(each, device)
                self.devices = devices
        if torch.get_num_threads() != 1:
            torch.set_num_threads(1)
        return self.models.network(plan, self.devices[unit % len(self.devices)])


def _recipe(plan: Plan) -> Recipe:
    view = plan.identity
    if not view.size:
        return Recipe(plan.kind, view.bit_depth, columns=view.columns)
    height, width = view.size
    wanted = Input(
        (width, height), view.resize, view.augmented, tuple(plan.spec.filters) if plan.spec else ()
    )
    return Recipe(plan.kind, view.bit_depth, wanted, view.orientations)


def _workers_worth_starting(jobs: Sequence[FileJob], rows: int, cores: int) -> int:
    count = math.ceil(rows / ROWS_A_WORKER)
    if count < cores:
        with suppress(OSError):
            size = Path(jobs[0].file).stat().st_size * len(jobs)
            count = min(max(count, size // FILE_BYTES_A_WORKER), math.ceil(rows / CPU_UNIT))
    return min(count, cores)


def in_units(jobs: Sequence[FileJob], most: int, shares: int) -> Iterator[list[FileJob]]:
    """The jobs' rows, `most` at a time, but at most a share of what is left, so that all finish together."""
    left = sum(len(job.rows) for job in jobs)
    unit: list[FileJob] = []
    room = 0
    for job in jobs:
        start = 0
        while start < len(job.rows):
            room = room or min(most, max(CPU_UNIT, left // shares))
            part = (
                job
                if start == 0 and len(job.rows) <= room
                else job._replace(rows=job.rows[start : start + room])
            )
            unit.append(part)
            start, room, left = start + len(part.rows), room - len(part.rows), left - len(part.rows)
            if not room or not left:
                yield unit
                unit = []
