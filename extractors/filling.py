"""Which rows to compute, and the one loop that takes them from the engine."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.arrays import Indices
from ..core.errors import counted
from ..core.file_ids import FileHashes
from ..core.progress import Advance
from ..store.feature_store import FeatureStore
from ..store.format.dataset import failed_rows
from ..store.format.view import View
from .engine import Engine
from .exposure import DEPTH_CURE, check_exposure
from .feed.preparing import FileJob, Row, Rows
from .images.decode import refusal
from .images.reading import LARGE_FILE, RowId
from .plans import FACT_COLUMNS
from .slides.files import slide_ids

FLUSH_SECONDS = 20
"""The most work that a killed run loses."""
FLUSH_BYTES = 48 << 20
ENOUGH_TO_JUDGE = 32


def _column(rows: pd.DataFrame, name: str) -> list[str]:
    """`tile`, `stamp` and `error` are in a listing only where it holds slides."""
    return rows[name].fillna("").tolist() if name in rows else [""] * len(rows)


def with_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """A listing's rows with an `id` each, or else an `error`."""
    files, errors = rows["file"].tolist(), _column(rows, "error")
    stamps = {
        f: stamp for f, stamp, error in zip(files, _column(rows, "stamp"), errors, strict=True) if not error
    }
    slides, pictures = ([file for file in stamps if bool(stamps[file]) == kind] for kind in (True, False))
    found = dict(zip(pictures, FileHashes().of(pictures, refuse=(LARGE_FILE, refusal)), strict=True))
    found |= zip(slides, slide_ids(slides) if slides else [], strict=True)
    ids = [""] * len(rows)
    for number, (file, box, tile) in enumerate(
        zip(files, _column(rows, "box"), _column(rows, "tile"), strict=True)
    ):
        if errors[number]:
            continue
        if isinstance(result := found[file], OSError):
            errors[number] = f"cannot be read ({result.strerror})" if result.errno else str(result)
        else:
            ids[number] = str(RowId(result, box, tile)) if box else result
    return rows.assign(id=pd.array(ids, "str"), error=pd.array(errors, "str"))


def tile_rows(rows: pd.DataFrame) -> Indices:
    """Which of some identified or stored rows are tiles of a whole slide."""
    return rows["id"].str.contains(r"@[-\d,]+/\d+$").to_numpy(bool)


def with_failures(rows: pd.DataFrame, failed: dict[str, str]) -> pd.DataFrame:
    """The rows with these ids' errors. One bad tile fails its slide, as the rest could lack the lesion."""
    if not failed:
        return rows
    parts = {RowId.parse(id): reason for id, reason in reversed(failed.items())}
    slides = {id.file_id: reason for id, reason in parts.items() if id.tile}
    errors = [
        slides.get(RowId.parse(id).file_id) or failed.get(id, error)
        for id, error in zip(rows["id"].tolist(), rows["error"].tolist(), strict=True)
    ]
    return rows.assign(error=pd.array(errors, "str"))


def unreadable(rows: pd.DataFrame) -> list[str]:
    """Each failed path with the reason, for a message."""
    bad = failed_rows(rows)
    return (bad["path"] + " (" + bad["error"] + ")").unique().tolist()


def jobs_for(rows: pd.DataFrame, lacking: Indices) -> list[FileJob]:
    """The work for identified rows, given which (rows, plans) are lacking. Equal bytes are done once."""
    chosen = lacking.any(axis=1) & (rows["id"] != "").to_numpy() & ~rows["id"].duplicated().to_numpy()
    todo, jobs, needs = rows[chosen], {}, {}
    columns = (_column(todo, name) for name in ("file", "id", "stamp"))
    for file, id, stamp, lacks in zip(*columns, lacking[chosen], strict=True):
        if (pattern := lacks.tobytes()) not in needs:
            needs[pattern] = tuple(np.flatnonzero(lacks).tolist())
        if (file_id := RowId.parse(id).file_id) not in jobs:
            jobs[file_id] = FileJob(file, file_id, [], stamp)
        jobs[file_id].rows.append(Row(id, needs[pattern]))
    return list(jobs.values())


def compute(
    engine: Engine,
    jobs: Sequence[FileJob],
    take: Callable[[list[tuple[int, Rows]]], object],
    advance: Advance,
    *,
    depth_cure: str = DEPTH_CURE,
    whole: bool = True,
) -> dict[str, str]:
    """Hand each batch's rows to `take`, with their plans' numbers. Gives the failed ids with the reasons.

    Nearly black files stop it early. If the jobs are the `whole` of the data, all are judged at the end too.
    """
    failed: dict[str, str] = {}
    files = {job.file_id: job.file for job in jobs}
    facts, names = [np.empty((0, len(FACT_COLUMNS)))], list[str]()
    done, started = 0, time.perf_counter()
    with closing(engine.run(jobs)) as batches:
        for batch in batches:
            failed |= batch.failed
            for index, rows in batch.rows:
                if engine.plans[index].kind == "facts":
                    early = len(names) < 2 * ENOUGH_TO_JUDGE
                    if early or whole:
                        facts.append(rows.values)
                        names += [Path(files[RowId.parse(id).file_id]).name for id in rows.ids]
                    if early:
                        check_exposure(np.vstack(facts), names, least=ENOUGH_TO_JUDGE, cure=depth_cure)
            take(batch.rows)
            advance(batch.done)
            done += batch.done
    if whole:
        check_exposure(np.vstack(facts), names, cure=depth_cure)
    if engine.devices:
        from .backbones.devices import device_names

        place = f"{device_names(engine.devices)} with {counted(engine.threads, 'core')}"
        say_speed(engine, place, done - len(failed), time.perf_counter() - started)
    return failed


def say_speed(engine: Engine, place: str, rows: int, seconds: float) -> None:
    precisions = sorted({plan.identity.precision for plan in engine.plans if plan.kind == "backbone"})
    logging.getLogger("fusebank").info(
        f"Computed {counted(rows, 'row')} on {place}, in {' and '.join(precisions)}: "
        f"{rows / seconds:,.1f} a second, start-up included."
    )


def fill(
    store: FeatureStore, engine: Engine, jobs: Sequence[FileJob], advance: Advance = lambda rows: None
) -> dict[str, str]:
    """Compute and store the jobs' rows. Gives the ids that failed, with the reason."""
    with ThreadPoolExecutor(1) as thread:
        writer = _Writer([store.view(plan.hash) for plan in engine.plans], thread)
        try:
            # A night's few new files are judged later, together with those that the dataset has.
            failed = compute(engine, jobs, writer.add, advance, whole=False)
        except KeyboardInterrupt:
            writer.finish()
            raise
        writer.finish()
    return failed


class _Writer:
    """Gathers rows into segments, and stores each lot in the background while the next is computed."""

    def __init__(self, views: list[View], thread: ThreadPoolExecutor) -> None:
        self.views, self.thread = views, thread
        self.waiting: dict[int, list[Rows]] = defaultdict(list)
        self.size, self.flushed = 0, time.monotonic()
        self.writing: Future[None] | None = None

    def add(self, batch: list[tuple[int, Rows]]) -> None:
        for index, rows in batch:
            self.waiting[index].append(rows)
            self.size += rows.values.nbytes
        if time.monotonic() - self.flushed > FLUSH_SECONDS or self.size > FLUSH_BYTES:
            self._flush()
        elif self.writing and self.writing.done():
            self.writing.result()

    def finish(self) -> None:
        self._flush().result()

    def _flush(self) -> Future[None]:
        if self.writing:
            self.writing.result()
        lot, self.waiting = self.waiting, defaultdict(list)
        self.size, self.flushed = 0, time.monotonic()
        self.writing = self.thread.submit(self._write, lot)
        return self.writing

    def _write(self, lot: dict[int, list[Rows]]) -> None:
        for index, parts in lot.items():
            if ids := [id for part in parts for id in part.ids]:
                self.views[index].write(ids, np.concatenate([part.values for part in parts]))
