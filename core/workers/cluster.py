"""The Dask client that both stages run on: an existing cluster, or worker processes on this machine."""

import logging
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from tempfile import TemporaryDirectory

import dask.config
import psutil
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.system import MEMORY_LIMIT

from ..errors import InputError
from .forking import WORKER_ENVIRONMENT, environment, fork_server

CONNECT_SECONDS = 5
LOCAL_CONFIG = {
    # Dask's own list makes glibc return every freed array to the system, to be faulted in again.
    "distributed.nanny.pre-spawn-environ": {},
    # Dask always opens HTTP ports, which ask for no certificate. With no routes they can do nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.work-stealing": False,
    # A worker that is silent because a fit holds the interpreter is busy, not dead.
    "distributed.scheduler.worker-ttl": None,
    # Watching itself would cost an idle cluster some 7 % of a core.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "60s",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.diagnostics.nvml": False,
    "distributed.diagnostics.computations.max-history": 0,
}


@contextmanager
def cluster(
    scheduler: str | None, workers: int | None, *, bytes_each: int = 2**30, preload: Sequence[str] = ()
) -> Iterator[Client]:
    """A client of the cluster at `scheduler`, or else of local workers that end with the block.

    Local workers are single-threaded processes named 0, 1, ... There are `workers` of them (default: one a
    core), or fewer where cores, or memory at `bytes_each`, run out. `preload` names modules that they need.

    Other users of a machine can reach its loopback ports, so a local cluster accepts only TLS connections
    that show a certificate made for this run.
    """
    with ExitStack() as stack:
        stack.enter_context(_quiet())
        if scheduler:
            client = _connect(scheduler)
        else:
            local = stack.enter_context(_local_cluster(worker_count(workers, bytes_each), preload))
            client = Client(local, set_as_default=False)
        # Not `with client`, which would make it the default of the user's own Dask code.
        stack.callback(client.close)
        yield client


def worker_count(wanted: int | None, bytes_each: int) -> int:
    memory = min(MEMORY_LIMIT, psutil.virtual_memory().available)
    return max(1, min(wanted or CPU_COUNT, CPU_COUNT, memory // bytes_each))


def _connect(scheduler: str) -> Client:
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Check the address, such as "
            "tcp://host:8786, or leave out --scheduler to work on this machine."
        ) from None


@contextmanager
def _local_cluster(count: int, preload: Sequence[str]) -> Iterator[LocalCluster]:
    # Workers that replace dead ones start later, so these settings last as long as the cluster.
    with (
        fork_server(preload) as method,
        environment(WORKER_ENVIRONMENT),
        _main_left_alone(),
        # Workers import from their scratch folder. Dask's own lies in one that another user may have made.
        TemporaryDirectory(prefix="fusebank-", ignore_cleanup_errors=True) as private,
        dask.config.set(
            LOCAL_CONFIG
            | {"distributed.worker.multiprocessing-method": method, "temporary-directory": private}
        ),
        # Dask cannot close a cluster whose start was interrupted, and Ctrl-C stops only the main thread.
        ThreadPoolExecutor(1) as thread,
    ):
        starting = thread.submit(
            LocalCluster,
            n_workers=count,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tls://",
            security=True,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            # Dask would pause a worker near its share of memory, and it holds nothing that Dask can spill.
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            preload=[f"{__package__}.preload"],
        )
        try:
            yield starting.result()
        finally:
            local = starting.result()
            # Asked to stop, a worker waits seconds for its task. Nothing on it is worth that.
            for nanny in list(local.workers.values()):
                nanny.close_gracefully()
                if nanny.is_alive():
                    with suppress(psutil.NoSuchProcess):
                        psutil.Process(nanny.pid).kill()
            local.close()


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask's own way quiets only its own handlers, and Prefect and notebooks bring theirs."""
    before = {
        logger: logger.level for logger in map(logging.getLogger, ("distributed", "distributed.client"))
    }
    for logger in before:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in before.items():
            logger.setLevel(level)


@contextmanager
def _main_left_alone() -> Iterator[None]:
    """A spawned process runs the user's script again, unless that script's module is named `__main__`."""
    main = sys.modules["__main__"]
    before = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = before
