"""Which rows are worth a close look: those that share rare hash keys, and those of like colours.

Keys survive cropping and recolouring; colours survive stretching and heavy compression. A shortlist is
LONGEST other rows, best first, filled up with -1. Sketches come as `sketch.records`, and only those that the
mask `shown` marks are listed.
"""

from typing import Any

import numpy as np

from ...core.arrays import Indices, Matrix, Vector
from ...core.jit import compiled

SCANNED_ROWS = 1024
HOLDERS = 32
"""How many of the rows that hold a key are remembered. The rest meet through those."""
LONGEST = 48
SIEVE_BITS = 24
_ASKING = 2**31
"""Added to a row that a slot notes while the keys are entered, so that it passes for no holder."""


def by_palette(sketches: Any, rows: Indices, shown: Indices) -> Indices:
    """For each of `rows`, the other rows with the most similar colours."""
    asking = sketches["palette"][rows].astype(np.float32)
    best, scores = np.full((len(rows), LONGEST), -1), np.full((len(rows), LONGEST), -np.inf, np.float32)
    for start in range(0, len(sketches), SCANNED_ROWS):
        palettes = sketches["palette"][start : start + SCANNED_ROWS].astype(np.float32)
        # These small whole numbers multiply exactly, and the row breaks ties, so every machine agrees.
        _keep_nearest(asking @ palettes.T, rows, shown, start, best, scores)
    return best


def by_keys(sketches: Any, rows: Indices, shown: Indices) -> Indices:
    """For each of `rows`, the other rows that hold its keys, most votes first.

    Reads the keys of all sketches once, and holds no more than HOLDERS numbers for each key of `rows`.
    """
    keys = sketches["keys"][rows]
    bits = min(SIEVE_BITS, keys.size.bit_length() + 4)
    sieve = np.zeros(2**bits // 8, np.uint8)
    # Each key of `rows` gets a slot: the key, its number of holders, the last of them, and its last link.
    slots, slot_of = np.zeros((keys.size * 3 // 2, 4), np.uint32), np.empty(keys.shape, np.int32)
    _enter(keys, slots, slot_of, sieve, 32 - bits)
    # Each link is a holder, and the link before it. Link 0 stands for none.
    links, used = np.empty((2 * keys.size, 2), np.uint32), 1
    for start in range(0, len(sketches), SCANNED_ROWS):
        scanned = sketches[start : start + SCANNED_ROWS]
        if (needed := used + len(scanned) * keys.shape[1]) > len(links):
            links, before = np.empty((2 * needed, 2), np.uint32), links
            links[:used] = before[:used]
        used = _note_holders(scanned, shown, start, slots, sieve, 32 - bits, links, used)
    best, scores = np.full((len(rows), LONGEST), -1), np.zeros((len(rows), LONGEST), np.float32)
    _vote(rows, slot_of, slots, links, np.zeros(len(sketches), np.float32), best, scores)
    return best


@compiled
def _offer(best: Indices, scores: Vector, row: int, score: Any) -> None:
    """Put a row in its place in a shortlist. Of equal scores the lower row comes first."""
    place = len(best)
    while place and (score > scores[place - 1] or (score == scores[place - 1] and row < best[place - 1])):
        place -= 1
        if place + 1 < len(best):
            best[place + 1], scores[place + 1] = best[place], scores[place]
    if place < len(best):
        best[place], scores[place] = row, score


@compiled
def _keep_nearest(
    products: Matrix, rows: Indices, shown: Indices, start: int, best: Indices, scores: Matrix
) -> None:
    for n in range(len(rows)):
        own, least = products[n], scores[n, -1]
        for column in range(len(own)):
            if own[column] > least and start + column != rows[n] and shown[start + column]:
                _offer(best[n], scores[n], start + column, own[column])
                least = scores[n, -1]


@compiled
def _first_slot(key: int, slots: int) -> Any:
    """Keys are random already, so their order serves as the hash."""
    return np.int64(key) * slots >> 32


@compiled
def _enter(keys: Indices, slots: Indices, slot_of: Indices, sieve: Indices, shift: int) -> None:
    """Find each key a slot. `slot_of` is -1 for no key, and for one that its row has had before."""
    for row in range(len(keys)):
        for n in range(keys.shape[1]):
            key, slot_of[row, n] = keys[row, n], -1
            if key:
                slot = _first_slot(key, len(slots))
                while slots[slot, 0] and slots[slot, 0] != key:
                    slot = slot + 1 if slot + 1 < len(slots) else 0
                if slots[slot, 2] != _ASKING + row:
                    slots[slot, 0], slots[slot, 2], slot_of[row, n] = key, _ASKING + row, slot
                    sieve[key >> shift >> 3] |= 1 << (key >> shift & 7)


@compiled
def _note_holders(
    sketches: Any,
    shown: Indices,
    start: int,
    slots: Indices,
    sieve: Indices,
    shift: int,
    links: Indices,
    used: int,
) -> int:
    """Count the rows that hold each wanted key, and link the first few to it. Gives the links now in use."""
    passed = np.empty(len(sketches[0].keys) + 1, np.uint32)
    for row in range(start, start + len(sketches)):
        if not shown[row]:
            continue
        count = 0
        # The sieve fits the processor's cache, where the slots do not. This loop has no branch to guess.
        for key in sketches[row - start].keys:
            passed[count] = key
            count += sieve[key >> shift >> 3] >> (key >> shift & 7) & (key != 0)
        for n in range(count):
            slot = _first_slot(passed[n], len(slots))
            while slots[slot, 0] and slots[slot, 0] != passed[n]:
                slot = slot + 1 if slot + 1 < len(slots) else 0
            if slots[slot, 0] and slots[slot, 2] != row:
                slots[slot, 1], slots[slot, 2] = slots[slot, 1] + 1, row
                if slots[slot, 1] <= HOLDERS:
                    links[used, 0], links[used, 1], slots[slot, 3] = row, slots[slot, 3], used
                    used += 1
    return used


@compiled
def _vote(
    rows: Indices,
    slot_of: Indices,
    slots: Indices,
    links: Indices,
    votes: Vector,
    best: Indices,
    scores: Matrix,
) -> None:
    voted = np.empty(slot_of.shape[1] * HOLDERS, np.int64)
    for n in range(len(rows)):
        count = 0
        for slot in slot_of[n]:
            if slot < 0 or slots[slot, 1] < 2:
                continue
            # A key's vote is split between its other holders, so a caption on all pictures counts little.
            share, link = np.float32(1 / (slots[slot, 1] - 1)), slots[slot, 3]
            while link:
                other, link = links[link, 0], links[link, 1]
                if not votes[other]:
                    voted[count] = other
                    count += 1
                votes[other] += share
        for other in voted[:count]:
            if other != rows[n] and votes[other] >= scores[n, -1]:
                _offer(best[n], scores[n], other, votes[other])
            votes[other] = 0
