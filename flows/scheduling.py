"""Serving the scheduled flow as a Prefect deployment."""

from . import prefect_setup  # noqa: F401

# isort: split
import asyncio
import logging
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from zoneinfo import available_timezones

import psutil
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType
from tzlocal import get_localzone_name

from ..core.errors import InputError, unknown_name
from ..core.files import safe_name
from ..core.settings import ScheduleSettings
from ..extractors.plans import Models
from ..extractors.specs import view_specs
from .intake import dataset_name
from .jobs import check_names
from .tracking import parameters, require_server, scheduled_flow, starting_lock

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
USUAL_PORT = 4200
START_SECONDS = 180

log = logging.getLogger("fusebank")


def timetable(settings: ScheduleSettings) -> Schedule:
    if bool(settings.cron) == bool(settings.every):
        raise InputError('Give either --cron, such as "0 2 * * *", or --every, such as 10m.')
    zone = settings.timezone or get_localzone_name() or "UTC"
    if zone not in available_timezones():
        raise unknown_name("time zone", zone, available_timezones())
    if settings.cron:
        try:
            return Cron(settings.cron, timezone=zone)
        except ValueError:
            raise InputError(
                f'--cron "{settings.cron}" is not minute, hour, day, month and weekday, as in "0 2 * * *".'
            ) from None
    if not (found := re.fullmatch(r"([1-9]\d{0,5}) *([smhd])", settings.every or "")):
        raise InputError(f"--every {settings.every} is not a whole number with s, m, h or d, such as 10m.")
    return Interval(timedelta(seconds=int(found[1]) * UNITS[found[2]]), timezone=zone)


def serve(settings: ScheduleSettings, folder: Path) -> None:
    if not settings.track or settings.dry_run:
        raise InputError("A schedule needs Prefect. For --no-track or --dry-run, use `fusebank extract`.")
    when, name = timetable(settings), dataset_name(settings)
    if not settings.data.exists():
        raise InputError(
            f"{settings.data} does not exist. Check the spelling, and that its drive is mounted."
        )
    check_names(settings)
    if settings.backbones or settings.filters:
        Models().plans(list(view_specs(settings, {}, fresh=True).values()))
    with _server() as address:
        runner = Runner(name=safe_name(name), pause_on_shutdown=True, query_seconds=2)
        deployment = runner.add_flow(
            scheduled_flow,
            name=safe_name(name),
            schedule=when,
            parameters={"options": parameters(settings), "folder": str(folder)},
            # A run that falls due while the last one is still going is dropped, so none overlap or pile up.
            concurrency_limit=ConcurrencyLimitConfig(
                limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
            ),
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        log.info(
            "Extracting %s %s (%s). Watch at %s/deployments/deployment/%s and stop with Ctrl-C.",
            name,
            f'at "{settings.cron}"' if settings.cron else f"every {settings.every}",
            when.timezone,
            address,
            deployment,
        )
        asyncio.run(runner.start())


@contextmanager
def _server() -> Iterator[str]:
    """The address of the team's server, or of one on loopback that ends with the block.

    The embedded server will not do: it runs no schedules.
    """
    if get_current_settings().api.url:
        require_server()
        yield get_current_settings().ui_url or ""
        return
    address = f"http://127.0.0.1:{(port := _free_port())}"
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
    with ExitStack() as stack:
        with starting_lock():
            output = stack.enter_context((get_current_settings().home / "fusebank-server.log").open("w"))
            # In a session of its own it outlives Ctrl-C just long enough for the schedule to be paused.
            server = psutil.Popen(
                command,
                env=os.environ | {"PREFECT_API_URL": f"{address}/api"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            stack.callback(_stop, server)
            _await(server, address, output.name)
        stack.enter_context(temporary_settings({PREFECT_API_URL: f"{address}/api"}))
        yield address


def _free_port() -> int:
    with closing(socket.socket()) as probe:
        try:
            probe.bind(("127.0.0.1", USUAL_PORT))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _await(server: psutil.Popen, address: str, log_file: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    with SyncPrefectClient(f"{address}/api") as client:
        while client.api_healthcheck():
            if server.poll() is not None or time.monotonic() > deadline:
                raise InputError(f"The Prefect server did not start. {log_file} says why.")
            time.sleep(0.3)


def _stop(server: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        family = [server, *server.children(recursive=True)]
        for process in family:
            process.terminate()
        for process in psutil.wait_procs(family, timeout=10)[1]:
            process.kill()
