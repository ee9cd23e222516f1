import asyncio
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
from distributed import Client, Security, rpc

from fusebank.core.errors import InputError
from fusebank.core.workers import cluster as clusters
from fusebank.core.workers.cluster import cluster, worker_count
from fusebank.core.workers.dispatch import Call, CallChain, LostError, dispatch
from fusebank.evaluation.cache import Shelf
from fusebank.evaluation.grid.runner import Grid
from tests.dask_cluster import running_cluster, wait_until
from tests.flows.comparison.bench import SCORES, made_up

GRID = {"fusions": ["concat", "pca", "stack"], "classifiers": ["svm", "knn"], "folds": 3}


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    options = ("--nthreads", "1", "--preload", "tests.flows.comparison.faulty")
    with running_cluster(tmp_path_factory.mktemp("dask"), worker_options=options) as address:
        yield address


def test_leaderboard_is_the_same_on_one_worker_and_on_two_of_which_one_is_killed(bench, scheduler, tmp_path):
    bench.add(*made_up())
    marker = tmp_path / "killed"
    alone = bench.compare(**GRID, workers=1).leaderboard

    elsewhere = type(bench)(tmp_path / "elsewhere")
    elsewhere.add(*made_up())
    dying = f"faulty(fault='crash', once='{marker}')"
    board = elsewhere.compare(**GRID | {"classifiers": ["svm", dying]}, scheduler=scheduler).leaderboard
    assert marker.exists()
    board["candidate"] = board["candidate"].str.replace(dying, "knn")
    assert board[SCORES].equals(alone[SCORES])


def test_candidate_that_hangs_or_crashes_gets_a_row_and_the_rest_finish(bench, scheduler):
    bench.add(*made_up())
    classifiers = ["faulty(fault='hang')", "faulty(fault='crash')", "knn"]
    given = {"views": "left", "fusions": [], "classifiers": classifiers, "holdout": 0.3, "timeout": 5}
    status = bench.compare(**given, scheduler=scheduler).leaderboard["status"].tolist()
    assert status[0] == "ok"
    assert "more than 5 s" in status[1]
    assert "worker died twice" in status[2]


def attempt(call, answers):
    def steps():
        try:
            answers.append((yield call))
        except LostError as error:
            answers.append(str(error))

    return CallChain(steps())


def test_crash_is_blamed_on_its_own_call_where_threads_share_a_worker(tmp_path):
    crashing, innocent = [], []
    with running_cluster(tmp_path, 1, ("--nthreads", "2")) as address, cluster(address, None) as client:
        dispatch(client, [attempt(Call(time.sleep, (1,)), innocent), attempt(Call(os._exit, (1,)), crashing)])
    assert innocent == [None]
    assert "died twice" in crashing[0]


def test_worker_without_a_nanny_goes_on_after_a_hang(tmp_path):
    answers = []
    with (
        running_cluster(tmp_path, 1, ("--nthreads", "1", "--no-nanny")) as address,
        cluster(address, None) as client,
    ):
        dispatch(
            client, [attempt(Call(time.sleep, (3600,), 0.2), answers), attempt(Call(abs, (-2,)), answers)]
        )
    assert answers == ["took more than 0.2 s (see --timeout)", 2]


def test_chain_stays_on_its_worker_and_an_uncaught_error_ends_the_dispatch(scheduler):
    homes = []

    def steps():
        homes.append({(yield Call(os.getpid)), (yield Call(os.getpid)), (yield Call(os.getpid))})

    with Client(scheduler, set_as_default=False) as client:
        wait_until(lambda: len(client.nthreads()) == 2)
        dispatch(client, [CallChain(steps(), number % 2) for number in range(6)])
        with pytest.raises(ZeroDivisionError):
            dispatch(client, [attempt(Call(divmod, (1, 0)), homes)])
    assert [len(home) for home in homes] == [1] * 6
    assert len(set().union(*homes)) == 2


def test_a_second_worker_takes_the_later_half_of_a_queue(scheduler):
    homes = {}

    def steps(number):
        homes[number] = yield Call(os.getpid)

    with Client(scheduler, set_as_default=False) as client:
        wait_until(lambda: len(client.nthreads()) == 2)
        dispatch(client, [CallChain(steps(number), "fold") for number in range(9)])
    assert sorted(homes) == list(range(9))
    assert next(iter(homes)) in (0, 5)
    assert homes[0] != homes[5]


@pytest.mark.skipif(sys.platform == "win32", reason="signals to a thread")
def test_ctrl_c_while_the_cluster_starts_leaves_none_running(monkeypatch):
    made, start = [], clusters.LocalCluster._start

    async def interrupted(self):
        made.append(self)
        await asyncio.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        await start(self)

    monkeypatch.setattr(clusters.LocalCluster, "_start", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), cluster(None, 1):
            pytest.fail("The interruption was lost.")
    finally:
        signal.signal(signal.SIGINT, before)
    assert [each.status.name for each in made] == ["closed"]


def test_scheduler_that_does_not_answer_is_bad_input(monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with (
            pytest.raises(InputError, match="No Dask scheduler"),
            cluster(f"127.0.0.1:{unused.getsockname()[1]}", None),
        ):
            pass


def test_local_cluster_leaves_nothing_in_the_callers_log(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    with caplog.at_level(logging.INFO, "distributed"), cluster(None, 1) as client:
        assert client.submit(abs, -1).result() == 1
    assert not caplog.messages


def test_local_cluster_serves_only_those_with_its_certificate_and_needs_no_proxy(monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")

    async def ask(address, security):
        async with rpc(address, connection_args=security.get_connection_args("client"), timeout=1) as server:
            return await server.identity()

    with cluster(None, 1) as client:
        [(address, about)] = client.scheduler_info()["workers"].items()
        stranger = Security.temporary()
        # It accepts our servers, so that only their check of it can stop it.
        stranger.tls_ca_file = client.security.tls_ca_file
        for server in (client.scheduler.address, address, about["nanny"]):
            with pytest.raises(OSError):
                asyncio.run(ask(server, stranger))
            with pytest.raises(OSError):
                asyncio.run(ask(server.replace("tls:", "tcp:"), Security()))
        assert client.submit(abs, -1).result() == 1
        for port in (client.cluster.scheduler.http_server.port, about["services"]["dashboard"]):
            with closing(HTTPConnection("127.0.0.1", port)) as web:
                web.request("GET", "/sitemap.json")
                assert set(json.load(web.getresponse())["paths"]) <= {"/sitemap.json"}
        private = Path(about["local_directory"]).parents[1]
        assert sys.platform == "win32" or private.stat().st_mode & 0o077 == 0
    assert not private.exists()


def test_lost_scheduler_gives_one_sentence_and_finished_fits_are_kept(bench, tmp_path, monkeypatch, caplog):
    bench.add(*made_up())
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 2)
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    keep, kept = Grid._keep, []

    def keep_then_lose(grid, key, fit):
        keep(grid, key, fit)
        kept.append(key)
        if len(kept) == 6:
            os.kill(pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)

    monkeypatch.setattr(Grid, "_keep", keep_then_lose)
    with running_cluster(tmp_path, 1, ("--nthreads", "1", "--no-nanny")) as address:
        with Client(address, set_as_default=False) as client:
            pid = client.run_on_scheduler(os.getpid)
        caplog.clear()
        with pytest.raises(ConnectionError, match=r"^The connection to the Dask scheduler was lost$"):
            bench.compare(scheduler=address)
    assert not caplog.messages
    assert all(Shelf(bench.store.cache_folder, "fits").get(key) for key in kept)


def test_workers_are_no_more_than_memory_allows():
    assert worker_count(None, psutil.virtual_memory().total) == 1


UNGUARDED = """
import os, time
from fusebank.core.workers.cluster import cluster
from fusebank.core.workers.dispatch import Call, CallChain, dispatch

def steps():
    print((yield Call(os.getenv, ("OMP_NUM_THREADS",))), flush=True)
    yield Call(time.sleep, (3600,))

os.environ["OMP_NUM_THREADS"] = "7"
before = dict(os.environ)
try:
    with cluster(None, 1) as client:
        dispatch(client, [CallChain(steps())])
except KeyboardInterrupt:
    print(dict(os.environ) == before)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="signals to a process group")
@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_unguarded_script_listens_on_loopback_and_leaves_no_process(tmp_path, ending):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
    listen = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(
        [sys.executable, script], start_new_session=True, preexec_fn=listen, **pipes
    ) as parent:
        try:
            assert parent.stdout.readline() == "1\n"
            family = [own := psutil.Process(parent.pid), *own.children(recursive=True)]
            assert {link.laddr.ip for member in family for link in member.net_connections()} == {"127.0.0.1"}
            if ending == "ctrl-c":
                os.killpg(parent.pid, signal.SIGINT)
                assert parent.communicate(timeout=60) == ("True\n", "")
        finally:
            parent.kill()

    def alive(member):
        try:
            return member.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(lambda: not any(map(alive, family)))
