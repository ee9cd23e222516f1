import errno
import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fusebank.core.settings.sources import SourceSettings
from fusebank.extractors import engine, filling, scratch
from fusebank.extractors.backbones.network import Network
from fusebank.extractors.feed import preparing, processes
from fusebank.extractors.feed.preparing import FileJob, Row
from fusebank.extractors.feed.processes import Workers
from fusebank.extractors.plans import Models, facts_plan, sketch_plan
from fusebank.extractors.specs import BackboneSpec, ViewSpec
from fusebank.flows import extract
from fusebank.store import FeatureStore
from fusebank.store.sources.read import list_source
from tests.samples import QUICK, draw, picture

NET = "resnet18(size=32)"
CRASH_ON_MARKED_FILES = """
import os
from PIL import PngImagePlugin

print("a site's greeting")
real = PngImagePlugin.PngImageFile.load
PngImagePlugin.PngImageFile.load = lambda self: os.abort() if self.size == (33, 33) else real(self)
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def features(name="cells"):
    loaded = FeatureStore().load(name)
    return dict(zip(loaded.paths, np.hstack(list(loaded.views.values())), strict=True))


def test_a_file_is_decoded_once_and_views_of_one_input_share_its_pixels(monkeypatch):
    draw("cells", 2)
    filters = [(), (), ("gaussian",)]
    specs = [
        ViewSpec(BackboneSpec.parse(NET), own, orientations=n)
        for own, n in zip(filters, (1, 4, 1), strict=True)
    ]
    plans = [facts_plan(None), sketch_plan(None), *(group[0] for group in Models().plans(specs))]
    rows = filling.with_ids(list_source(SourceSettings(data=Path("cells"))).rows)
    read, real = [], preparing.read_picture
    monkeypatch.setattr(preparing, "read_picture", lambda *given: read.append(given) or real(*given))
    found = preparing.prepare(
        filling.jobs_for(rows, np.ones((4, 5), bool)), engine.Engine(plans).recipes
    ).rows
    assert len(read) == 4
    assert found[2].values is found[3].values
    assert found[2].values.shape == found[4].values.shape == (4, 32, 32, 3)
    assert not np.array_equal(found[2].values, found[4].values)


def test_an_added_backbone_runs_alone_and_the_speed_is_printed(monkeypatch, caplog):
    draw("cells", 3)
    extract("cells", backbones=NET, track=False)
    sizes, real = set(), Network.__call__
    monkeypatch.setattr(
        Network, "__call__", lambda self, pixels: sizes.add(pixels.shape[1]) or real(self, pixels)
    )
    with caplog.at_level(logging.INFO, "fusebank"):
        assert (
            extract(
                "cells", backbones=[NET, "resnet18(size=40)"], device="cpu", workers=1, track=False
            ).computed
            == 6
        )
    assert sizes == {40}
    assert "Computed 6 rows on the CPU with 1 core, in fp32: " in caplog.text


def test_units_hold_every_row_once_and_in_order():
    jobs = [
        FileJob(str(n), str(n), [Row(f"{n}@{i}", (0,)) for i in range(size)])
        for n, size in enumerate([1, 700, 1, 3])
    ]
    units = list(engine.in_units(jobs, 128, 4))
    assert [row for unit in units for job in unit for row in job.rows] == [
        row for job in jobs for row in job.rows
    ]
    assert all(row.id.startswith(job.file) for unit in units for job in unit for row in job.rows)
    sizes = [sum(len(job.rows) for job in unit) for unit in units]
    assert sizes[0] == max(sizes) == 128
    assert sizes[-1] <= engine.CPU_UNIT


def test_several_workers_give_the_rows_of_one(monkeypatch):
    draw("cells", 20)
    extract("cells", workers=1, **QUICK)
    expected = features()
    monkeypatch.setattr(engine, "ROWS_A_WORKER", 1)
    monkeypatch.setattr(engine, "core_count", lambda wanted: 2)
    extract("cells", store="two", **QUICK)
    np.testing.assert_array_equal(
        FeatureStore("two").load("cells").views["texture+32px"], list(expected.values())
    )


def test_an_interrupted_run_keeps_its_rows_and_ends_its_workers(monkeypatch):
    draw("cells", 20)
    real, used = engine.Engine._work, []

    def interrupt_late(self, workers, unit, number):
        used.extend(workers.members)
        if number == 1:
            raise KeyboardInterrupt
        return real(self, workers, unit, number)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(engine.Engine, "_work", interrupt_late)
        patched.setattr(engine, "GPU_UNIT", 8)
        extract("cells", workers=1, **QUICK)
    assert all(worker._process.returncode is not None for worker in used)
    assert FeatureStore().ls() == []
    result = extract("cells", **QUICK)
    assert (result.computed, result.cached) == (32, 8)


@pytest.mark.skipif(os.name == "nt", reason="a crash is not a signal there")
def test_a_decoder_that_crashes_costs_one_named_file_even_in_a_script_without_a_guard(tmp_path):
    draw("cells", 5)
    picture(0, 33).save("cells/normal/4-bad.png")
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(CRASH_ON_MARKED_FILES)
    Path("script.py").write_text(
        "from fusebank.flows import extract\n"
        "result = extract('cells', backbones='texture(size=32)', copies=False, track=False)\n"
        "print(result.computed, result.failures)"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "script.py"], env=environment, capture_output=True, text=True, check=True
    )
    reason = f"the decoder crashed on it, or ran out of memory (signal {signal.SIGABRT:d})"
    assert done.stdout.splitlines()[1:] == [f"10 {{'normal/4-bad.png': '{reason}'}}"]


def test_a_worker_serves_the_next_run_and_is_replaced_if_it_died_meanwhile():
    processes.close_idle_workers()
    with Workers(1) as workers:
        first = workers.call(os.getpid)
        with pytest.raises(ValueError, match="invalid literal"):
            workers.call(int, "x")
    with Workers(1) as workers:
        assert workers.call(os.getpid) == first != os.getpid()
        assert not workers.call(eval, "{'torch', 'pandas'} & set(__import__('sys').modules)")
        workers.members[0].close()
        assert workers.call(os.getpid) != first


def test_a_worker_that_cannot_start_is_not_blamed_on_the_files(monkeypatch):
    draw("cells", 1)
    monkeypatch.setattr(processes, "START", "raise SystemExit(1)")
    monkeypatch.setattr(processes, "_idle", {})
    with pytest.raises(OSError, match="could not start"):
        extract("cells", **QUICK)


def test_scratch_rows_on_disk_are_those_that_were_added(monkeypatch):
    monkeypatch.setattr(scratch, "IN_MEMORY", 10)
    rows = np.arange(30, dtype=np.uint8).reshape(5, 2, 3)
    with scratch.ScratchRows(9, (2, 3)) as kept:
        kept.add(rows[:2])
        kept.add(rows[2:])
        np.testing.assert_array_equal(kept.array(), rows)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_temporary_folder_is_named_and_loses_nothing(monkeypatch):
    draw("cells", 2)
    with monkeypatch.context() as full, pytest.raises(OSError, match=r"temporary folder.*TMPDIR") as raised:
        full.setattr(scratch, "IN_MEMORY", 10)
        full.setattr(scratch.tempfile, "TemporaryFile", lambda: Path("/dev/full").open("r+b"))  # noqa: SIM115
        extract("cells", **QUICK)
    assert raised.value.errno == errno.ENOSPC
    assert extract("cells", **QUICK).cached == 4
