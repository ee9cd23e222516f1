"""An old version's table, kept as its difference from the version after it.

The current version is always a whole table, so reading it needs no history, and a night that only adds
images leaves a difference with no rows in it.
"""

import base64
import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrays import Indices
from .dataset import further_columns, table
from .table_files import StoredTable


def difference(old: StoredTable, new: StoredTable) -> StoredTable:
    """The rows of `old` that `new` lacks, with the runs of positions at which `new` has the others."""
    keys = [pa.array(part.rows["id"] + " " + part.rows["path"]) for part in (old, new)]
    match = np.asarray(pc.index_in(*keys).fill_null(-1))
    shared = match >= 0
    ours, theirs = old.rows[shared], new.rows.iloc[match[shared]]
    equal = np.ones(len(ours), bool)
    for name in {*ours, *theirs}:
        first, second = (rows[name].array if name in rows else "" for rows in (ours, theirs))
        equal &= (first == second) | (pd.isna(first) & pd.isna(second))
    shared[shared] = equal
    about = {"runs": _pack(old.positions[shared], new.positions[match[shared]]), "shared": int(shared.sum())}
    own = old.rows[~shared].reset_index(drop=True)
    return StoredTable(
        old.version,
        f"from-{new.version}",
        own,
        old.positions[~shared],
        about | {"record": old.about["record"]},
    )


def rebuild(chain: Sequence[StoredTable]) -> StoredTable:
    """The first table's version as a whole table. Each table is based on the next, and the last is whole."""
    if len(chain) == 1:
        return chain[0]
    wanted = np.sort(np.concatenate([chain[0].positions, _unpack(chain[0])[0]]))
    places, parts, found_at = wanted, [], []
    for link in chain:
        if len(link.rows):
            row = _look_up(link.positions, np.arange(len(link.rows)), places)
            parts.append(link.rows.iloc[row[row >= 0]])
            found_at.append(wanted[row >= 0])
        if link is not chain[-1]:
            # A position that is neither here nor in the base held a row that has been removed.
            places = _look_up(*_unpack(link), places)
            wanted, places = wanted[places >= 0], places[places >= 0]
    record = chain[0].about["record"]
    positions = np.concatenate([np.arange(0), *found_at])
    rows = pd.concat(parts or [table({})], ignore_index=True).iloc[np.argsort(positions)]
    fixed = [name for name in rows if name not in further_columns(rows)]
    rows = table(rows.reindex(columns=[*fixed, *record["columns"]]))
    return StoredTable(chain[0].version, "whole", rows, np.sort(positions), {"record": record})


def _look_up(keys: Indices, values: Indices, asked: Indices) -> Indices:
    """The value of each asked-for key, or -1."""
    by_key = np.full(max(keys.max(initial=0), asked.max(initial=0)) + 1, -1)
    by_key[keys] = values
    return by_key[asked]


def _pack(here: Indices, there: Indices) -> str:
    """Pairs of positions as runs: each is a start here, a start there and a length."""
    starts = np.flatnonzero((np.diff(here, prepend=-2) != 1) | (np.diff(there, prepend=-2) != 1))
    steps = [np.diff(side[starts], prepend=0) for side in (here, there)]
    runs = np.array([*steps, np.diff(starts, append=len(here))], "<i4")
    return base64.b64encode(zlib.compress(runs.tobytes())).decode()


def _unpack(link: StoredTable) -> tuple[Indices, Indices]:
    runs = np.frombuffer(zlib.decompress(base64.b64decode(link.about["runs"])), "<i4").reshape(3, -1)
    lengths = runs[2]
    within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    here, there = (np.repeat(np.cumsum(steps), lengths) + within for steps in runs[:2])
    return here, there
