import os
import re
import signal
import time
from contextlib import suppress
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from urllib.request import getproxies, proxy_bypass_environment

import httpx
import psutil
import pytest

from fusebank.core.errors import InputError
from fusebank.core.settings.jobs import ScheduleSettings
from fusebank.flows import extract, scheduling, tracking
from fusebank.flows.prefect_setup import keep_loopback_direct
from fusebank.flows.steps import perform
from fusebank.flows.turns import taking_turn
from fusebank.store import FeatureStore
from fusebank.store.run_records import last_runs, recording_run
from tests.dask_cluster import wait_until
from tests.samples import COMMAND, QUICK, draw, picture
from tests.survival import in_a_terminal, survivors


def timetable(**options):
    return scheduling.timetable(ScheduleSettings.of({"data": "."} | options))


def night(folder, **options):
    return perform(
        "run", ScheduleSettings.of(QUICK, {"data": folder / "cells", "store": folder / "store"}, options)
    )


class Schedule:
    """A running `fusebank schedule`, and its Prefect server."""

    def __init__(self, process):
        self.address = re.search(r"Watch at (http://127\.0\.0\.1:\d+)", process.stderr.readline())[1]
        self.password_file = Path(re.search(r"is in (.*)\.$", process.stderr.readline())[1])
        self.login = tuple(self.password_file.read_text().split(":"))

    def send(self, method, path, **options):
        options = {"auth": self.login, "json": {}, "timeout": 60, "trust_env": False} | options
        # The server answers 503 while its database is locked, and Prefect's own client then asks again.
        for _ in range(30):
            if (answer := httpx.request(method, f"{self.address}/api/{path}", **options)).status_code != 503:
                break
            time.sleep(0.5)
        return answer

    def ask(self, what):
        return self.send("POST", f"{what}/filter").json()

    def runs(self, state):
        wanted = {"flow_runs": {"state": {"type": {"any_": [state]}}}}
        return self.send("POST", "flow_runs/filter", json=wanted).json()

    def computed(self):
        rows = [re.search(r"\| (\d+) \| (\d+) \|", artifact["data"]) for artifact in self.ask("artifacts")]
        return sorted((int(row[1]), int(row[2])) for row in rows if int(row[2]))


@pytest.mark.skipif(os.name == "nt", reason="stops the schedule with POSIX signals")
def test_a_schedule_behind_a_proxy_is_private_survives_a_power_cut_and_computes_only_what_arrived(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    for name in ("no_proxy", "NO_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")

    def images():
        store = FeatureStore(tmp_path / "fusebank-store")
        return store.storage.exists and [entry["images"] for entry in store.ls()]

    draw(tmp_path / "cells", 2)
    command = [*COMMAND, "schedule", "cells", "--every", "2s", "--settle", "0", "--backbone", "texture"]
    with in_a_terminal(command, tmp_path) as process:
        schedule = Schedule(process)
        assert schedule.password_file.stat().st_mode & 0o077 == 0
        assert schedule.send("POST", "deployments/filter", auth=None).status_code == 401
        wait_until(lambda: schedule.computed() == [(4, 4)], 300)
        # Version 0.1.0 gave its deployments a limit, whose slot a power cut leaves taken.
        (deployment,) = schedule.ask("deployments")
        limit = {"concurrency_limit": 1, "concurrency_options": {"collision_strategy": "CANCEL_NEW"}}
        wait_until(lambda: schedule.runs("RUNNING"), 300)
        schedule.send("PATCH", f"deployments/{deployment['id']}", json=limit).raise_for_status()
        slot = f"v2/concurrency_limits/deployment:{deployment['id']}"
        schedule.send("PATCH", slot, json={"active_slots": 1}).raise_for_status()
        family = [process, *process.children(recursive=True)]
    assert not survivors(family, 15)

    draw(tmp_path / "arrivals", 3, start=2)
    (tmp_path / "arrivals/normal").rename(tmp_path / "cells/arrived")
    with in_a_terminal(command, tmp_path) as process:
        schedule = Schedule(process)
        wait_until(lambda: images() == [7], 300)
        wait_until(lambda: schedule.computed() == [(4, 4), (7, 3)])
        wait_until(lambda: len(schedule.runs("COMPLETED")) >= 2, 300)
        assert schedule.runs("CANCELLED"), "runs that fell due meanwhile"
        runs = sorted((run["start_time"], run["end_time"]) for run in schedule.runs("COMPLETED"))
        assert all(earlier[1] <= later[0] for earlier, later in pairwise(runs))
        assert schedule.ask("logs"), "the runs' logs pass the password too"

        family = process.children(recursive=True)
        listening = set()
        for member in family:
            with suppress(psutil.NoSuchProcess):
                listening.update(end.laddr.ip for end in member.net_connections() if end.status == "LISTEN")
        assert listening == {"127.0.0.1"}
        os.killpg(process.pid, signal.SIGINT)
        process.wait(90)
        assert not survivors(family, 15)
    assert not schedule.password_file.exists()


def test_downloads_keep_the_proxy_that_loopback_passes_by(monkeypatch):
    monkeypatch.setattr(os, "environ", {"HTTPS_PROXY": "http://127.0.0.1:9", "NO_PROXY": "pacs.test"})
    keep_loopback_direct()
    assert getproxies()["https"] == "http://127.0.0.1:9"
    hosts = ("127.0.0.1:4200", "pacs.test", "huggingface.co")
    assert [bool(proxy_bypass_environment(host)) for host in hosts] == [True, True, False]


def test_a_deployed_run_is_dropped_while_another_works_and_the_store_says_how_the_last_one_ended(tmp_path):
    def last_outcome():
        return last_runs(FeatureStore(tmp_path / "store").storage)["cells"].outcome

    def deployed(**more):
        options = QUICK | {"data": "cells", "store": "store", "settle": 0} | more
        with tracking.connect_to_server():
            return tracking.scheduled_flow(options, str(tmp_path), return_state=True)

    draw(tmp_path / "cells", 2)
    with taking_turn(str(tmp_path / "store"), "cells"):
        assert deployed().is_cancelled()
    assert not (tmp_path / "store").exists()
    assert deployed().is_completed()
    assert last_outcome() == "worked"
    assert deployed(include=["nothing"]).is_failed()
    assert last_outcome() == "failed"
    with suppress(KeyboardInterrupt), recording_run(str(tmp_path / "store"), "cells"):
        raise KeyboardInterrupt
    assert last_outcome() == "unfinished"


def test_a_file_still_being_copied_waits_for_the_next_run(tmp_path):
    draw(tmp_path / "cells", 2)
    early, _ = night(tmp_path, settle=600)
    assert (early.version, early.passed_over) == ("", {"still being copied": 4})
    assert night(tmp_path, settle=0)[0].computed == 4


def test_a_folder_that_is_suddenly_empty_fails_the_run_and_changes_nothing(tmp_path):
    draw(tmp_path / "cells", 2)
    version = night(tmp_path, settle=0)[0].version
    for path in (tmp_path / "cells/normal").iterdir():
        path.unlink()
    with pytest.raises(InputError, match="held 2 images and is now empty"):
        night(tmp_path, settle=0)
    assert FeatureStore(tmp_path / "store").dataset("cells").version == version


def test_a_file_that_misses_the_pattern_is_extracted_and_held_out(tmp_path):
    draw(tmp_path / "cells", 2)
    picture(9).save(tmp_path / "cells/normal/scan.png")
    assert night(tmp_path, settle=0, group_pattern=r"^(\d+)-")[0].computed == 5
    rows = FeatureStore(tmp_path / "store").dataset("cells").rows
    assert rows["path"][rows["held_out"] != ""].tolist() == ["normal/scan.png"]


def test_the_time_zone_is_the_machines_unless_given(monkeypatch):
    monkeypatch.setattr(scheduling, "get_localzone_name", lambda: "Africa/Nairobi")
    assert timetable(cron="0 2 * * *").timezone == "Africa/Nairobi"
    assert timetable(cron="0 2 * * *", timezone="Asia/Kolkata").timezone == "Asia/Kolkata"
    assert timetable(every="10m").interval == timedelta(minutes=10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either --cron"),
        ({"cron": "nightly"}, "minute, hour"),
        ({"every": "often"}, "such as 10m"),
        ({"every": "1h", "timezone": "Asia/Kolkatta"}, "Asia/Kolkata"),
    ],
)
def test_a_faulty_timetable_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        timetable(**options)


@pytest.mark.parametrize(
    ("fault", "tries"), [(ConnectionError("bucket away"), 3), (InputError("no such folder"), 1)]
)
def test_passing_faults_are_retried_and_bad_input_is_not(monkeypatch, fault, tries):
    calls = []

    def failing(name, settings):
        calls.append(name)
        raise fault

    monkeypatch.setattr(tracking, "step", failing)
    monkeypatch.setattr(tracking._tracked_step, "retry_delay_seconds", 0)
    with pytest.raises(type(fault)):
        extract(".")
    assert len(calls) == tries
