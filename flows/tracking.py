"""The jobs as Prefect flows: a task for each step, retried where the fault may pass."""

from . import prefect_setup

# isort: split
import contextlib
import sys
from collections.abc import Iterator
from errno import EROFS
from typing import Any

from prefect import Flow, flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.context import FlowRunContext
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from ..core.errors import InputError
from ..core.full_disk import NO_ROOM
from ..core.settings.base import Settings
from ..core.settings.jobs import ScheduleSettings
from ..core.settings.sources import SourceSettings
from ..store.run_records import recording_run
from .artifacts import artifact
from .prefect_server import LocalServer, local_server
from .steps import perform, step
from .turns import cancelled_as_late, taking_turn

RETRY_SECONDS = [5.0, 30.0]


class TableError(InputError):
    """What Prefect is told of an error whose message may quote a table's row, and so a patient's name."""

    def __init__(self, whole: InputError) -> None:
        super().__init__("The data cannot be used. The command's own output has the cause and the cure.")
        self.whole = whole


def may_pass(error: object) -> bool:
    """A network or a mount may come back. Bad input, a full disk or a missing right will not mend itself."""
    lasting = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError)
    return (
        isinstance(error, OSError) and not isinstance(error, lasting) and error.errno not in (*NO_ROOM, EROFS)
    )


@task(
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=len(RETRY_SECONDS),
    retry_delay_seconds=RETRY_SECONDS,
    retry_condition_fn=lambda task, run, state: may_pass(state.result(raise_on_failure=False)),
    task_run_name="{name}",
)
def _tracked_step(name: str, settings: Any) -> Any:
    try:
        result = step(name, settings)
    except InputError as error:
        if isinstance(settings, SourceSettings) and (settings.manifest or settings.data.is_file()):
            raise TableError(error) from None
        raise
    if shown := artifact(name, result):
        create_markdown_artifact(shown.markdown, key=shown.key)
    return result


def _flow_of(job: str, model: type[Settings]) -> Flow[..., Any]:
    @flow(name=f"fusebank-{job}", persist_result=False)
    def run_job(options: dict[str, Any]) -> Any:
        return perform(job, model.of(options), _tracked_step)

    return run_job


@flow(name="fusebank-schedule", persist_result=False, log_prints=False)
def scheduled_flow(options: dict[str, Any], folder: str = ".") -> Any:
    """Extract what is new, and compare if `compare` is set. Relative paths start from `folder`."""
    from ..extractors.intake import dataset_name

    with contextlib.chdir(folder):
        settings = ScheduleSettings.of(options)
        name = dataset_name(settings)
        with taking_turn(settings.store, name) as allowed:
            if not allowed:
                return cancelled_as_late()
            with recording_run(settings.store, name):
                try:
                    perform("run", settings, _tracked_step)
                except TableError as error:
                    print(error.whole, file=sys.stderr)
                    raise
    return None


def parameters(settings: Settings) -> dict[str, Any]:
    """What the user gave, and the store, which may have come from this process's environment."""
    # A method's name may carry an estimator, which JSON would strip off. Prefect records the name alone.
    methods = settings.model_dump(include={"fusions", "classifiers"}, exclude_unset=True)
    return settings.model_dump(mode="json", exclude_unset=True) | methods | {"store": settings.store}


@contextlib.contextmanager
def connect_to_server(*, full: bool = False) -> Iterator[LocalServer | None]:
    """Use the team's server where one is set up. Otherwise start one on loopback, and give that."""
    prefect_setup.keep_loopback_direct()
    current = get_current_settings()
    if not current.api.url:
        server = local_server(current.home, full=full)
        with temporary_settings(
            {PREFECT_API_URL: f"{server.address}/api", PREFECT_API_AUTH_STRING: server.password}
        ):
            yield server
        return
    with get_client(sync_client=True) as client:
        if problem := client.api_healthcheck():
            raise InputError(
                f"The Prefect server at {client.api_url} does not answer ({problem}). "
                "Start it, unset PREFECT_API_URL, or pass --no-track."
            )
    yield None


def run_tracked(job: str, settings: Settings) -> Any:
    # Within somebody's own flow, this one is a subflow on whatever server that has.
    with contextlib.nullcontext() if FlowRunContext.get() else connect_to_server():
        try:
            return _flow_of(job, type(settings))(parameters(settings))
        except TableError as error:
            raise error.whole from None
