"""Recording a new version of a dataset, and shrinking the one before it to a difference."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.digests import digest, digest_of
from ...core.errors import DamageError
from .dataset import Dataset, further_columns, table
from .differences import difference
from .history import History, Version, read_history
from .records import Record, record_path, version_name, write_lineage, write_record
from .removed_rows import removed_rows
from .storage import FORMAT, Storage
from .table_files import StoredTable, lost_removal, write_table
from .tombstones import RemovedError
from .version_rows import read_version

WORTH_SHRINKING = 200
"""A table of fewer rows is hardly larger than its difference, and stays whole."""
NEW_COLUMNS = ["slide", "site"]
"""The fixed columns that format 1 lacks."""
DERIVED = ("labelled_by", "import_columns", "patients", "layout", "crop")
"""The keys of `about` that format 1 lacks, and that only describe how the rows were read."""


def commit(storage: Storage, dataset: Dataset, require_features: Callable[[], None]) -> str:
    """Record a dataset as the version after its `parents`, unless nothing changed. Gives the version.

    `require_features` is called once the version is announced, from when on a removal leaves its rows alone.
    """
    history = read_history(storage, dataset.name, cached=False)
    history.restore_records()
    content = StoredTable.whole("", "whole", table(dataset.rows), {})
    rows = content.keep(~removed_rows(content.rows, history.tombstones, dataset.name)).rows
    for head in history.heads:
        if (
            dataset.parents == (head.version,)
            and _same_settings(head, dataset)
            and _holds(history, head, rows)
        ):
            return head.version
    record = {
        "format": FORMAT,
        "views": dataset.views,
        "about": dataset.about,
        "columns": further_columns(rows),
        "rows": _rows_hash(rows),
        "parents": sorted(dataset.parents),
    }
    # Rows that were once removed as a dataset need a new name, which no tombstone lists.
    while version_name(record) in history.removed:
        record["parents"] = sorted({*record["parents"], version_name(record)})
    record = {"created": datetime.now(UTC).isoformat(timespec="microseconds")} | record
    content = StoredTable.whole(version_name(record), "whole", rows, {"record": record})
    with recording(storage, dataset.name, record):
        require_features()
        write_table(storage, dataset.name, content)
    if given_up := history.lost.intersection(dataset.parents):
        write_lineage(storage, dataset.name, {"parents": {version: [] for version in sorted(given_up)}})
        for version in given_up & history.damaged.keys():
            storage.delete(history.damaged[version])
    for parent in history.versions.keys() & dataset.parents:
        shrink(history, history.versions[parent], lambda: content)
    return content.version


@contextmanager
def recording(storage: Storage, name: str, record: Record) -> Iterator[None]:
    """Write a version's record around the block that writes its table.

    The record waits under another name meanwhile, which tells a killed writer from a lost record.
    """
    write_record(storage, name, record, "pending")
    version = version_name(record)
    try:
        yield
    except RemovedError:
        storage.delete(record_path(name, version, "pending"))
        raise
    try:
        storage.rename(record_path(name, version, "pending"), record_path(name, version))
    except FileNotFoundError:
        write_record(storage, name, record)


def shrink(history: History, old: Version, new: Callable[[], StoredTable]) -> None:
    """Replace a version's whole table with its difference from the next, where that saves space."""
    whole = [file for file in old.tables if file.kind == "whole"]
    if not whole or old.row_count < WORTH_SHRINKING:
        return
    # The new version is recorded already. A later compaction does this step if it fails here.
    with suppress(DamageError):
        change = difference(read_version(history, old.version), new())
        if len(change.rows) < change.about["shared"]:
            write_table(history.storage, history.name, change)
            for file in whole:
                history.storage.delete(file.path)


def _same_settings(head: Version, dataset: Dataset) -> bool:
    views, about = dataset.views, dataset.about
    if "format" not in head.record:
        # What format 1 had no place for is no change, unless it is the user's word on the patients.
        told = any(about.get("patients", {}).get(key) for key in ("ignored_columns", "names_ignored"))
        known = head.record["about"]
        about = {k: v for k, v in about.items() if k in known or (v and (told or k not in DERIVED))}
        views = {name: {k: v for k, v in view.items() if k != "columns"} for name, view in views.items()}
    # Views keep their order, which comparing dicts ignores.
    return digest_of([list(views.items()), about]) == digest_of(
        [list(head.views.items()), head.record["about"]]
    )


def _holds(history: History, head: Version, rows: pd.DataFrame) -> bool:
    """Whether a version has just these rows. If it should but its table is damaged, that is written again."""
    try:
        return history.retrying(lambda now: _reads_as(now, head.version, rows))
    except DamageError:
        if "format" in head.record:
            content, hash = (
                StoredTable.whole(head.version, "whole", rows, {"record": head.record}),
                _rows_hash(rows),
            )
        elif further_columns(rows) or rows[NEW_COLUMNS].ne("").to_numpy().any():
            return False
        else:
            content = StoredTable.whole(head.version, "", rows.drop(columns=NEW_COLUMNS), {})
            hashes = pd.util.hash_pandas_object(content.rows, index=False, categorize=False)
            hash = digest(hashes.to_numpy().tobytes())
    if head.record["rows"] != hash:
        return False
    mended = write_table(history.storage, head.dataset, content)
    for path in {file.path for file in head.tables} - {mended}:
        history.storage.delete(path)
    return True


def _reads_as(history: History, version: str, rows: pd.DataFrame) -> bool:
    if version not in history.versions:
        return False
    content = read_version(history, version)
    return content.rows.equals(rows) and not lost_removal(history.storage, content)


def _rows_hash(rows: pd.DataFrame) -> str:
    """A fingerprint of a table's values, from Arrow's buffers, as there may be millions of rows."""
    total = hashlib.sha256()
    for name in rows:
        if rows[name].dtype != "str":
            total.update(rows[name].fillna(-np.inf).to_numpy("<f4").tobytes())
        elif len(rows):
            text = (
                pa.chunked_array(rows[name].array.__arrow_array__()).cast(pa.large_binary()).combine_chunks()
            )
            lengths = np.asarray(pc.binary_length(text))
            start = np.frombuffer(text.buffers()[1], np.int64)[text.offset]
            total.update(lengths.astype("<i8").tobytes())
            total.update(memoryview(text.buffers()[2] or b"")[start : start + lengths.sum()])
    return total.hexdigest()[:32]
