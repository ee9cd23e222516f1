"""Progress of long work. It is silent until a front end lends a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias

Advance: TypeAlias = Callable[[int], object]
Display: TypeAlias = Callable[[str, int], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def progress(description: str, total: int) -> AbstractContextManager[Advance]:
    """A piece of work of `total` steps. Any thread may call the function that it yields."""
    display = _display.get()
    return display(description, total) if display and total else nullcontext(lambda steps: None)


@contextmanager
def showing_progress(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
