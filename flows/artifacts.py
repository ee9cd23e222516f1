"""Summaries and leaderboards as Markdown, for Prefect's interface."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

TOP = 20


class Artifact(NamedTuple):
    key: str
    markdown: str


def artifact(step: str, result: Any) -> Artifact | None:
    """Counts and scores only: file names can name patients, and the server may be somebody else's."""
    if step == "extract":
        counts = ("images", "computed", "cached", "failed")
        parts = [_table(counts, [[getattr(result, name) for name in counts]])]
        if result.passed_over:
            parts.append(_table(("passed over", "files"), result.passed_over.items()))
        return _make_artifact(result.name, "extraction", parts)
    if step == "compare":
        columns = ["views", "fusion", "classifier", "balanced_accuracy", "ci_low", "ci_high"]
        board = _table(columns, result.leaderboard[columns].head(TOP).round(3).to_numpy())
        return _make_artifact(
            result.summary["dataset"]["name"], "leaderboard", [*map(_text, result.summary["headline"]), board]
        )
    return None


def _make_artifact(dataset: str, kind: str, parts: list[str]) -> Artifact:
    key = re.sub(r"[^a-z0-9]+", "-", f"{dataset.lower()}-{kind}").strip("-")
    return Artifact(key, "\n\n".join([f"# {_text(dataset)}: {kind}", *parts]))


def _table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [map(_text, header), ["---"] * len(header), *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&~!])", r"\\\1", " ".join(str(value).split()))
