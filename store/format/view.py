"""A view: one vector an image id, kept in segments."""

import errno
import os
import re
import time
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrays import Indices, Matrix
from ...core.digests import digest_of
from ...core.errors import DamageError, InputError, some
from ...core.files import write_whole
from .lookup import Chunk, Lookup, Places
from .segment import INDEX, NAME, Segment, array_path, rank_of, segment_name
from .storage import REWRITE, FileState, Storage, read_json, write_json
from .tombstones import RemovedError, Tombstones

if TYPE_CHECKING:
    from .identity import ViewIdentity

SEGMENT_BYTES = 128 << 20
HASH = re.compile(r"[0-9a-f]{32}")
REMOTE_READERS = 8
ATTEMPTS = 10


def id_array(ids: Iterable[str]) -> pa.Array:
    array: Any = ids
    if not isinstance(ids, pa.Array | pa.ChunkedArray):
        array = pa.array(ids if hasattr(ids, "__getitem__") else list(ids), pa.string())
    return (array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array).cast(pa.string())


def among_files(ids: pa.Array, files: Collection[str]) -> Indices:
    """Which ids are, or are regions of, these files."""
    if not files:
        return np.zeros(len(ids), bool)
    return np.asarray(pc.is_in(pc.list_element(pc.split_pattern(ids, "@", max_splits=1), 0), id_array(files)))


def _as_slice(rows: Indices) -> Indices | slice:
    """Rows that follow each other are copied several times as fast through a slice."""
    return slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows


class View:
    def __init__(self, storage: Storage, hash: str) -> None:
        if not HASH.fullmatch(hash):
            raise InputError(f"{hash!r} is not the hash of a view.")
        self.storage = storage
        self.hash = hash
        self.path = f"views/{hash}"
        self._opened: dict[str, Segment] = {}
        self._lookup = Lookup([])
        self._record: dict[str, Any] = {}
        self.unusable: set[Chunk] = set()
        """Chunks that a repair found missing and had to leave. They count as holding nothing."""
        self.cached = True
        """Whether a bucket's indexes may be read from this machine's copies."""

    @classmethod
    def create(cls, storage: Storage, record: dict[str, Any]) -> "View":
        """The view whose identity has this record, with at least its `blocks`. It is made if it is new."""
        view = cls(storage, digest_of(record))
        try:
            view.read_record(cached=False)
        except DamageError:
            write_json(storage, f"{view.path}/view.json", record)
        return view

    def read_record(self, *, cached: bool = True) -> dict[str, Any]:
        return read_json(self.storage, f"{self.path}/view.json", self.hash, cached=cached)

    @property
    def record(self) -> dict[str, Any]:
        """The identity as it is stored and hashed."""
        # Not a cached_property, which in Python 3.11 would make all views wait on one slow read.
        self._record = self._record or self.read_record()
        return self._record

    @property
    def identity(self) -> "ViewIdentity":
        from .identity import ViewIdentity  # Reading rows has no need of pydantic.

        return ViewIdentity.of(self.record)

    @property
    def blocks(self) -> tuple[int, ...]:
        return tuple(self.record["blocks"])

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.record.get("dtype") == "uint8" else np.float32)

    @property
    def segment_rows(self) -> int:
        """How many rows make a full segment."""
        return max(1, SEGMENT_BYTES // (sum(self.blocks) * self.dtype.itemsize))

    def indexes(self) -> list[tuple[str, str]]:
        """The name and state of each index, lowest name first."""
        return [(m[1], m[2]) for m in map(INDEX.fullmatch, self.storage.names(f"{self.path}/index")) if m]

    def segment_names(self) -> list[str]:
        return [name for name, state in self.indexes() if state == "parquet"]

    def segments(self, damage: dict[str, str] | None = None) -> list[Segment]:
        """The segments there are now, lowest name first. Unreadable indexes are noted in `damage`."""
        while True:
            names, broken = self.segment_names(), {}
            for name in names:
                if name not in self._opened:
                    try:
                        self._opened[name] = Segment.open(self.storage, self.hash, name, cached=self.cached)
                    except DamageError as error:
                        broken[name] = str(error)
            # An index that vanished after the listing was replaced by one that the listing may lack.
            if not broken or broken.keys() <= set(self.segment_names()):
                if damage is not None:
                    damage.update(broken)
                return [self._opened[name] for name in names if name not in broken]

    def locate(
        self, ids: Iterable[str], avoid: Collection[Chunk] = (), damage: dict[str, str] | None = None
    ) -> Places:
        """Find each id in the lowest segment that holds it, from the indexes alone."""
        wanted, segments = id_array(ids), self.segments(damage)
        if (lookup := self._lookup).segments != segments:
            lookup = self._lookup = Lookup(segments)
        positions = lookup.find(wanted, {*avoid, *self.unusable})
        positions[among_files(wanted, Tombstones.read(self.storage).images)] = -1
        return lookup.places(positions)

    def holds(self, ids: Iterable[str]) -> Indices:
        return self.locate(ids).segment >= 0

    def read(self, ids: Iterable[str], *, last: bool = False, out: Matrix | None = None) -> Matrix:
        """The verified rows of these ids, or of their `last` block. Anything less is a DamageError.

        An `out` that is narrower than the view takes its final columns.
        """
        wanted = id_array(ids)
        width = self.blocks[-1] if last else sum(self.blocks)
        rows = np.empty((len(wanted), width), self.dtype) if out is None else out
        todo = np.arange(len(wanted))
        failed: dict[Chunk, str] = {}
        indexes: dict[str, str] = {}
        while len(todo):
            # After a failure the segments are listed again: a compaction may just have moved the rows.
            places = self.locate(wanted.take(todo), failed, indexes)
            if (places.segment < 0).any():
                absent = wanted.take(todo[places.segment < 0])
                if among_files(absent, Tombstones.read(self.storage).images).any():
                    raise RemovedError(
                        "`fusebank store rm` has just removed some of these images. Run again."
                    )
                raise self.explain_missing(absent.to_pylist(), [*failed.values(), *indexes.values()])
            todo = self._fill(rows, todo, places, failed)
        return rows

    def _fill(self, rows: Matrix, targets: Indices, places: Places, failed: dict[Chunk, str]) -> Indices:
        """Copy chunks into `rows`, and give the targets whose chunks failed."""
        chunk_rows = np.array([segment.about["chunk_rows"] for segment in places.segments])
        chunk, offset = np.divmod(places.row, chunk_rows[places.segment])
        key = places.segment.astype(np.int64) << 32 | chunk
        order = np.argsort(key, kind="stable")
        described: set[str] = set()

        def copy(part: Indices) -> Indices:
            segment, number = places.segments[places.segment[part[0]]], int(chunk[part[0]])
            try:
                if segment.name not in described:
                    segment.check_metadata()
                    described.add(segment.name)
                found = segment.read_chunk(number)[:, -rows.shape[1] :]
            except DamageError as error:
                failed[segment.name, number] = str(error)
                self.note_state(segment, None)
                return targets[part]
            rows[_as_slice(targets[part])] = found[_as_slice(offset[part])]
            return targets[:0]

        with ThreadPoolExecutor(2 if self.storage.local else REMOTE_READERS) as pool:
            return np.concatenate(
                list(pool.map(copy, np.split(order, np.flatnonzero(np.diff(key[order])) + 1)))
            )

    def explain_missing(self, ids: list[str], causes: list[str], cure: str = REWRITE) -> DamageError:
        if not causes:
            bare = self.bare_arrays()
            causes = [f"There is no index for {some(bare, 3)}. {cure}" if bare else cure]
        return DamageError(
            f"{self.storage.url}/{self.path} has no row for {some(ids, 3)}. "
            f"{' '.join(sorted(set(causes))[:3])}"
        )

    def bare_arrays(self) -> list[str]:
        """Arrays with no index in any state. It may be lost, or still on its way in a copy."""
        indexed = dict(self.indexes())
        arrays = [name.removesuffix(".zarr") for name in self.storage.names(f"{self.path}/segments")]
        if bare := [name for name in arrays if NAME.fullmatch(name) and name not in indexed]:
            indexed = dict(self.indexes())  # A writer may have begun one between the two listings.
        return [n for n in bare if n not in indexed and self.storage.files(array_path(self.hash, n))]

    def write(self, ids: Iterable[str], rows: Matrix, *, sources: Sequence[Segment] = ()) -> None:
        """Add rows. If they were read from segments, `sources` names these, whose precedence they keep."""
        names = id_array(ids)
        if rows.shape != (len(names), sum(self.blocks)) or rows.dtype != self.dtype:
            raise ValueError(f"{len(names)} ids of {self.blocks} cannot take {rows.dtype}{rows.shape}.")
        if not np.isfinite(rows).all():
            raise ValueError("The store takes no NaN or infinity.")
        rank, origin = self._standing(sources)
        for start in range(0, len(names), self.segment_rows):
            part = slice(start, start + self.segment_rows)
            self._write_segment(names[part], rows[part], rank, origin)

    def _standing(self, sources: Sequence[Segment]) -> tuple[int, dict[str, Any]]:
        """The rank of a new segment, and what its index says of where it came from."""
        replaces = {name for segment in sources for name in [segment.name, *segment.about["replaces"]]}
        origin = {"replaces": sorted(replaces), "after": Tombstones.read(self.storage).drops.fingerprint}
        if not sources:
            # Even with a slow clock, new numbers rank after those that are already stored.
            return max([time.time_ns(), *(rank_of(name) + 1 for name in self.segment_names()[-1:])]), origin
        rank = min(segment.rank for segment in sources)
        if sources[0].storage is not self.storage:
            return rank, origin
        # Moving rows does not make them new: a removal that they came before still reaches them.
        if any(segment.about.get("after") != origin["after"] for segment in sources):
            origin["after"] = ""
        return rank - 1, origin

    def _write_segment(self, ids: pa.Array, rows: Matrix, rank: int, origin: dict[str, Any]) -> None:
        # A removal writes its tombstone and then lists segments. Looking for tombstones again after
        # writing means that one of the two always sees the other.
        written: Segment | None = None
        stale: list[Segment] = []
        attempts = 0
        while True:
            if (gone := among_files(ids, Tombstones.read(self.storage).images)).any():
                ids, rows = ids.filter(~gone), rows[~gone]
                stale, written = [*stale, *filter(None, [written])], None
            if written or not len(ids):
                break
            with suppress(FileNotFoundError) if (attempts := attempts + 1) < ATTEMPTS else nullcontext():
                name = segment_name(rank - len(stale))
                written = Segment.write(self.storage, self.hash, name, ids, rows, origin)
                if not written.absent_chunks(files := self.storage.files(written.path)):
                    self.note_state(written, files)
                elif name in self.segment_names():  # Its chunks were taken for leftovers, and deleted.
                    stale, written = [*stale, written], None
                    raise FileNotFoundError(
                        errno.ENOENT, os.strerror(errno.ENOENT), array_path(self.hash, name)
                    )
        for segment in stale:
            segment.delete()

    def note_state(self, segment: Segment, files: dict[str, FileState] | None) -> None:
        """Remember on this machine that a segment with these files is sound, or (None) that it is not."""
        with suppress(OSError):
            if not self.noted_as(segment, files):
                write_whole(self.storage.cache_folder / "sound" / segment.name, digest_of(files).encode())

    def noted_as(self, segment: Segment, files: dict[str, FileState] | None) -> bool:
        with suppress(FileNotFoundError):
            return Path(f"{self.storage.cache_folder}/sound/{segment.name}").read_text() == digest_of(files)
        return False
