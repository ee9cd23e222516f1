"""What the terminal shows: log lines and plain tables."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TextIO


class Reply(NamedTuple):
    """A command's answer: `data` for --json, `lines` for people."""

    data: dict[str, Any]
    lines: list[str]
    status: int = 0


def printable(text: str, stream: TextIO) -> str:
    """File names and labels are users' text: they may not steer the terminal, or fail to print."""
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
    return text.encode(stream.encoding or "utf-8", "backslashreplace").decode(stream.encoding or "utf-8")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Aligned columns. Whole numbers stand to the right."""
    body = list(rows)
    cells = [
        list(header),
        *([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in body),
    ]
    columns = [
        (">" if body and isinstance(body[0][number], int) else "<", max(map(len, column)))
        for number, column in enumerate(zip(*cells, strict=True))
    ]
    return [
        "  ".join(f"{cell:{side}{width}}" for cell, (side, width) in zip(row, columns, strict=True)).rstrip()
        for row in cells
    ]


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage(), sys.stderr)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("fusebank"), logging.StreamHandler()
    handler.setFormatter(_Printable())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
