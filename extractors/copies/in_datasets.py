"""The search for copies, over the sketches in the store. No image is opened."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...core.arrays import Indices
from ...core.errors import counted, some
from ...core.progress import progress
from ...store.feature_store import FeatureStore
from ...store.format.dataset import (
    Dataset,
    components,
    copy_pairs,
    file_ids,
    is_readable,
    keep_rows,
    with_copies,
)
from ...store.format.view import View
from ..feed.processes import core_count
from ..filling import tile_rows
from ..scratch import ScratchRows

GIANT_SHARE, GIANT_ROWS = 0.1, 50
READ_ROWS = 16_384


def with_copies_found(
    store: FeatureStore, dataset: Dataset, before: Dataset | None, threads: int | None
) -> Dataset:
    """The dataset with the pairs known from `before`, and with those that its new images add."""
    rows, sketch = dataset.rows, dataset.about.get("sketch")
    searched = pd.Series([], dtype="str")
    if before:
        known = keep_rows(before.rows, before.rows["id"].isin(rows["id"]).to_numpy())
        rows = with_copies(rows, known["id"].to_numpy(object)[copy_pairs(known)].tolist())
        if sketch == before.about.get("sketch"):
            searched = known["id"][known["searched"]]
    if sketch:
        ids = _searchable(rows)["id"].drop_duplicates().sort_values()
        pairs = _search([(store.view(sketch), ids)], ~ids.isin(searched).to_numpy(), threads)
        rows = with_copies(rows, ids.to_numpy(object)[pairs].tolist()).assign(searched=is_readable(rows))
    return replace(dataset, rows=rows)


def copies_between(store: FeatureStore, first: Dataset, second: Dataset) -> list[tuple[str, str]] | None:
    """Paths in `first` and in `second` that are copies of each other. None where either has no sketches."""
    sides = [_searchable(dataset.rows) for dataset in (first, second)]
    if any(rows.empty for rows in sides):
        return []
    if not (first.about.get("sketch") and second.about.get("sketch")):
        return None
    parts = [
        (store.view(d.about["sketch"]), rows["id"]) for d, rows in zip((first, second), sides, strict=True)
    ]
    if parts[0][0].identity.rules != parts[1][0].identity.rules:
        return None
    paths = pd.concat(sides)["path"].tolist()
    in_second = np.arange(len(paths)) >= len(sides[0])
    sets = components(len(paths), _search(parts, in_second, None))
    source = {sets[row]: paths[row] for row in np.flatnonzero(~in_second)}
    return [(source[sets[row]], paths[row]) for row in np.flatnonzero(in_second) if sets[row] in source]


def _searchable(rows: pd.DataFrame) -> pd.DataFrame:
    """A slide's tiles are not searched: one slide under two names has the same ids."""
    return rows[is_readable(rows) & ~tile_rows(rows)]


def _search(parts: Sequence[tuple[View, pd.Series]], new: Indices, threads: int | None) -> Indices:
    if not new.any():
        return np.empty((0, 2), int)
    from .search import find_copies

    with ScratchRows(len(new), (sum(parts[0][0].blocks),)) as sketches:
        for view, ids in parts:
            for start in range(0, len(ids), READ_ROWS):
                sketches.add(view.read(ids.iloc[start : start + READ_ROWS]))
        with progress("Finding copies", int(new.sum())) as advance:
            return find_copies(sketches.array(), new, threads=core_count(threads), advance=advance)


def copy_notes(dataset: Dataset) -> list[str]:
    tiles = dataset.rows[tile_rows(dataset.rows)].drop_duplicates("path")
    return _picture_notes(_searchable(dataset.rows).reset_index(drop=True)) + _slide_notes(tiles)


def _slide_notes(slides: pd.DataFrame) -> list[str]:
    slides = slides.assign(file=file_ids(slides["id"]))
    names = slides["path"].where(slides["label"] == "", slides["path"] + " (" + slides["label"] + ")")
    twins = [" = ".join(own) for _, own in names.groupby(slides["file"]) if len(own) > 1]
    return (
        [f"The same slide has several names, which folds keep together: {some(twins, 3)}."] if twins else []
    )


def _picture_notes(rows: pd.DataFrame) -> list[str]:
    if not len(pairs := copy_pairs(rows)):
        return []
    sets = rows.assign(set=components(len(rows), pairs))[lambda frame: frame["set"].duplicated(keep=False)]
    sizes = sets["set"].value_counts()
    notes = [
        f"{len(sets):,} images are copies of {counted(len(sizes), 'picture')}. "
        "Folds keep each picture's copies together."
    ]
    labelled = sets[sets["label"] != ""].drop_duplicates(["set", "label"])
    mixed = labelled[labelled["set"].duplicated(keep=False)].groupby("set")
    if clashes := [" = ".join(part["path"] + " (" + part["label"] + ")") for _, part in mixed]:
        notes.append(f"Copies with different labels: {some(clashes, 3)}.")
    if sizes.iloc[0] > max(GIANT_ROWS, GIANT_SHARE * len(rows)):
        giant = sets["path"][sets["set"] == sizes.index[0]]
        notes.append(
            f"One giant group holds {len(giant):,} copies: {some(giant, 3)}. If they are not, "
            "pass --no-copies --replace."
        )
    return notes
