"""The search for turned, flipped, rescaled, cropped and re-saved copies, over sketches alone."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from ..core.arrays import Indices, Matrix
from .copies_check import Blobs, same_picture
from .copies_shortlist import by_keys, by_palette


def _shortlists(s, r):
    return list(zip(by_keys(s, r), by_palette(s, r)))


ASKING_ROWS = 2048
MOST_THREADS = 4
"""Each holds one block's index, and more would only wait for the checks."""
MISSES = 3
"""A row's shortlist is given up after this many rows that are no copies of it."""


def find_copies(
    sketches: NDArray[np.uint8],
    new: NDArray[np.bool_],
    *,
    deep: Matrix | None = None,
    threads: int = 1,
    advance: Callable[[int], object] = lambda steps: None,
) -> Indices:
    """(pairs, 2) row numbers of confirmed copies, lower first, each pair with at least one `new` row.

    A pair that other pairs already connect is left out: the copies of a picture are a connected component.
    `sketches` may be a memory map. `advance` is told how many more new rows are done.
    """
    rows = np.flatnonzero(new)
    blocks = [rows[start : start + ASKING_ROWS] for start in range(0, len(rows), ASKING_ROWS)]
    joined = DisjointSet()
    refused: set[tuple[int, int]] = set()
    pairs = []
    pool = ThreadPoolExecutor(min(threads, MOST_THREADS))
    try:
        for block, lists in zip(blocks, pool.map(partial(_shortlists, sketches), blocks), strict=True):
            for row, both in zip(block.tolist(), lists, strict=True):
                joined.add(row)
                blobs = Blobs.of(sketches[row])
                for others in both:
                    misses = 0
                    for other in others.tolist():
                        joined.add(other)
                        if joined.connected(row, other):
                            continue
                        pair = (min(row, other), max(row, other))
                        if pair not in refused and same_picture(blobs, Blobs.of(sketches[other])):
                            joined.merge(row, other)
                            pairs.append(pair)
                            continue
                        refused.add(pair)
                        misses += 1
                        if misses == MISSES:
                            break
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return np.array(sorted(pairs), np.int64).reshape(-1, 2)
