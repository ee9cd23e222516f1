"""Sets up a worker process, or the server that forks them, when it is imported there. Never import it."""

import gc
import signal
import sys
import warnings
from textwrap import shorten

LONGEST_WARNING = 200
_warned_from: set[tuple[str, int]] = set()


def _show_once(
    message: Warning | str, category: type[Warning], filename: str, lineno: int, *_: object
) -> None:
    """A user's estimator may warn at length on every fold, each time with other numbers."""
    if (filename, lineno) not in _warned_from:
        _warned_from.add((filename, lineno))
        text = shorten(str(message), LONGEST_WARNING)
        print(f"{category.__name__} from a fit: {text}", file=sys.stderr)


warnings.showwarning = _show_once
# Ctrl-C reaches the whole process group. The parent alone acts on it, and ends the workers.
signal.signal(signal.SIGINT, signal.SIG_IGN)
# Imports make a million lasting objects, which the collector would keep scanning.
gc.set_threshold(100_000)
