"""Dropping a dataset's old versions."""

from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from ...core.errors import DamageError, InputError
from ..format.dataset import table
from ..format.history import History, view_hashes
from ..format.records import lineage_name, write_lineage
from ..format.storage import Storage
from ..format.table_files import StoredTable, write_table
from ..format.tombstones import stone_path, write_tombstone
from ..format.versions import named_history
from ..format.view import View
from .inventory import Inventory, take_inventory
from .known_rows import known_rows
from .purge import purge


@dataclass
class Pruning:
    name: str
    dropped: list[str]
    kept: list[str]
    unfinished: list[str] = field(default_factory=list)


def prune(storage: Storage, name: str, keep: int) -> Pruning:
    """Drop all but the newest `keep` versions. Current versions, corrections and all features stay."""
    if keep < 1:
        raise InputError("--keep is 1 or more. To remove a whole dataset, use `fusebank store rm`.")
    if "@" in name:
        raise InputError("Give the dataset's name without @VERSION.")
    found = take_inventory(named_history(storage, name))
    history = found.history
    for gap in found.gaps():
        if gap.current:
            raise DamageError(f"{name} is incomplete, so nothing was pruned. {gap.message}")
    _give_up_lost_prunings(found)
    needed = {*history.newest, *_holding_corrections(found)}
    dropped = [version for version in history.order[:-keep] if version not in needed]
    kept = [version for version in history.order if version not in dropped]
    if dropped:
        _remember(history, dropped, kept)
        # One tombstone takes over from the earlier ones, as every reader has to read them all.
        earlier = history.tombstones.prunings(name)
        versions = {*dropped, *(version for stone in earlier.values() for version in stone["versions"])}
        write_tombstone(storage, {"dataset": name, "versions": sorted(versions), "kept": history.newest})
        for stone in earlier:
            storage.delete(stone_path(stone))
    return Pruning(name, dropped, kept, purge(storage).left)


def _holding_corrections(found: Inventory) -> set[str]:
    """The sound old versions that keep corrections of images which the dataset lacks for now."""
    history = found.history
    named = {name for head in history.heads for name in head.record["about"].get("earlier_corrections", [])}
    needs = [need for need in found.needs if need.version in named]
    lacking = {n.version for n in needs for h in n.views if not View(history.storage, h).holds(n.ids).all()}
    return (named & found.readable.keys()) - lacking


def _remember(history: History, dropped: list[str], kept: list[str]) -> None:
    """Keep the dropped versions' descent for `sync`, and whose their images were for `rm`."""
    old, new = (known_rows(history, versions)[0] for versions in (dropped, kept))
    both = pd.concat([new, old], ignore_index=True).fillna("")
    rows = table(both[len(new) :][~both.duplicated()[len(new) :]])
    records = [history.records[version] for version in dropped if version in history.records]
    lineage = {
        "parents": {version: sorted(history.parents.get(version, ())) for version in dropped},
        "kept": history.newest,
        "views": sorted({hash for r in records for hash in view_hashes(r["views"], r["about"])}),
        "rows": len(rows) > 0,
    }
    if len(rows):
        write_table(
            history.storage, history.name, StoredTable.whole(lineage_name(lineage), "pruned", rows, {})
        )
    write_lineage(history.storage, history.name, lineage)


def _give_up_lost_prunings(found: Inventory) -> None:
    history = found.history
    for path in found.lost_prunings():
        name = path.rpartition("/")[2][:16]
        with suppress(KeyError):
            write_lineage(history.storage, history.name, history.lineages[name] | {"rows": False})
        for lost in [path, *(file.path for file in found.broken if file.version == name)]:
            history.storage.delete(lost)
