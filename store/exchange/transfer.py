"""Export and import of whole datasets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.settings.sources import ColumnSettings
from ..feature_store import FeatureStore
from ..format.dataset import failed_rows, is_readable
from ..format.storage import FORMAT
from ..format.versions import dataset_folder, view_hashes
from .bundle import Bundle, write_bundle
from .exported import FEATURES, groups_hash
from .incoming import read_features
from .recording import record_import


@dataclass
class Exchange:
    name: str
    version: str
    rows: int
    views: list[str]
    notes: list[str] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    """What each column was taken for."""


def export_dataset(store: FeatureStore, name: str, out: Path) -> Exchange:
    """Write a dataset to one HDF5 or Parquet file."""
    bundle = store.consistently(lambda: _as_bundle(store, name))
    write_bundle(bundle, out)
    dataset = bundle.provenance["dataset"]
    return Exchange(dataset["name"], dataset["version"], len(bundle.rows), list(dataset["views"]))


def _as_bundle(store: FeatureStore, name: str) -> Bundle:
    features = store.load(name)
    dataset, rows = features.dataset, features.rows
    hashes = {FEATURES + key: view["hash"] for key, view in dataset.views.items()}
    matrices = {FEATURES + key: features.views[key] for key in dataset.views}
    for hash in sorted(view_hashes(dataset.views, dataset.about) - set(hashes.values())):
        hashes[f"extras/{hash}"], matrices[f"extras/{hash}"] = hash, store.view(hash).read(rows["id"])
    failed = failed_rows(dataset.rows).select_dtypes("str")
    provenance = {
        "format": FORMAT,
        "dataset": {
            "name": dataset.name,
            "version": dataset.version,
            "views": dataset.views,
            "about": dataset.about,
        },
        "identities": {key: store.view(hash).record for key, hash in hashes.items()},
        "failed": failed.to_dict("records"),
        "groups": groups_hash(rows),
    }
    bundle = Bundle(rows.drop(columns="error"), matrices, provenance)
    provenance["seal"] = bundle.seal()
    return bundle


def import_dataset(
    store: FeatureStore,
    sources: Sequence[Path],
    name: str | None = None,
    *,
    replace: bool = False,
    **columns: Any,
) -> Exchange:
    """Import an exchange file, or features made elsewhere. `columns` are the fields of `ColumnSettings`."""
    name = name or Path(sources[0]).absolute().stem
    dataset_folder(name)
    before, parents = store.current(name, replace=replace)
    # A dataset that holds the mean of each slide goes on doing so.
    tiles = not before or "tiles" in before.about
    incoming = read_features(sources, ColumnSettings.of(columns), tiles=tiles, before=before)
    if incoming.averaged and not tiles:
        incoming.notes.append(
            f"{name} holds the mean of each slide, so the tiles are averaged again. "
            "To keep the tiles, pass --replace or another --name."
        )
    dataset = record_import(store, name, incoming, before, parents)
    readable = int(is_readable(dataset.rows).sum())
    if left_out := len(incoming.rows) - readable:
        incoming.notes.append(
            f"{left_out:,} rows were left out, as `fusebank store rm` has removed them from this store."
        )
    roles = list(map(str, incoming.roles))
    return Exchange(name, dataset.version, readable, list(dataset.views), incoming.notes, roles)
