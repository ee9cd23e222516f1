"""Finding a view's columns in a test dataset, which may have other pooling or another name."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix
from ...core.errors import InputError, some
from ...store.exchange.column_names import column_places
from ...store.feature_store import FeatureStore
from ...store.format.dataset import LAST, Dataset


class Match(NamedTuple):
    test_hash: str
    """The view that holds the test dataset's rows."""
    blocks: tuple[int, ...]
    """The blocks to use. They are the final columns of both views."""


def match_views(
    store: FeatureStore, datasets: Sequence[Dataset], hashes: Mapping[str, str], notes: list[str]
) -> dict[str, Match]:
    """For views of the first dataset, given by name and hash, the blocks that the last dataset has too.

    A name that ends in `:last` gets only the final block. Without a test dataset a view matches itself.
    """
    first, test = datasets[0], datasets[-1]
    offered = hashes.values() if len(datasets) == 1 else [entry["hash"] for entry in test.views.values()]
    found = {name: _match(store, hash, list(offered)) for name, hash in hashes.items()}
    for name, hash in hashes.items():
        if not found[name] and store.view(hash).identity.imported:
            found[name] = _match_renamed(store, first, test, name.removesuffix(LAST), notes)
    matches = {name: match for name, match in found.items() if match}
    if lacking := [name for name in hashes if name not in matches]:
        raise InputError(
            f"{test.name} has no view made exactly as {some(lacking)} of {first.name}. Extract it with "
            f"--like {first.name}, or name the views that both have with --view."
        )
    narrowed = []
    for name, match in matches.items():
        if name.endswith(LAST):
            matches[name] = match._replace(blocks=match.blocks[-1:])
        elif match.blocks != store.view(hashes[name]).blocks:
            narrowed.append(name)
    if narrowed:
        notes.append(
            f"{test.name} has only the stage means of {some(narrowed)}, so only those were used, in the "
            f"folds too. To use every block, extract {test.name} again with --like {first.name}."
        )
    return matches


def read_matched(
    store: FeatureStore,
    hash: str,
    test_hash: str,
    ids: Sequence[str] | pd.Series,
    outside: Indices,
    out: Matrix,
) -> Matrix:
    """Fill `out`, of shape (ids, columns), with each row's final columns.

    Rows that `outside` marks belong to the test dataset, and are read from the view `test_hash`.
    """
    if test_hash == hash or not outside.any():
        return store.view(hash).read(ids, out=out)
    for view, rows in ((hash, np.flatnonzero(~outside)), (test_hash, np.flatnonzero(outside))):
        part = np.empty((len(rows), out.shape[1]), out.dtype)
        out[rows] = store.view(view).read(np.asarray(ids)[rows].tolist(), out=part)
    return out


def _match(store: FeatureStore, hash: str, offered: list[str]) -> Match | None:
    if hash in offered:
        return Match(hash, store.view(hash).blocks)
    plain = {h: store.view(h).identity.without_summaries() for h in (hash, *offered)}
    same = [other for other in offered if plain[other].hash == plain[hash].hash]
    return Match(same[0], tuple(plain[hash].blocks)) if same else None


def _match_renamed(store: FeatureStore, first: Dataset, test: Dataset, name: str, notes: list[str]) -> Match:
    """An imported view is named after its file, so the test dataset's may have another name.

    The two are paired only where each is the only one that fits the other.
    """

    def fitting(entry: Mapping[str, Any], among: Dataset, beside: Dataset) -> list[str]:
        taken = {other["hash"] for other in beside.views.values()}
        alike = {
            key: other.get("columns")
            for key, other in among.views.items()
            if other["hash"] not in taken
            and store.view(other["hash"]).identity.imported
            and store.view(other["hash"]).blocks == store.view(entry["hash"]).blocks
        }
        wanted = entry.get("columns")
        return [key for key, have in alike.items() if have and wanted and column_places(have, wanted)] or [
            *alike
        ]

    others = fitting(first.views[name], test, first)
    if len(others) != 1 or fitting(test.views[others[0]], first, test) != [name]:
        raise InputError(
            f"{test.name} has no view that is clearly the imported {name} of {first.name}. It has: "
            f"{some(test.views)}. Import the same features from a file or folder of the same name, or name "
            "the views that both have with --view."
        )
    if len(test.views) > 1:
        notes.append(f"The features {others[0]} of {test.name} were taken as {name}.")
    hash = test.views[others[0]]["hash"]
    return Match(hash, store.view(hash).blocks)
