"""The search for turned, flipped, rescaled, cropped and re-saved copies, over sketches alone.

Rows follow their shortlists in step. At each step every row names its next candidate, all those pairs are
checked at once on any number of threads, and the copies are joined. The threads change no pair.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Indices
from ...core.jit import compiled
from ..sketch import records
from .check import same_pictures
from .shortlist import LONGEST, by_keys, by_palette

ASKING_ROWS = 2048
"""The most rows whose shortlists a thread makes in one pass over the sketches."""
MOST_LISTING_THREADS = 16
"""Each holds about 100 MB."""
FOLLOWING_ROWS = 4096
FEWEST_PAIRS = 64
"""Fewer are not worth handing to another thread."""
MISSES = 4
"""A shortlist is given up after this many failed checks. Rows already joined or refused are skipped."""
CROWD = LONGEST // 2
ASKING_AGAIN = 4
"""So many rows of each set with more than CROWD look for copies once more."""


def _ignore(steps: int) -> None:
    pass


def find_copies(
    sketches: NDArray[np.uint8],
    new: NDArray[np.bool_],
    *,
    threads: int = 1,
    advance: Callable[[int], object] = _ignore,
) -> Indices:
    """(pairs, 2) row numbers of confirmed copies, lower first, each pair with at least one `new` row.

    A pair that other pairs already connect is left out: the copies of a picture are a connected component.
    `sketches` may be a memory map. `advance` is told of the progress, in steps that add up to the new rows.
    """
    rows, found = np.flatnonzero(new), [np.empty((0, 2), np.int64)]
    if not len(rows) or len(sketches) < 2:
        advance(len(rows))
        return found[0]
    known, parents, shown = records(sketches), np.arange(len(sketches)), np.ones(len(sketches), bool)
    pool = ThreadPoolExecutor(threads)
    try:
        while len(rows) and len(pairs := _follow_lists(known, rows, shown, parents, pool, threads, advance)):
            found.append(pairs)
            rows, shown = _thin_crowds(parents, new)
            advance = _ignore
    finally:
        pool.shutdown(cancel_futures=True)
    return np.unique(np.sort(np.concatenate(found), axis=1), axis=0)


def _thin_crowds(parents: Indices, new: Indices) -> tuple[Indices, Indices]:
    """A few new rows of each large set to ask again, and the mask of the rows that they should be shown.

    The rows of a large set fill each other's shortlists, and so may never meet another copy of their picture.
    """
    roots = np.array(parents)
    while (roots[roots] != roots).any():
        roots = roots[roots]
    crowded = np.bincount(roots)[roots] > CROWD
    members = np.flatnonzero(crowded & new)
    members = members[np.argsort(roots[members], kind="stable")]
    sets = np.split(members, np.flatnonzero(np.diff(roots[members])) + 1)
    asking = np.sort(np.concatenate([each[:: max(1, math.ceil(len(each) / ASKING_AGAIN))] for each in sets]))
    shown = ~crowded
    shown[asking] = True
    return asking, shown


def _follow_lists(
    known: NDArray[np.void],
    rows: Indices,
    shown: Indices,
    parents: Indices,
    pool: ThreadPoolExecutor,
    threads: int,
    advance: Callable[[int], object],
) -> Indices:
    """The pairs by which the shortlists of `rows` join sets of `parents`."""
    place_of, found = np.full(len(known), -1), [np.empty((0, 2), np.int64)]
    place_of[rows] = np.arange(len(rows))
    # For each row and each of its two lists: how far it has got, and the rows that it has refused.
    cursors, refused = np.zeros((len(rows), 2), np.int32), np.full((len(rows), 2, MISSES), -1, np.int32)
    lists, unreported = _shortlists(known, rows, shown, pool, min(threads, MOST_LISTING_THREADS), advance)
    for start in range(0, len(rows), FOLLOWING_ROWS):
        block = rows[start : start + FOLLOWING_ROWS]
        while len(pairs := _next_pairs(block, place_of, lists, cursors, refused, parents)):
            parts = np.array_split(pairs, min(2 * threads, math.ceil(len(pairs) / FEWEST_PAIRS)))
            same = np.concatenate(list(pool.map(partial(same_pictures, known), parts)))
            _record(pairs, same, place_of, cursors, refused, parents)
            found.append(pairs[same])
        advance(steps := min(unreported, math.ceil(len(block) / 2)))
        unreported -= steps
    advance(unreported)
    return np.concatenate(found)


def _shortlists(
    known: NDArray[np.void],
    rows: Indices,
    shown: Indices,
    pool: ThreadPoolExecutor,
    threads: int,
    advance: Callable[[int], object],
) -> tuple[Indices, int]:
    """(rows, 2, LONGEST) other rows to check, and the steps of progress that are left: about half."""
    lists, left = np.empty((len(rows), 2, LONGEST), np.int32), len(rows)
    size = max(
        math.ceil(len(rows) / threads / math.ceil(len(rows) / threads / ASKING_ROWS)), min(256, ASKING_ROWS)
    )

    def fill(start: int) -> int:
        block = rows[start : start + size]
        lists[start : start + size, 0] = by_keys(known, block, shown)
        lists[start : start + size, 1] = by_palette(known, block, shown)
        return len(block) // 2

    starts = range(0, len(rows), size)
    for first in range(0, len(starts), threads):
        for steps in pool.map(fill, starts[first : first + threads]):
            advance(steps)
            left -= steps
    return lists, left


@compiled
def _root(parents: Indices, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@compiled
def _has_refused(refused: Indices, place: int, other: int) -> bool:
    found = False
    for n in range(2 * MISSES if place >= 0 else 0):
        found |= refused[place, n // MISSES, n % MISSES] == other
    return found


@compiled
def _next_pairs(
    rows: Indices, place_of: Indices, lists: Indices, cursors: Indices, refused: Indices, parents: Indices
) -> Indices:
    """Each row that has not finished, with its next candidate. Its cursor is left just past that."""
    pairs, count = np.empty((len(rows), 2), np.int64), 0
    first, named = place_of[rows[0]], np.full(len(rows), -1)
    for row in rows:
        place = int(place_of[row])
        for kind in range(2):
            while (
                named[place - first] < 0
                and refused[place, kind, -1] < 0
                and cursors[place, kind] < lists.shape[2]
            ):
                other: Any = np.int64(lists[place, kind, cursors[place, kind]])
                cursors[place, kind] += 1
                if other < 0 or _root(parents, row) == _root(parents, other):
                    continue
                theirs = int(place_of[other])
                if _has_refused(refused, place, other) or _has_refused(refused, theirs, row):
                    continue
                if not (first <= theirs < place and named[theirs - first] == row):
                    pairs[count, 0], pairs[count, 1], named[place - first] = row, other, other
                    count += 1
    return pairs[:count]


@compiled
def _record(
    pairs: Indices, same: Indices, place_of: Indices, cursors: Indices, refused: Indices, parents: Indices
) -> None:
    """Join the copies and note the refusals. `same` is left true only where a pair joined two sets."""
    for n in range(len(pairs)):
        row, other = pairs[n, 0], pairs[n, 1]
        if same[n]:
            one, two = _root(parents, row), _root(parents, other)
            parents[max(one, two)], same[n] = min(one, two), one != two
        else:
            place, miss = place_of[row], 0
            kind = 1 if cursors[place, 1] else 0
            while refused[place, kind, miss] >= 0:
                miss += 1
            refused[place, kind, miss] = other
