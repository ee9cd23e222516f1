"""What one dataset's tables hold. Each file is read once, however many versions use it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import DamageError
from ..format.dataset import is_readable
from ..format.history import History, Version, view_hashes
from ..format.records import TableFile, record_path
from ..format.removed_rows import removed_rows, unlisted_images
from ..format.storage import REWRITE
from ..format.table_files import lost_removal, read_table
from ..format.version_rows import cure_for, lost_table, read_version
from ..format.view import id_array


class Need(NamedTuple):
    """Rows that these views must hold. Rows that a later version also needs may be listed there alone."""

    version: str
    current: bool
    views: set[str]
    ids: pa.Array
    paths: pd.Series


class Gap(NamedTuple):
    """Something that the store should hold and does not."""

    message: str
    current: bool
    """Whether a current version is the worse for it."""


@dataclass
class Inventory:
    history: History
    readable: dict[str, TableFile] = field(default_factory=dict)
    """For each version whose rows can be read, a sound file to start from."""
    sound: list[TableFile] = field(default_factory=list)
    broken: dict[TableFile, str] = field(default_factory=dict)
    """With what is wrong, as a sentence."""
    needs: list[Need] = field(default_factory=list)
    dirty: dict[TableFile, list[str]] = field(default_factory=dict)
    """The files that still hold removed rows, with the paths of these."""
    unlisted: set[str] = field(default_factory=set)
    """Pictures of removed patients that no tombstone lists by id."""
    former_ids: list[pa.Array] = field(default_factory=list)
    """The ids in every table, where the dataset or a view of it has been removed."""
    lost_removals: list[str] = field(default_factory=list)

    def gaps(self) -> list[Gap]:
        history, found = self.history, [Gap(message, False) for message in self.lost_removals]
        for version in reversed(history.order):
            current = version in history.newest
            if version in history.lost:
                error = history.lost_record(version, *([] if current else [cure_for(history, version)]))
                found.append(Gap(str(error), current))
            elif version not in self.readable:
                files = history.tables.get(version, [])
                causes = [f"{self.broken[f]}{cure_for(history, version)}" for f in files if f in self.broken]
                # A difference from a version that is itself lost needs no message of its own.
                if causes or current or not any(file.base in history.order for file in files):
                    found.append(Gap(causes[0] if causes else str(lost_table(history, version)), current))
        for version in sorted(history.recovered - history.pending):
            cure = "Its table has a second copy, from which `fusebank store compact` writes it again."
            found.append(Gap(str(history.lost_record(version, cure)), False))
        for path in self.lost_prunings():
            what = "is damaged, or has lost its list of pruned images"
            found.append(Gap(str(history.storage.damage(path, what, cure_for(history, ""))), False))
        return found

    def is_spare(self, file: TableFile) -> bool:
        """Whether a broken file can go, because a sound one gives the same rows."""
        return file.version in self.readable or (
            file.kind == "pruned" and any(other.version == file.version for other in self.sound)
        )

    def lost_prunings(self) -> list[str]:
        """The paths of lineage files that are damaged, or have no sound table where they should."""
        history = self.history
        listed = {file.version for file in self.sound}
        bare = [name for name in history.pruned_lists if name not in listed]
        damaged = [path for path in history.damaged.values() if path.endswith(".lineage")]
        return damaged + [record_path(history.name, name, "lineage") for name in bare]


def take_inventory(history: History) -> Inventory:
    """Read a dataset's tables, and start again if others replace one meanwhile."""
    while True:
        found = Inventory(history)
        dropped = any(stone["dataset"] == history.name for stone in history.tombstones.drops.by_name.values())
        for name in [*reversed(history.versions), *(history.tables.keys() - history.versions.keys())]:
            for file in history.tables.get(name, []):
                _read(found, file, dropped)
        complete = not found.broken and history.versions.keys() <= found.readable.keys()
        if complete or not (later := history.changed()):
            return found
        history = later


def _read(found: Inventory, file: TableFile, dropped: bool) -> None:
    history = found.history
    try:
        content = read_table(history.storage, file, cached=history.cached)
        rows = content.rows
        found.sound.append(file)
        if file.version in history.newest and (lost := lost_removal(history.storage, content)):
            found.lost_removals.append(str(lost))
        if (gone := removed_rows(rows, history.tombstones, history.name)).any():
            found.dirty[file] = rows["path"][gone].unique().tolist()
            found.unlisted |= unlisted_images(rows["id"][gone], history.tombstones)
            rows = rows[~gone]
        if dropped and len(rows):
            found.former_ids.append(id_array(rows["id"].unique()))
        version = history.versions.get(file.version)
        if version and file.version not in found.readable and (not file.base or file.base in found.readable):
            _add_need(found, version, _views(version), rows)
            # The rows that it shares with its base are needed there already, in the base's views.
            if file.base and (more := _views(version) - _views(history.versions[file.base])):
                _add_need(found, version, more, read_version(history, file.version).rows)
            found.readable[file.version] = file
    except DamageError as error:
        found.broken[file] = str(error).removesuffix(REWRITE)


def _views(version: Version) -> set[str]:
    return view_hashes(version.views, version.record["about"])


def _add_need(found: Inventory, version: Version, views: set[str], rows: pd.DataFrame) -> None:
    if not len(rows):
        return
    rows = rows.loc[is_readable(rows), ["id", "path"]]
    ids, paths, current = id_array(rows["id"]), rows["path"], version.version in found.history.newest
    # Format 1 keeps every version whole, and a year of them would not fit in memory.
    if (
        not current
        and found.needs
        and views <= found.needs[0].views
        and len(ids) > len(found.needs[0].ids) / 64
    ):
        own = ~pc.is_in(ids, found.needs[0].ids).to_numpy(zero_copy_only=False)
        ids, paths = ids.filter(own), paths[own]
    found.needs.append(Need(version.version, current, views, ids, paths))
