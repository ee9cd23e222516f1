"""Keeping the runs of a schedule from overlapping or piling up.

Prefect's own concurrency limit counts taken slots in its database and keeps their leases in memory, so
after a power cut a slot stays taken for ever. A lock on a file ends with the process that holds it.
"""

from . import prefect_setup  # noqa: F401

# isort: split
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from filelock import FileLock, Timeout
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import deployment
from prefect.states import Cancelled, State

from ..core.digests import cache_root, digest_of


def cancelled_as_late() -> State[Any]:
    return Cancelled(message="It fell due while the last run was still going.")


@contextmanager
def taking_turn(store: str, name: str) -> Iterator[bool]:
    """Whether this run may go ahead: no other on this machine is working on the dataset."""
    place = store if "://" in store else os.path.realpath(store)
    lock = FileLock(cache_root() / "schedules" / f"{digest_of([place, name])}.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()
        _drop_overdue_runs()


def _drop_overdue_runs() -> None:
    if not deployment.id:
        return
    overdue = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [deployment.id]},
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
    )
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=overdue):
            client.set_flow_run_state(run.id, cancelled_as_late())
