"""Timing whole commands, each in a folder with a store and a cache of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil

FUSEBANK = (sys.executable, "-P", "-m", "fusebank.cli")
SAMPLE_SECONDS = 0.25


class Timing(NamedTuple):
    seconds: float
    busy: float
    """The share of all cores that was in use, by anything."""
    gigabytes: float
    """The most resident memory of the command and its children together."""
    output: str

    @property
    def reply(self) -> Any:
        return json.loads(self.output)


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that holds the store, the cache and Prefect's home while the block lasts."""
    with tempfile.TemporaryDirectory(prefix="fusebank-benchmark-") as folder:
        places = {"FUSEBANK_STORE": "store", "FUSEBANK_CACHE": "cache", "PREFECT_HOME": "prefect"}
        with patch.dict(os.environ, {name: str(Path(folder, place)) for name, place in places.items()}):
            yield Path(folder)


def timed(*command: object) -> Timing:
    peak = 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        psutil.cpu_percent()
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        root = psutil.Process(process.pid)
        while process.returncode is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(member.memory_info().rss for member in [root, *root.children(True)]))
            deadline = time.perf_counter() + SAMPLE_SECONDS
            while process.poll() is None and time.perf_counter() < deadline:
                time.sleep(0.005)
        seconds, busy = time.perf_counter() - started, psutil.cpu_percent() / 100
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise SystemExit(errors.read())
        return Timing(seconds, busy, peak / 1e9, output.read())


def median_seconds(sides: Sequence[Callable[[], Timing]], rounds: int) -> list[float]:
    """The sides take turns, so that a busy spell of the machine does not fall on one of them."""
    times = [[side().seconds for side in sides] for _ in range(rounds)]
    return [median(own) for own in zip(*times, strict=True)]


def fusebank(*arguments: object) -> Timing:
    return timed(*FUSEBANK, *arguments, "--no-track", "--json")
