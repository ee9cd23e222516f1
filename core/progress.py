"""Progress of long work, on stderr. tqdm's own TQDM_DISABLE=1 turns it off."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

Advance: TypeAlias = Callable[[int], object]

BAR = "{desc}: {percentage:3.0f}% |{bar}| {n_fmt}/{total_fmt}, {remaining} left"
LOG_LINE = "{desc}: {n_fmt}/{total_fmt}, {remaining} left"


class _Lines:
    """Takes what would be drawn over and over, and prints each state as a line."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr)


@contextmanager
def progress(description: str, total: int) -> Iterator[Advance]:
    """A bar in a terminal, and an occasional line elsewhere. Any thread may advance it."""
    from tqdm import tqdm

    pace: dict[str, Any] = {"delay": 0.5, "bar_format": BAR}
    if not sys.stderr.isatty():
        pace = {"delay": 3, "mininterval": 15, "maxinterval": 60, "bar_format": LOG_LINE, "file": _Lines()}
    with tqdm(desc=description, total=total, leave=False, smoothing=0.05, miniters=1, **pace) as bar:
        yield bar.update
