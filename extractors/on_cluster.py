"""Extraction on an existing Dask cluster. Workers read the images and write the store themselves."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from distributed import get_worker

from ..core.errors import InputError, counted
from ..core.progress import Advance
from ..core.workers.cluster import cluster
from ..core.workers.dispatch import Call, CallChain, LostError, Steps, dispatch
from ..store.feature_store import FeatureStore
from .engine import Engine, in_units
from .feed.preparing import FileJob
from .filling import fill, say_speed
from .plans import Models, Plan

MOST_ROWS = 1024
PARTS_A_WORKER = 2


def fill_on_cluster(
    scheduler: str, store: FeatureStore, engine: Engine, jobs: Sequence[FileJob], advance: Advance
) -> dict[str, str]:
    failed: dict[str, str] = {}
    devices, started = set[str](), time.perf_counter()
    with cluster(scheduler, None) as client:
        # Numbering the workers of each host gives each its own GPU.
        on_host, places = Counter[str](), {}
        for address, worker in sorted(client.scheduler_info(n_workers=-1)["workers"].items()):
            places[address] = on_host[worker["host"]]
            on_host[worker["host"]] += 1

        def steps(part: Sequence[FileJob]) -> Steps:
            try:
                failures, device = yield Call(
                    fill_part, (store.url, engine.plans, part, engine.device, places)
                )
            except LostError as error:
                raise InputError(
                    f"The files from {part[0].file} on could not be extracted: {error}."
                ) from None
            failed.update(failures)
            devices.add(device)
            advance(sum(len(job.rows) for job in part))

        parts = in_units(jobs, MOST_ROWS, PARTS_A_WORKER * max(1, len(places)))
        dispatch(client, [CallChain(steps(part)) for part in parts], slots=1)
    if names := " and ".join(sorted(devices - {""})):
        place, rows = f"{names} of {counted(len(places), 'Dask worker')}", sum(len(job.rows) for job in jobs)
        say_speed(engine, place, rows - len(failed), time.perf_counter() - started)
    return failed


@cache
def _worker_models() -> Models:
    return Models()


def fill_part(
    url: str, plans: Sequence[Plan], jobs: Sequence[FileJob], device: str | None, places: dict[str, int]
) -> tuple[dict[str, str], str]:
    """The failed ids, and the device's name. A worker keeps its one copy of each model from part to part."""
    from .backbones.devices import choose_devices, device_names

    worker, store, devices = get_worker(), FeatureStore(url), choose_devices(device)
    if not store.storage.exists or not Path(jobs[0].file).parent.is_dir():
        raise InputError(
            f"The Dask worker {worker.address} cannot see both {url} and {jobs[0].file}. "
            "Workers need the store and the images at the same paths as this machine."
        )
    own = str(devices[places.get(worker.address, len(places)) % len(devices)])
    engine = Engine(plans, models=_worker_models(), device=own, threads=worker.state.nthreads)
    return fill(store, engine, jobs), device_names(engine.devices)
