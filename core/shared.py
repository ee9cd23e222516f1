"""Work that several estimators need, done once.

An estimator calls plain functions. Those marked `@shared` remember their results while a memo is
active, so a grid that hands the same matrices to many estimators pays once for each scaling,
Gram matrix and decomposition, and runs the very classes that users import.
"""

import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .arrays import Matrix
from .digests import digest

SPARE_BYTES = 2**28
COPIES = 1.5
"""A memo holds at most SPARE_BYTES, plus this many times the largest matrix that it has been given."""
COPIES_BETWEEN_STEPS = 0.25
"""The same after `make_room`."""

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(eq=False)
class _Entry:
    result: Any
    seconds: float
    used: float
    """The memo's `_clock` when this was last asked for."""


@dataclass
class _Held:
    """An array that results keep in memory. It is freed only when all of them are forgotten."""

    size: int
    entries: dict[Hashable, _Entry] = field(default_factory=dict)

    @property
    def worth(self) -> float:
        entries = self.entries.values()
        return max(each.used for each in entries) + sum(each.seconds for each in entries) / (self.size + 1)


class _Saved(threading.local):
    seconds = 0.0


class Memo:
    """Results of shared functions. The matrices given to them must not change while it lives.

    When it is full it forgets what saves the least time for its size and has not been asked for lately
    (the GreedyDual-Size rule). A forgotten result is computed again, so the limit changes no number.
    """

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._held: dict[int, _Held] = {}
        self._origins: dict[int, tuple[weakref.ref[Matrix], Hashable]] = {}
        self._aliases: dict[Hashable, Hashable] = {}
        self._bytes = self._largest = 0
        self._clock = 0.0
        self._saved, self._lock = _Saved(), threading.Lock()

    @property
    def seconds_saved(self) -> float:
        """What the results that this thread found here had first cost, added up."""
        return self._saved.seconds

    @contextmanager
    def active(self) -> Iterator["Memo"]:
        with _activate(self):
            yield self

    def make_room(self) -> None:
        """Keep only the most valuable results, before a step that needs few of the last one's."""
        with self._lock:
            self._shrink(COPIES_BETWEEN_STEPS)

    def join(self, parts: Sequence[Matrix]) -> Matrix:
        """The parts side by side. Work on the columns of one of them is the same work as on that part."""
        whole = np.hstack(parts)
        with self._lock:
            copies = np.hsplit(whole, np.cumsum([part.shape[1] for part in parts[:-1]]))
            self._aliases.update(zip(map(self._key, copies), map(self._key, parts), strict=True))
        return whole

    def _call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self._lock:
            key = (function, self._key(args), self._key(sorted(kwargs.items())))
            if entry := self._entries.get(key):
                entry.used = self._clock
                self._saved.seconds += entry.seconds
                return entry.result
        started = time.perf_counter() + self.seconds_saved
        result = function(*args, **kwargs)
        seconds = time.perf_counter() + self.seconds_saved - started
        with self._lock:
            if key not in self._entries:
                self._keep(key, _Entry(result, seconds, self._clock))
        return result

    def _key(self, value: Any) -> Hashable:
        """A matrix counts by where it came from, so equal slices match. All else counts by its value."""
        if isinstance(value, tuple | list):
            return tuple(map(self._key, value))
        if not isinstance(value, np.ndarray):
            return value
        if value.ndim == 1:
            return value.dtype.str, tuple(value) if value.dtype.hasobject else digest(value.tobytes())
        whole = _owner(value)
        self._largest = max(self._largest, whole.nbytes)
        place = value.ctypes.data - whole.ctypes.data, value.shape, value.strides
        key = self._origin(whole, object()), value.dtype.str, place
        return self._aliases.get(key, key)

    def _origin(self, whole: Matrix, new: Hashable) -> Hashable:
        """What stands for an array in keys: the call that made it, or else a token of its own.

        A result that was forgotten and made again has the same origin, so work done on it is still found.
        """
        known = self._origins.get(id(whole))
        if known is None or known[0]() is not whole:
            known = self._origins[id(whole)] = weakref.ref(whole), new
        return known[1]

    def _keep(self, key: Hashable, entry: _Entry) -> None:
        self._entries[key] = entry
        for place, whole in enumerate(_arrays_in(entry.result)):
            self._origin(whole, (key, place))
            if id(whole) not in self._held:
                self._held[id(whole)] = _Held(whole.nbytes)
                self._bytes += whole.nbytes
            self._held[id(whole)].entries[key] = entry
        self._shrink(COPIES)

    def _shrink(self, copies: float) -> None:
        limit = SPARE_BYTES + copies * self._largest
        while self._bytes > limit:
            # An array that could never fit must not push the others out first.
            least = min(self._held.values(), key=lambda held: (held.size <= limit, held.worth))
            self._clock = self._clock if least.size > limit else least.worth
            for each in list(least.entries):
                self._forget(each)

    def _forget(self, key: Hashable) -> None:
        for address in {id(whole) for whole in _arrays_in(self._entries.pop(key).result)}:
            del self._held[address].entries[key]
            if not self._held[address].entries:
                self._bytes -= self._held.pop(address).size


def _owner(array: Matrix) -> Matrix:
    """The array whose memory a slice looks at."""
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array


def _arrays_in(result: Any) -> list[Matrix]:
    if isinstance(result, tuple | list):
        return [array for part in result for array in _arrays_in(part)]
    return [_owner(result)] if isinstance(result, np.ndarray) else []


_active: ContextVar[Memo | None] = ContextVar("memo", default=None)


@contextmanager
def _activate(memo: Memo | None) -> Iterator[None]:
    token = _active.set(memo)
    try:
        yield
    finally:
        _active.reset(token)


def shared(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let the active memo remember a pure function's results. Callers must not change them."""

    @wraps(function)
    def remembering(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        memo = _active.get()
        return function(*args, **kwargs) if memo is None else memo._call(function, args, kwargs)

    return remembering


@contextmanager
def sharing() -> Iterator[None]:
    """Share work within a block: through the active memo, or else one that lasts as long as the block."""
    with _activate(_active.get() or Memo()):
        yield


@contextmanager
def unshared() -> Iterator[None]:
    """Keep the active memo away from code that may change its matrices in place, such as other people's."""
    with _activate(None):
        yield
