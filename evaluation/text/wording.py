"""How numbers and lists are written, on the terminal, in the page and in the tables for a paper."""

from collections.abc import Iterable, Mapping
from typing import Any

Summary = dict[str, Any]
"""As in summary.json."""

NO_VALUE = "–"
UNKNOWN_SITE = "(unknown)"
MAJORITY = "majority"
LEAK = "groups ignored"
CONTROL_SEES = {
    "colour": "Mean colour",
    "size": "Picture size",
    "compression": "Compression",
    "count": "Number of images",
    "site": "Site",
}


def score(share: float | None) -> str:
    """In per cent without the sign, to one decimal, but never 100 for less than all."""
    if share is None:
        return NO_VALUE
    return f"{min(100 * share, 99.9) if share < 1 - 1e-6 else 100:.1f}"


def percent(share: float | None) -> str:
    return NO_VALUE if share is None else f"{score(share)} %"


def points(difference: float | None) -> str:
    """A difference of two shares, with its sign."""
    return NO_VALUE if difference is None else f"{round(100 * difference, 1) + 0.0:+.1f}"


def ends(line: Mapping[str, Any], name: str) -> tuple[Any, Any]:
    """The interval of `line[name]`. A line's main value has the plain keys `ci_low` and `ci_high`."""
    prefix = f"{name}_" if f"{name}_ci_low" in line else ""
    return line[f"{prefix}ci_low"], line[f"{prefix}ci_high"]


def with_interval(line: Mapping[str, Any], name: str) -> str:
    """As in `81.2 % (74.0 to 87.1)`."""
    if line[name] is None:
        return "unknown"
    low, high = ends(line, name)
    return f"{percent(line[name])} ({score(low)} to {score(high)})"


def join_words(items: Iterable[str], joint: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {joint} {last}" if others else last


def gain_with_interval(gain: Mapping[str, Any], against: str = "") -> str:
    """As in `+2.1 points (95 % interval -1.9 to +6.1)`."""
    size = f"{points(gain['difference'])} points {against}".strip()
    return f"{size} (95 % interval {points(gain['ci_low'])} to {points(gain['ci_high'])})"


def group_noun(dataset: Mapping[str, Any]) -> str:
    """What to call a group of a summary's `dataset`. Only groups given as patients are called so."""
    return "group" if dataset.get("grouping", {}).get("found") else dataset["group_kind"] or "group"
