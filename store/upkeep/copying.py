"""Copying one dataset's features and versions into another store."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrays import Indices
from ...core.progress import Advance, progress
from ..format.commits import recording
from ..format.history import History, read_history, view_hashes
from ..format.lookup import Places
from ..format.records import TableFile, write_lineage
from ..format.segment import rank_of
from ..format.storage import Storage
from ..format.table_files import read_table, write_table
from ..format.tombstones import Tombstones, write_tombstone
from ..format.view import View, among_files
from .compaction import shrink_history, small_batches
from .inventory import Inventory, take_inventory
from .repair import repair
from .survey import find_faults, joined_ids


def copy_features(found: Inventory, target: Storage) -> tuple[int, set[str]]:
    """Gives how many rows were copied, and the old versions that have lost rows for good."""
    copied, incomplete = 0, set()
    hashes = sorted({hash for need in found.needs for hash in need.views})
    needs = {hash: [need for need in found.needs if hash in need.views] for hash in hashes}
    wanted = {hash: pc.unique(joined_ids(needs[hash])) for hash in hashes}
    with progress("Copying features", sum(map(len, wanted.values()))) as advance:
        for hash, ids in wanted.items():
            source = View(found.history.storage, hash)
            count, absent, causes = _copy_rows(source, target, ids, advance)
            copied += count
            for need in needs[hash] if len(absent) else []:
                if (lacking := np.asarray(pc.is_in(need.ids, absent))).any():
                    if need.current:
                        raise source.explain_missing(need.paths[lacking].tolist(), causes)
                    incomplete.add(need.version)
    return copied, incomplete


def _ranks(places: Places) -> Indices:
    """The rank of the segment that wins each id. An id that none holds ranks last."""
    return np.array([*(segment.rank for segment in places.segments), np.iinfo(np.int64).max])[places.segment]


def _copy_rows(
    source: View, target: Storage, ids: pa.Array, advance: Advance
) -> tuple[int, pa.Array, list[str]]:
    """Copy the rows that the target lacks, or would take from a later segment: both then read alike.

    Gives their number, the ids that neither store has, and what is wrong with the source.
    """
    view, faults = View.create(target, source.record), find_faults(source)
    repair(view, ids)
    here, there = source.locate(ids, faults), view.locate(ids)
    removed = among_files(ids, Tombstones.read(target).images)
    theirs = _ranks(there)
    needed, parts = np.flatnonzero((_ranks(here) < theirs) & ~removed), {}
    needed = needed[np.lexsort((here.row[needed], here.segment[needed]))]
    for part in np.split(needed, np.flatnonzero(np.diff(here.segment[needed])) + 1) if len(needed) else []:
        segment = here.segments[here.segment[part[0]]]
        # These rows have only been moved, and the target has the very same numbers.
        moved = np.isin(theirs[part], [rank_of(name) for name in segment.about["replaces"]])
        parts[segment] = ids.take(part[~moved])
    count = sum(map(len, parts.values()))
    advance(len(ids) - count)
    for batch in small_batches(view, parts):
        part = pa.concat_arrays(list(batch.values()))
        view.write(part, source.read(part), sources=list(batch))
        advance(len(part))
    return count, ids.filter((here.segment < 0) & (there.segment < 0) & ~removed), list(faults.values())


def copy_versions(found: Inventory, target: Storage, incomplete: set[str]) -> int:
    """Copy the versions that the target cannot read, but for the `incomplete`. Gives their number."""
    history = found.history
    there = take_inventory(read_history(target, history.name, cached=False))
    there.history.restore_records()
    # Newest first, since an old version's table is its difference from a later one.
    plan: dict[str, TableFile] = {}
    for version, file in found.readable.items():
        based = not file.base or file.base in plan or file.base in there.readable
        if based and version not in there.readable and version not in incomplete:
            plan[version] = file
    _copy_lineage(found, there, [version for version in plan if version in history.newest])
    _hide_views(found, there.history, [version for version in plan if version not in there.history.records])
    for version, file in plan.items():
        with recording(target, history.name, history.records[version]):
            written = _copy_table(found, file, target)
        for path in {file.path for file in there.broken if file.version == version} - {written}:
            target.delete(path)
    if plan:
        shrink_history(take_inventory(read_history(target, history.name)))
    return len(plan)


def _copy_table(found: Inventory, file: TableFile, target: Storage) -> str:
    source = found.history.storage
    if file in found.dirty:
        return write_table(target, found.history.name, read_table(source, file))
    target.write(file.path, source.read_checked(file.path, file.verified))
    return file.path


def _copy_lineage(found: Inventory, there: Inventory, arriving: list[str]) -> None:
    """Tell the target how the versions descend, so that it never takes a gap for a fork or a loss."""
    history, target = found.history, there.history.storage
    told = {
        *there.history.records,
        *(v for known in there.history.lineages.values() for v in known["parents"]),
    }
    sound = {file.version for file in there.sound}
    for name, lineage in history.lineages.items():
        tables = [file for file in found.sound if file.version == name]
        lacking = name not in there.history.lineages or (tables and name not in sound)
        if "kept" in lineage and name not in history.removed and lacking and (tables or not lineage["rows"]):
            target.upgrade()
            for file in tables:
                _copy_table(found, file, target)
            write_lineage(target, history.name, lineage)
            told.update(lineage["parents"])
    unknown = set().union(*history.parents.values()) - told - set(arriving) - there.history.removed
    if unknown and arriving:
        parents = {version: sorted(history.parents.get(version, ())) for version in sorted(unknown)}
        write_lineage(target, history.name, {"parents": parents})


def _hide_views(found: Inventory, there: History, new: list[str]) -> None:
    """A new version arrives without a view that the source has removed, unless the target has its rows."""
    history, hidden = found.history, defaultdict(list)
    for version in new:
        ids = joined_ids([need for need in found.needs if need.version == version])
        for key, view in history.records[version]["views"].items():
            if key in history.versions[version].views or version in there.tombstones.versions(
                history.name, key
            ):
                continue
            held = (View(there.storage, hash).holds(ids).all() for hash in view_hashes({key: view}, {}))
            if version not in history.newest or not all(held):
                hidden[key].append(version)
    for key, versions in hidden.items():
        write_tombstone(there.storage, {"dataset": history.name, "versions": versions, "view": key})
