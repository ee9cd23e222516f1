"""Serving the scheduled flow as a Prefect deployment."""

from . import prefect_setup  # noqa: F401

# isort: split
import asyncio
import logging
import re
from datetime import timedelta
from pathlib import Path
from zoneinfo import available_timezones

from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType
from tzlocal import get_localzone_name

from ..core.errors import InputError, unknown_name
from ..core.files import safe_name
from ..core.foreign.naming import is_object
from ..core.settings.jobs import ScheduleSettings
from ..extractors.intake import dataset_name
from ..extractors.plans import Models
from ..extractors.specs import view_specs
from .steps import check_request
from .tracking import connect_to_server, parameters, scheduled_flow

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}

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
    if any(map(is_object, [*settings.fusions, *settings.classifiers])):
        raise InputError(
            "A schedule cannot keep a Python object. Put it in a file, and name it as module:Class."
        )
    when, name = timetable(settings), dataset_name(settings)
    check_request(settings)
    if settings.backbones or settings.filters:
        Models().plans(list(view_specs(settings, {}).values()))
    with connect_to_server(full=True) as server:
        prefect = get_current_settings()
        runner = Runner(name=safe_name(name), limit=1, pause_on_shutdown=True, query_seconds=2)
        deployment = runner.add_flow(
            scheduled_flow,
            name=safe_name(name),
            schedule=when,
            parameters={"options": parameters(settings), "folder": str(folder)},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        log.info(
            "Extracting %s %s (%s). Watch at %s/deployments/deployment/%s and stop with Ctrl-C.",
            name,
            f'at "{settings.cron}"' if settings.cron else f"every {settings.every}",
            when.timezone,
            server.address if server else prefect.ui_url,
            deployment,
        )
        if server:
            log.info("The password of that page is in %s.", server.save_password(prefect.home))
        asyncio.run(runner.start())
