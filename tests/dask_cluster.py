"""A Dask cluster as a team would start it, on loopback: `dask scheduler` and `dask worker` processes."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from distributed import Client

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
ROOT = Path(__file__).parents[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


@contextmanager
def running_cluster(folder, workers=2, worker_options=("--nthreads", "1")):
    """The scheduler's address. Workers inherit the environment as it is now, and can import `tests`."""
    contact = Path(folder) / "scheduler.json"
    environment = os.environ | {"PYTHONPATH": str(ROOT), "DASK_TEMPORARY_DIRECTORY": str(folder)}
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", str(contact)]
        started.append(subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log))

    with (Path(folder) / "dask.log").open("w") as log:
        try:
            start("scheduler", "--port", "0")
            for _ in range(workers):
                start("worker", "--memory-limit", "0", *worker_options)
            wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
            address = json.loads(contact.read_text())["address"]
            with Client(address, set_as_default=False) as client:
                wait_until(lambda: len(client.nthreads()) == workers)
            yield address
        finally:
            for process in reversed(started):
                with suppress(psutil.NoSuchProcess):
                    for member in [parent := psutil.Process(process.pid), *parent.children(recursive=True)]:
                        member.kill()
                process.wait()
