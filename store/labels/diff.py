"""`store diff`: what changed between two versions of a dataset."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ..feature_store import FeatureStore
from ..format.dataset import CLINICAL
from .corrections import column_title, row_titles
from .earlier import cells_at, earlier_places

Change = dict[str, str]
"""A row's `path`, with its box if it has one, and its value `before` and `after`."""
_COMPARED = ("group", "slide", "split", "site", "path")


@dataclass
class VersionDifference:
    before: str
    after: str
    """Each as NAME@VERSION."""
    added: list[str]
    removed: list[str]
    relabelled: list[Change]
    replaced: list[str]
    """Rows that kept their name, with another picture or other features."""
    changed: dict[str, list[Change]]
    """By column: the group, slide, split, site, path and clinical facts."""
    views_added: list[str]
    views_removed: list[str]


def diff(store: FeatureStore, first: str, second: str | None = None) -> VersionDifference:
    """Compare two versions, each given as NAME or NAME@VERSION, or one with the version before it."""
    new = store.dataset(second or first)
    if not second and not new.parents:
        raise InputError(f"{first} has no earlier version. Name two versions to compare.")
    old = store.dataset(first if second else f"{new.name}@{new.parents[-1]}")
    places = _one_to_one(earlier_places(new.rows, old.rows), new.rows, old.rows)
    found, titles = places >= 0, row_titles(new.rows)

    def changes(column: str) -> list[Change]:
        before, after = cells_at(old.rows, column, places), cells_at(new.rows, column, np.arange(len(places)))
        frame = pd.DataFrame({"path": titles, "before": before, "after": after})[found & (before != after)]
        return [dict(zip(frame.columns, row, strict=True)) for row in frame.itertuples(index=False)]

    clinical = dict.fromkeys(
        name for rows in (old.rows, new.rows) for name in rows.columns if name.startswith(CLINICAL)
    )
    return VersionDifference(
        f"{old.name}@{old.version}",
        f"{new.name}@{new.version}",
        added=titles[~found].tolist(),
        removed=row_titles(old.rows).drop(index=places[found].tolist()).tolist(),
        relabelled=changes("label"),
        replaced=[change["path"] for change in changes("id")],
        changed={column_title(name): rows for name in (*_COMPARED, *clinical) if (rows := changes(name))},
        views_added=[view for view in new.views if view not in old.views],
        views_removed=[view for view in old.views if view not in new.views],
    )


def _one_to_one(places: np.ndarray, new: pd.DataFrame, old: pd.DataFrame) -> np.ndarray:
    """A second copy of a file is an added row, not the first one renamed."""
    renamed = (cells_at(old, "path", places) != new["path"]).to_numpy()
    order = np.argsort(renamed, kind="stable")
    again = np.zeros(len(places), bool)
    again[order] = pd.Series(places[order]).duplicated()
    return np.where(again, -1, places)
