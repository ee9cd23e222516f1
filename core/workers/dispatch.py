"""Runs chains of calls on a Dask cluster, and knows which call is to blame when a worker dies or hangs.

A chain is a generator that runs in this process. It yields a `Call`, and gets back the call's result, or
has its exception thrown in:

    def steps():
        try:
            fused = yield Call(fuse, (fold,), timeout=60)
        except LostError as error:
            ...

    dispatch(client, [Chain(steps(), affinity=fold)])
"""

import logging
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Generator, Hashable, Iterable
from concurrent import futures
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..errors import InputError

if TYPE_CHECKING:
    from distributed import Client

POLL_SECONDS = 0.5
SILENT_SECONDS = 30
"""How long past its limit a call may be before its worker, which should have said so, is given up."""
PATIENCE_SECONDS = 600
"""How long to wait for a cluster without workers. A batch queue may be starting some."""
SCHEDULER_LOST = "The connection to the Dask scheduler was lost"


class LostError(Exception):
    """A call that gave no answer: it ran out of time, or its worker died on both tries."""


class OverdueError(LostError):
    def __str__(self) -> str:
        return f"took more than {self.args[0]:g} s (see --timeout)"


class Call(NamedTuple):
    function: Callable[..., Any]
    """Must be importable on the workers, and safe to run twice."""
    args: tuple[Any, ...] = ()
    timeout: float | None = None
    setup: "Call | None" = None
    """Runs first on the same worker, before the clock starts. Imports belong here."""


Steps: TypeAlias = Generator[Call, Any, None]


@dataclass(eq=False)
class CallChain:
    steps: Steps
    """Its calls run in order on one worker, for as long as that worker lives."""
    affinity: Hashable = None
    """A worker that finishes a chain takes another with the same affinity, if there is one.
    Chains that gain most from running on one worker should be neighbours."""


def dispatch(client: "Client", chains: Iterable[CallChain], *, slots: int | None = None) -> None:
    """Run every chain to its end, in roughly the order given. Chains run on the calling thread.

    A worker has one call in flight for each of its threads, or `slots` at most. Workers may join and
    leave. A call whose worker dies is tried once more, alone on a worker. A worker with an overdue call is
    restarted; without a nanny it goes on beside the abandoned thread. An exception that a chain lets out
    cancels the rest and is raised here.
    """
    # Threads are made on demand, one for each call in flight.
    with futures.ThreadPoolExecutor(max_workers=2**14) as pool:
        try:
            _Dispatcher(client, chains, slots, pool).run()
        except Exception:
            # Dask has many errors for this, depending on what it was doing.
            if client.status != "running":
                raise ConnectionError(SCHEDULER_LOST) from None
            raise


def _run_within(call: Call) -> Any:
    """On the worker, so that time spent queueing behind other people's tasks does not count."""
    if call.setup:
        _run_within(call.setup)
    if call.timeout is None:
        return call.function(*call.args)
    answer: futures.Future[Any] = futures.Future()

    def work() -> None:
        try:
            answer.set_result(call.function(*call.args))
        except BaseException as error:  # noqa: BLE001 - raised again by `result` below
            answer.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    if not futures.wait([answer], min(call.timeout, threading.TIMEOUT_MAX)).done:
        raise OverdueError(call.timeout)
    return answer.result()


@dataclass(eq=False)
class _Pending:
    """A chain and the call that it is waiting for."""

    chain: CallChain
    call: Call
    suspect: bool = False
    worker: str = ""
    future: Any = None
    started: float = 0.0


class _Dispatcher:
    def __init__(
        self, client: "Client", chains: Iterable[CallChain], slots: int | None, pool: futures.Executor
    ) -> None:
        self.client, self.slots, self.pool = client, slots, pool
        self.waiting: dict[Hashable, deque[CallChain]] = {}
        for chain in chains:
            self.waiting.setdefault(chain.affinity, deque()).append(chain)
        self.displaced: deque[_Pending] = deque()
        self.flying: dict[futures.Future[Any], _Pending] = {}
        self.workers: dict[str, dict[str, Any]] = {}
        self.affinities: dict[str, Hashable] = {}
        self.restarting: dict[str, futures.Future[Any]] = {}
        self.polled = self.staffed = time.monotonic()
        self.said_waiting = False

    def run(self) -> None:
        try:
            self._poll()
            while self.waiting or self.displaced or self.flying:
                self._fill()
                if self.flying:
                    for answer in futures.wait(self.flying, POLL_SECONDS, futures.FIRST_COMPLETED).done:
                        if answer in self.flying:
                            self._land(answer)
                elif self.waiting or self.displaced:
                    time.sleep(POLL_SECONDS)
                if time.monotonic() - self.polled > POLL_SECONDS:
                    self._poll()
        finally:
            for pending in self.flying.values():
                pending.future.cancel()

    def _poll(self) -> None:
        """Learn which workers there are, and take back the calls of those that are gone or stuck."""
        if self.client.status != "running":
            raise ConnectionError(SCHEDULER_LOST)
        self.restarting = {worker: end for worker, end in self.restarting.items() if not end.done()}
        known = self.client.scheduler_info(n_workers=-1)["workers"]
        self.workers = {worker: about for worker, about in known.items() if worker not in self.restarting}
        self.polled = time.monotonic()
        for answer, pending in list(self.flying.items()):
            if answer.done() or answer not in self.flying:
                continue
            if pending.worker not in self.workers:
                self._died(self._recall(answer))
            elif (
                pending.call.timeout
                and self.polled - pending.started > 2 * pending.call.timeout + SILENT_SECONDS
            ):
                self._overdue(self._recall(answer))
        if self.workers or self.restarting:
            self.staffed = self.polled
        elif self.polled - self.staffed > PATIENCE_SECONDS:
            raise InputError(
                f"The Dask cluster has had no workers for {PATIENCE_SECONDS} s. Start some with "
                "`dask worker ADDRESS`, and run again."
            )
        elif self.polled - self.staffed > 10 and not self.said_waiting:
            self.said_waiting = True
            logging.getLogger("fusebank").warning("Waiting for the Dask cluster to get a worker.")

    def _fill(self) -> None:
        busy = Counter(pending.worker for pending in self.flying.values())
        reserved = {pending.worker for pending in self.flying.values() if pending.suspect}
        for worker, about in self.workers.items():
            room = 0 if worker in reserved else min(about["nthreads"], self.slots or about["nthreads"])
            while busy[worker] < room and (self.displaced or self.waiting):
                if self.displaced and self.displaced[0].suspect:
                    if not busy[worker]:
                        self._submit(self.displaced.popleft(), worker)
                    break
                if self.displaced:
                    pending = self.displaced.popleft()
                else:
                    chain = self._take(worker)
                    if (call := next(chain.steps, None)) is None:
                        continue
                    pending = _Pending(chain, call)
                self._submit(pending, worker)
                busy[worker] += 1

    def _take(self, worker: str) -> CallChain:
        """More of what the worker has been doing, or else what nobody is doing, or else half of a queue."""
        key = self.affinities.get(worker)
        if key not in self.waiting:
            taken = {pending.chain.affinity for pending in self.flying.values()}
            free = [key for key in self.waiting if key not in taken]
            key = free[0] if free else self._split_longest()
        chain = self.waiting[key].popleft()
        if not self.waiting[key]:
            del self.waiting[key]
        return chain

    def _split_longest(self) -> Hashable:
        """Give the later half of the longest queue an affinity of its own, since neighbours share most."""
        key, queue = max(self.waiting.items(), key=lambda item: len(item[1]))
        if key is None or len(queue) == 1:
            return key
        key = object()
        self.waiting[key] = deque(reversed([queue.pop() for _ in range((len(queue) + 1) // 2)]))
        for chain in self.waiting[key]:
            chain.affinity = key
        return key

    def _submit(self, pending: _Pending, worker: str) -> None:
        self.affinities[worker] = pending.chain.affinity
        pending.worker, pending.started = worker, time.monotonic()
        key = f"{getattr(pending.call.function, '__name__', 'call')}-{uuid.uuid4().hex}"
        # A plain tuple or list among the arguments would be searched for tasks, item by item.
        pending.future = self.client.submit(_Sealed(pending.call), key=key, workers=[worker])
        # Fetching a result whose worker has just died blocks until it is cancelled, so threads do it.
        self.flying[self.pool.submit(pending.future.result)] = pending

    def _recall(self, answer: futures.Future[Any]) -> _Pending:
        pending = self.flying.pop(answer)
        pending.future.cancel()
        return pending

    def _land(self, answer: futures.Future[Any]) -> None:
        from distributed import KilledWorker

        pending = self.flying.pop(answer)
        error = answer.exception()
        if isinstance(error, futures.CancelledError) or (error and self.client.status != "running"):
            raise ConnectionError(SCHEDULER_LOST)
        if isinstance(error, KilledWorker):
            self._died(pending)
        elif isinstance(error, OverdueError):
            self._overdue(pending)
        elif error:
            self._resume(pending, pending.chain.steps.throw, error)
        else:
            self._resume(pending, pending.chain.steps.send, answer.result())

    def _resume(self, pending: _Pending, step: Callable[[Any], Call], value: Any) -> None:
        try:
            following = _Pending(pending.chain, step(value))
        except StopIteration:
            return
        if pending.worker in self.workers:
            self._submit(following, pending.worker)
        else:
            self.displaced.append(following)

    def _died(self, pending: _Pending) -> None:
        self.workers.pop(pending.worker, None)
        if pending.suspect:
            error = LostError("its worker died twice (a crash, or too little memory)")
            self._resume(pending, pending.chain.steps.throw, error)
        else:
            self.displaced.appendleft(_Pending(pending.chain, pending.call, suspect=True))

    def _overdue(self, pending: _Pending) -> None:
        if self.workers.get(pending.worker, {}).get("nanny"):
            del self.workers[pending.worker]
            for answer in [answer for answer, other in self.flying.items() if other.worker == pending.worker]:
                bystander = self._recall(answer)
                self.displaced.append(_Pending(bystander.chain, bystander.call))
            self.restarting[pending.worker] = self.pool.submit(
                self.client.restart_workers, [pending.worker], raise_for_error=False
            )
        self._resume(pending, pending.chain.steps.throw, OverdueError(pending.call.timeout))


@dataclass(repr=False)
class _Sealed:
    """Dask names a task by printing its function, which here would print every array of the call."""

    call: Call

    def __call__(self) -> Any:
        return _run_within(self.call)
