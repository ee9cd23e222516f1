"""What a whole store holds, and what it lacks."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...core.errors import DamageError
from ...core.progress import Advance
from ..format.history import read_history
from ..format.lookup import Chunk
from ..format.records import dataset_names
from ..format.segment import Segment
from ..format.storage import REWRITE, Storage
from ..format.tombstones import Tombstones
from ..format.version_rows import cure_for
from ..format.view import View, among_files, id_array
from .inventory import Gap, Inventory, Need, take_inventory
from .salvage import all_views, damaged_chunks, files_by_array


def joined_ids(needs: list[Need]) -> pa.Array:
    return id_array(pa.chunked_array([need.ids for need in needs], pa.string()))


def find_faults(view: View, advance: Advance | None = None) -> dict[Chunk, str]:
    """What is wrong with a view's segments. An unreadable index is given as its chunk -1.

    With `advance`, every byte is read. Without, only the segments that a listing shows to be incomplete
    are, and those that a reader on this machine has found damaged.
    """
    indexes: dict[str, str] = {}
    segments = view.segments(indexes)
    arrays, faults = files_by_array(view), {(name, -1): problem for name, problem in indexes.items()}
    for segment in segments:
        files = arrays.get(segment.path, {})
        if advance or segment.absent_chunks(files) or view.noted_as(segment, None):
            faults |= {(segment.name, n): why for n, why in damaged_chunks(view, segment, files).items()}
        if advance:
            advance(1)
    return faults


class Survey:
    """Every dataset's tables, read once. `cached=False` reads past this machine's copies of a bucket."""

    def __init__(self, storage: Storage, *, cached: bool = True) -> None:
        self.storage, self.cached = storage, cached
        self.tombstones = Tombstones.read(storage)
        self.datasets = {
            name: take_inventory(read_history(storage, name, cached=cached))
            for name in dataset_names(storage)
        }
        self.views = {view.hash: view for view in all_views(storage)}
        for view in self.views.values():
            view.cached = cached

    def changed(self) -> bool:
        """Whether a version or a removal has been recorded since."""
        return (
            dataset_names(self.storage) != list(self.datasets)
            or Tombstones.read(self.storage) != self.tombstones
            or any(self.storage.names(d.history.folder) != d.history.listing for d in self.datasets.values())
        )

    def needs(self, hash: str) -> list[tuple[Inventory, Need]]:
        return [
            (found, need) for found in self.datasets.values() for need in found.needs if hash in need.views
        ]

    def table_gaps(self) -> list[Gap]:
        return [gap for found in self.datasets.values() for gap in found.gaps()]

    def gaps(self, faults: dict[str, dict[Chunk, str]]) -> list[Gap]:
        """All that the versions lack, given each view's faults."""
        hashes = {hash for found in self.datasets.values() for need in found.needs for hash in need.views}
        rows = [gap for hash in sorted(hashes) for gap in self.row_gaps(hash, faults.get(hash, {}))]
        return list(dict.fromkeys(self.table_gaps() + rows))

    def row_gaps(self, hash: str, faults: dict[Chunk, str]) -> Iterator[Gap]:
        """For each dataset, its newest version that lacks rows of this view."""
        view, needs = self.views.get(hash) or View(self.storage, hash), self.needs(hash)
        ids = joined_ids([need for _, need in needs])
        absent = view.locate(ids, faults).segment < 0
        absent[absent] = ~among_files(ids.filter(absent), Tombstones.read(self.storage).images)
        causes = [*faults.values()]
        try:
            view.read_record(cached=False)
        except DamageError as error:
            absent[:], causes = True, [str(error)]
        reported = set()
        parts = np.split(absent, np.cumsum([len(need.ids) for _, need in needs], dtype=int))
        for (found, need), lacking in zip(needs, parts, strict=False):
            history = found.history
            if lacking.any() and (history.name, need.current) not in reported:
                reported.add((history.name, need.current))
                cure = cure_for(history, need.version)
                why = [cause.replace(REWRITE, cure) for cause in causes[:1]]
                label = history.name if need.current else f"{history.name}@{need.version}"
                error = view.explain_missing(need.paths[lacking].tolist(), why, cure)
                yield Gap(f"{label}: {error}", need.current)

    def lacks_current_rows(self, view: View) -> bool:
        """Whether damage in a view may yet matter, because a current version is incomplete."""
        gaps = [*self.table_gaps(), *self.row_gaps(view.hash, find_faults(view))]
        return any(gap.current for gap in gaps)

    def pending(self, view: View) -> Iterator[Segment]:
        """The segments that writers have begun, and are still writing or were killed at."""
        for name, state in view.indexes():
            try:
                if state == "pending":
                    yield Segment.open(self.storage, view.hash, name, cached=False, state=state)
            except DamageError:
                continue
