"""Where the features of a comparison's views lie in the store."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix
from ...core.digests import digest_of
from ...core.errors import InputError
from ...store.exchange.column_names import in_column_order
from ...store.feature_store import FeatureStore
from ...store.format.dataset import LAST, Dataset
from ...store.format.view import View
from ..cache import array_digest
from ..units.clinical import CLINICAL_VIEW, clinical_cells, clinical_headings
from ..units.stream import BYTES_AT_ONCE
from .shared_blocks import match_views, read_matched


class ViewSource(NamedTuple):
    """All that a worker needs to read a view."""

    name: str
    hash: str
    augmented: tuple[str, ...]
    blocks: tuple[int, ...]
    tokens: bool
    digests: tuple[str, ...]
    """Of the numbers of the cohort's rows, one for each dataset."""
    test_hash: str = ""
    """The view that holds the test dataset's rows."""
    test_order: tuple[int, ...] = ()
    """The place of each named column in the test dataset, where that has them in another order."""
    headings: tuple[str, ...] = ()
    """The columns of the view `clinical`. It has no hash, because its cells stand in the dataset's rows."""

    def read(
        self, store: FeatureStore, ids: Sequence[str] | pd.Series, outside: Indices, out: Matrix | None = None
    ) -> Matrix:
        """The (ids, columns) features of rows of either dataset. `outside` marks those of the tested one."""
        out = np.empty((len(ids), sum(self.blocks)), np.float32) if out is None else out
        read_matched(store, self.hash, self.test_hash or self.hash, ids, outside, out)
        if self.test_order:
            out[outside] = out[outside][:, self.test_order]
        return out


def view_sources(
    store: FeatureStore,
    datasets: list[Dataset],
    parts: list[pd.DataFrame],
    asked: Sequence[str],
    notes: list[str],
) -> dict[str, ViewSource]:
    """Read and verify the views that names or globs ask for. `parts` has the rows of each dataset."""
    first, headings = datasets[0], clinical_headings(datasets[0].rows)
    if not headings:
        return _stored_sources(store, datasets, parts, first.view_names(asked), notes)
    if CLINICAL_VIEW in first.views:
        raise InputError(
            f"{first.name} has both clinical columns and imported features named {CLINICAL_VIEW}. Give that "
            "file another name, and import it again with --replace."
        )
    names = replace(first, views=first.views | {CLINICAL_VIEW: {}}).view_names(asked)
    stored = [name for name in names if name.removesuffix(LAST) != CLINICAL_VIEW]
    sources = _stored_sources(store, datasets, parts, stored, notes) if stored else {}
    if len(stored) < len(names):
        tables = (clinical_cells(p, headings, d.name) for d, p in zip(datasets, parts, strict=True))
        digests = tuple(array_digest(pd.util.hash_pandas_object(t, index=False).to_numpy()) for t in tables)
        augmented = next((("",) * len(view.augmented) for view in sources.values()), ())
        sources[CLINICAL_VIEW] = ViewSource(
            CLINICAL_VIEW, "", augmented, (len(headings),), False, digests, headings=tuple(headings)
        )
    return sources


def _stored_sources(
    store: FeatureStore,
    datasets: list[Dataset],
    parts: list[pd.DataFrame],
    names: list[str],
    notes: list[str],
) -> dict[str, ViewSource]:
    entries = {name: datasets[0].views[name.removesuffix(LAST)] for name in names}
    matches = match_views(store, datasets, {name: entry["hash"] for name, entry in entries.items()}, notes)
    # Views are joined row for row, so each needs the same number of augmented copies.
    counts = [len(entry.get("augmented") or ()) for entry in entries.values()]
    if min(counts) < max(counts):
        notes.append(
            f"Some views have {max(counts)} augmented copies of each image and others {min(counts)}, so "
            f"{min(counts) or 'none'} were used. Extract all the views with the same --augment."
        )
    sources = {}
    for name, entry in entries.items():
        view, (test_hash, blocks) = store.view(entry["hash"]), matches[name]
        augmented = tuple(entry.get("augmented") or ())[: min(counts)]
        order = _test_order(datasets, name, test_hash)
        digests = []
        for part, hashes in zip(parts, [(view.hash, *augmented), (test_hash,)], strict=False):
            read = [_numbers_digest(store.view(hash), part["id"], sum(blocks)) for hash in hashes]
            digests.append(digest_of([*read, order] if digests and order else read))
        tokens = view.identity.pool == "tokens"
        sources[name] = ViewSource(
            name, view.hash, augmented, blocks, tokens, tuple(digests), test_hash, order
        )
    return sources


def _numbers_digest(view: View, ids: pd.Series, columns: int) -> str:
    """The hash of these rows' final columns, which are read a part at a time."""
    out = np.empty((min(len(ids), max(1, BYTES_AT_ONCE // (4 * columns))), columns), np.float32)
    parts = (ids.iloc[start : start + len(out)] for start in range(0, len(ids), len(out)))
    return digest_of([array_digest(view.read(part, out=out[: len(part)])) for part in parts])


def _test_order(datasets: list[Dataset], name: str, test_hash: str) -> tuple[int, ...]:
    """Where the test dataset has each of the view's named columns, or nothing if it has them alike."""
    first, test = datasets[0], datasets[-1]
    wanted = first.views[name.removesuffix(LAST)].get("columns")
    have = next(entry for entry in test.views.values() if entry["hash"] == test_hash).get("columns")
    if len(datasets) == 1 or not wanted or not have or have == wanted:
        return ()
    return tuple(in_column_order(name, np.arange(len(have))[None], have, wanted)[0].tolist())
