"""Work that several estimators need, done once.

An estimator calls plain functions. Those marked `@shared` remember their results while a memo is
active, so a grid that hands the same matrices to many estimators pays once for each scaling,
Gram matrix and decomposition, and runs the very classes that users import.
"""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from .arrays import Matrix

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Entry(NamedTuple):
    result: Any
    seconds: float
    arguments: object
    """Kept alive, so that no other matrix can come to lie at the same address."""


class Memo:
    """Results of shared functions. The matrices given to them must not change while it lives.

    It also finds what its `parent` holds, but keeps new results to itself, so they go when it does. The
    exception is `@lasting` work on the parent's `rows`, or on what such work made of them.
    `seconds_saved` adds up what each result that it found had first cost.
    """

    def __init__(self, parent: "Memo | None" = None, rows: Sequence[Matrix] = ()) -> None:
        self.parent, self._rows = parent, list(rows)
        self.seconds_saved = 0.0
        self._entries: dict[Hashable, _Entry] = {}

    @contextmanager
    def active(self) -> Iterator["Memo"]:
        token = _active.set(self)
        try:
            yield self
        finally:
            _active.reset(token)

    def _owns(self, X: Matrix) -> bool:
        return any(np.may_share_memory(X, rows) for rows in self._rows)

    def _find(self, key: Hashable) -> _Entry | None:
        return self._entries.get(key) or (self.parent._find(key) if self.parent else None)

    def _call(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], lasts: bool
    ) -> Any:
        key = (function, _key(args), _key(sorted(kwargs.items())))
        if entry := self._find(key):
            self.seconds_saved += entry.seconds
            return entry.result
        started, saved = time.perf_counter(), self.seconds_saved
        result = function(*args, **kwargs)
        seconds = time.perf_counter() - started + self.seconds_saved - saved
        home = self.parent if lasts and self.parent and self.parent._owns(args[0]) else self
        home._entries[key] = _Entry(result, seconds, (args, kwargs))
        if lasts and isinstance(result, np.ndarray):
            home._rows.append(result)
        return result


_active: ContextVar[Memo | None] = ContextVar("memo", default=None)


def _key(value: Any) -> Hashable:
    """A matrix counts by the memory that it looks at, so equal slices match; all else by value."""
    if isinstance(value, np.ndarray):
        if value.ndim == 1:
            return value.dtype.str, tuple(value) if value.dtype.hasobject else value.tobytes()
        return value.dtype.str, value.ctypes.data, value.shape, value.strides
    if isinstance(value, tuple | list):
        return tuple(map(_key, value))
    return value


def shared(function: Callable[Arguments, Result], *, lasts: bool = False) -> Callable[Arguments, Result]:
    """Let the active memo remember a pure function's results. Callers must not change them."""

    @wraps(function)
    def remembering(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        memo = _active.get()
        return function(*args, **kwargs) if memo is None else memo._call(function, args, kwargs, lasts)

    return remembering


def lasting(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """As `shared`, for work on a matrix, given first, that is worth its memory for a whole fold."""
    return shared(function, lasts=True)


@contextmanager
def sharing() -> Iterator[None]:
    """Share work within a block: through the active memo, or else one that lasts as long as the block."""
    with (_active.get() or Memo()).active():
        yield
