"""A fold's features on a worker: read from the store once, and kept while the worker is on that fold."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np

from ...core.arrays import Matrix
from ...core.shared import Memo
from ..plan.cohort import ViewSource
from .fitted_inputs import FittedInput, FoldRows
from .messages import FusionJob

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """The last few values made. Room is made before a new one is, since each may fill much of the memory."""

    def __init__(self) -> None:
        self.size = 1
        self._lock = threading.Lock()
        self._slots: dict[str, tuple[Any, list[Value]]] = {}

    def get(self, key: str, make: Callable[[], Value]) -> Value:
        with self._lock:
            lock, held = self._slots[key] = self._slots.pop(key, None) or (threading.Lock(), [])
            for old in list(self._slots)[: -self.size]:
                del self._slots[old]
        with lock:
            if not held:
                held.append(make())
        return held[0]

    def clear(self) -> None:
        with self._lock:
            self._slots.clear()


@dataclass
class Frame:
    """Views side by side. The training rows are followed by each of their augmented copies in turn."""

    views: tuple[ViewSource, ...]
    train: Matrix
    test: Matrix
    memo: Memo = field(default_factory=Memo)
    """The work that the methods share on this fold."""
    inputs: dict[str, FittedInput] = field(default_factory=dict)
    """What was fitted for each pooled or clinical view. Its `blocks` in `views` are the fitted ones."""

    def only(self, wanted: tuple[ViewSource, ...]) -> "Frame":
        by_name = {view.name: view for view in self.views}
        if (views := tuple(by_name[view.name] for view in wanted)) == self.views:
            return self
        spans, inputs = (
            _spans(self.views),
            {v.name: self.inputs[v.name] for v in views if v.name in self.inputs},
        )
        train, test = (self._join(rows, [spans[v.name] for v in views]) for rows in (self.train, self.test))
        return Frame(views, train, test, self.memo, inputs)

    def _join(self, rows: Matrix, spans: list[slice]) -> Matrix:
        if all(first.stop == second.start for first, second in pairwise(spans)):
            return rows[:, spans[0].start : spans[-1].stop]
        return read_only(self.memo.join([rows[:, span] for span in spans]))


def read_only(matrix: Matrix) -> Matrix:
    """Estimators share matrices, so one that wrote to its input would spoil the others' results."""
    matrix.flags.writeable = False
    return matrix


def read_frame(job: FusionJob, views: tuple[ViewSource, ...], *, cached: bool = True) -> Frame:
    """These views on the job's fold. Unless `cached`, every pooling is fitted here, and so can be saved."""
    sample, source = job.sample, FoldRows(job, tuple(name for view in views for name in view.headings))
    fitted = {
        view.name: source.coded(view) if view.headings else source.pooled(view, cached=cached)
        for view in views
        if view.headings or sample.members
    }
    views = tuple(v._replace(blocks=fitted[v.name].blocks) if v.name in fitted else v for v in views)
    held, count, copies = len(sample.test), len(sample.train), 1 + len(views[0].augmented)
    rows = np.empty((held + copies * count, sum(sum(view.blocks) for view in views)), np.float32)
    for view, span in zip(views, _spans(views).values(), strict=True):
        if view.name in fitted:
            rows[:, span] = fitted[view.name].rows
            continue
        ids, outside = source.table["id"], source.table["outside"].to_numpy()
        view.read(source.store, ids, outside, out=rows[: held + count, span])
        for copy, hash in enumerate(view.augmented, 1):
            start = held + copy * count
            source.store.view(hash).read(ids.iloc[held:], out=rows[start : start + count, span])
    read_only(rows)
    inputs = {name: each._replace(rows=each.rows[:0].copy()) for name, each in fitted.items()}
    return Frame(views, rows[held:], rows[:held], inputs=inputs)


def _spans(views: tuple[ViewSource, ...]) -> dict[str, slice]:
    edges = np.cumsum([0, *(sum(view.blocks) for view in views)])
    return {view.name: slice(start, stop) for view, start, stop in zip(views, edges, edges[1:], strict=False)}
