"""The Parquet files that hold a dataset's rows."""

import json
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...core.arrays import Indices
from ...core.digests import digest
from ...core.errors import DamageError
from .dataset import keep_rows, table, typed_table
from .records import TableFile, dataset_folder
from .removed_rows import extend_removal, removed_rows, unlisted_images
from .segment import parquet_bytes
from .storage import Storage
from .tombstones import Tombstones, stone_path

POSITION = "position"


@dataclass(frozen=True)
class StoredTable:
    """The content of one file."""

    version: str
    kind: str
    """As in `TableFile`."""
    rows: pd.DataFrame
    positions: Indices
    """Where each row stood when its version was made. A removal leaves gaps, so no position ever moves."""
    about: dict[str, Any]
    """The version's `record`. A whole table also names the `removals` of images that it knew of. A
    difference has the `runs` that it takes from its base, and how many rows are `shared` that way."""

    @classmethod
    def whole(cls, version: str, kind: str, rows: pd.DataFrame, about: dict[str, Any]) -> "StoredTable":
        return cls(version, kind, rows, np.arange(len(rows)), about)

    def with_rows(self, rows: pd.DataFrame) -> "StoredTable":
        return replace(self, rows=rows)

    def keep(self, chosen: Indices) -> "StoredTable":
        if chosen.all():
            return self
        return replace(self, rows=keep_rows(self.rows, chosen), positions=self.positions[chosen])


@cache
def _no_rows() -> pd.DataFrame:
    return table({})


def read_table(storage: Storage, file: TableFile, *, cached: bool = True) -> StoredTable:
    parquet = pq.ParquetFile(pa.BufferReader(storage.read_checked(file.path, file.verified, cached=cached)))
    about = json.loads(parquet.metadata.metadata[b"fusebank"]) if file.kind else {}
    # Most differences hold no rows, and a year of them has to be quick to read.
    if not parquet.metadata.num_rows:
        return StoredTable(file.version, file.kind, _no_rows(), np.arange(0), about)
    found = parquet.read(use_threads=parquet.metadata.num_rows > 10_000)
    columns = dict(zip(found.column_names, found.columns, strict=True))
    positions = np.asarray(columns[POSITION]) if POSITION in columns else np.arange(len(found))
    return StoredTable(file.version, file.kind, typed_table(columns, len(found)), positions, about)


def lost_removal(storage: Storage, content: StoredTable) -> DamageError | None:
    """The error for a tombstone that a table knew of and the store lacks. Its patient could come back."""
    known = content.about.get("removals", [])
    for name in sorted(set(known) - Tombstones.read(storage).by_name.keys()) if known else []:
        return storage.damage(
            stone_path(name),
            "is missing, so removed images could come back",
            "If a copy is still arriving, wait for it. Otherwise sync from a sound copy, or take them out "
            "of your data and extract or import again with --replace.",
        )
    return None


def _encode(content: StoredTable) -> bytes:
    columns = {str(name): pa.array(values, from_pandas=True) for name, values in content.rows.items()}
    if content.kind not in ("", "whole"):
        columns = {name: v for name, v in columns.items() if name in ("id", "group") or _has_values(v)}
    if content.kind and len(content.rows) and content.positions[-1] != len(content.rows) - 1:
        columns[POSITION] = pa.array(content.positions)
    return parquet_bytes(pa.table(columns), {"fusebank": json.dumps(content.about)} if content.kind else {})


def _has_values(column: pa.Array) -> bool:
    return bool(set(column.unique()[:4].to_pylist()) - {None, ""})


def write_table(storage: Storage, name: str, content: StoredTable) -> str:
    """Write a table without its removed rows, and give its path.

    A removal writes its tombstone and then lists the tables. Looking for tombstones again after writing
    means that one of the two always sees the other.
    """
    if content.kind:
        storage.upgrade()
    written = ""
    while True:
        tombstones = Tombstones.read(storage)
        gone = removed_rows(content.rows, tombstones, name)
        if written and not gone.any():
            if content.version in tombstones.versions(name):
                storage.delete(written)
            return written
        if gone.any():
            extend_removal(storage, name, unlisted_images(content.rows["id"][gone], tombstones))
        content, stale = content.keep(~gone), written
        if content.kind == "whole" and tombstones.of_images:
            known = {name for name, stone in tombstones.by_name.items() if "images" in stone}
            removals = sorted(known.union(content.about.get("removals", [])))
            content = replace(content, about=content.about | {"removals": removals})
        data, length = _encode(content), len(content.rows) + content.about.get("shared", 0)
        parts = (content.version, str(length), digest(data), content.kind, "parquet")
        storage.write(written := f"{dataset_folder(name)}/{'.'.join(filter(None, parts))}", data)
        if stale:
            storage.delete(stale)
