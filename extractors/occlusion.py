"""Which parts of a picture a score rests on, found by covering parts and scoring the picture again.

This needs nothing of a model but its score, so it suits every backbone, filter, fusion and classifier. Each
score costs a pass through the backbones, so only a few windows are tried: large ones everywhere, and then
smaller ones where the evidence seems to lie. The map is the most even spread of evidence that accounts for
all the drops in the score (a ridge regression on the windows).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

from ..core.arrays import Matrix, Vector
from .engine import Engine
from .feed.preparing import FileJob, Row
from .images.covering import Window
from .images.reading import RowId

SIDE = 56
"""Of a map, which is stretched over its picture."""
FIRST = [Window(x, y, 0.42) for y in (0.21, 0.5, 0.79) for x in (0.21, 0.5, 0.79)]
LATER = ((0.22, 5), (0.22, 3), (0.12, 4), (0.12, 3))
"""The side and the number of the windows of each further round."""
ROUNDS = 1 + len(LATER)
RIDGE = 0.3
"""The drops of overlapping windows do not quite add up, so none is matched exactly."""
TRIED = 0.7
"""How much less a place counts, in choosing windows, for each one of their size that has covered it."""


class Search:
    """One picture's windows so far. In each of the ROUNDS, score `next_windows` and `record` the drops."""

    def __init__(self) -> None:
        self.masks, self.drops = np.empty((0, SIDE * SIDE)), np.empty(0)
        self.windows: list[Window] = []
        self.round = 0

    def next_windows(self) -> list[Window]:
        if not self.round:
            return FIRST
        side, count = LATER[self.round - 1]
        evidence, chosen, width = self.evidence().clip(1e-12), [], round(side * SIDE) | 1
        for window in self.windows:
            if window.side == side:
                evidence *= 1 - TRIED * window.mask(SIDE, SIDE)
        for _ in range(count):
            sums = cv2.blur(evidence, (width, width), borderType=cv2.BORDER_CONSTANT)
            y, x = divmod(int(sums.argmax()), SIDE)
            chosen.append(Window((x + 0.5) / SIDE, (y + 0.5) / SIDE, side))
            evidence *= 1 - TRIED * chosen[-1].mask(SIDE, SIDE)
        return chosen

    def record(self, windows: Sequence[Window], drops: Vector) -> None:
        self.masks = np.vstack([self.masks, *(window.mask(SIDE, SIDE).ravel() for window in windows)])
        self.windows, self.drops, self.round = (
            [*self.windows, *windows],
            np.r_[self.drops, drops],
            self.round + 1,
        )

    def evidence(self) -> Matrix:
        """(SIDE, SIDE): by how much the score falls for each place that is covered."""
        overlaps = self.masks @ self.masks.T
        weights = np.linalg.solve(overlaps + RIDGE * np.diag(np.diag(overlaps)), self.drops)
        return cv2.GaussianBlur((weights @ self.masks).reshape(SIDE, SIDE), (0, 0), 1.2)


class Covered(NamedTuple):
    features: list[Matrix]
    """For each of the engine's plans: (rows × windows, columns), with zeros where a row failed."""
    failed: dict[int, str]
    """By row number."""


def covered_features(
    engine: Engine, rows: pd.DataFrame, windows: Sequence[Sequence[Window | None]]
) -> Covered:
    """The features of identified rows with each of their windows covered in turn. None covers nothing."""
    every, jobs = tuple(range(len(engine.plans))), []
    for row, own in zip(rows.to_dict("records"), windows, strict=True):
        id = RowId.parse(row["id"])
        variants = [Row(str(id._replace(cover=str(window or ""))), every) for window in own]
        jobs.append(FileJob(row["file"], id.file_id, variants, row.get("stamp") or ""))
    found: list[dict[str, Vector]] = [{} for _ in every]
    failed: dict[str, str] = {}
    for batch in engine.run(jobs):
        failed |= batch.failed
        for index, (ids, values) in batch.rows:
            found[index].update(zip(ids, values, strict=True))
    blanks = [np.zeros(sum(plan.identity.blocks), np.float32) for plan in engine.plans]
    return Covered(
        [np.stack([found[n].get(row.id, blanks[n]) for job in jobs for row in job.rows]) for n in every],
        {n: failed[row.id] for n, job in enumerate(jobs) for row in job.rows if row.id in failed},
    )


def search_pictures(
    engine: Engine, rows: pd.DataFrame, drops: Callable[[list[Matrix], int], Matrix]
) -> tuple[list[Search], dict[int, str]]:
    """A finished search for each row, and the rows that failed.

    `drops` takes `Covered.features` and the number of windows a row, and gives (rows, windows).
    """
    searches, failed = [Search() for _ in range(len(rows))], {}
    for _ in range(ROUNDS):
        windows = [search.next_windows() for search in searches]
        features, failures = covered_features(engine, rows, windows)
        failed |= failures
        for search, own, fallen in zip(searches, windows, drops(features, len(windows[0])), strict=True):
            search.record(own, fallen)
    return searches, failed
