"""File ids, remembered for each user so that unchanged images and weights are not read again."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from .digests import cache_root, digest
from .progress import progress

SETTLED_NS = 2_000_000_000
"""The coarsest clock of a file system. A file changed more recently could change again unseen."""
BATCH = 64
SMALL = 1 << 20

Refusal = tuple[int, Callable[[Path], str | None]]
"""A size in bytes, and a check that may give a reason not to read a larger file at all."""


class FileHashes:
    def of(
        self, files: Sequence[str], *, refuse: Refusal | None = None, batch: int = BATCH
    ) -> list[str | OSError]:
        """The id of each file, or why it cannot be read. A thread reads `batch` files at a time."""
        marks = {file: _mark(file) for file in files}
        found: dict[str, str | OSError] = dict(_recall_ids(marks))
        todo = [file for file in marks if file not in found]
        batches = [todo[start : start + batch] for start in range(0, len(todo), batch)]
        pool = ThreadPoolExecutor(4)
        try:
            with progress("Reading files", len(todo)) as advance:
                for ids in pool.map(lambda some: {file: _hash_file(file, refuse) for file in some}, batches):
                    found |= ids
                    advance(len(ids))
        finally:
            pool.shutdown(cancel_futures=True)
            fresh = [(os.fsencode(f), marks[f], found[f]) for f in todo if isinstance(found.get(f), str)]
            with _database() as database:
                database.executemany("REPLACE INTO files VALUES (?, ?, ?)", fresh)
        return [found[file] for file in files]

    def remembered(self, files: Sequence[str]) -> dict[str, str]:
        """The ids that are known without reading anything, by file."""
        return _recall_ids({file: _mark(file) for file in files})

    def find(self, id: str) -> Path | None:
        """A file on this machine that has this id, if one has been seen."""
        with _database() as database:
            seen = [
                os.fsdecode(path)
                for (path,) in database.execute("SELECT path FROM files WHERE id = ?", (id,))
            ]
        return next((Path(file) for file in seen if self.of([file]) == [id]), None)

    def forget(self, ids: Collection[str]) -> None:
        with _database() as database:
            database.execute("PRAGMA secure_delete = ON")
            database.executemany("DELETE FROM files WHERE id = ?", [(id,) for id in ids])


def _recall_ids(marks: dict[str, str | None]) -> dict[str, str]:
    query = "SELECT id FROM files WHERE path = ? AND mark = ?"
    with _database() as database:
        return {
            file: id
            for file, mark in marks.items()
            for (id,) in database.execute(query, (os.fsencode(file), mark))
        }


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = cache_root() / "files.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=120)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, mark TEXT, id TEXT)")
            database.execute("CREATE INDEX IF NOT EXISTS by_id ON files (id)")
            yield database
    except sqlite3.Error as error:
        raise OSError(f"The cache {path} cannot be used: {error}. Delete it, or set FUSEBANK_CACHE") from None


def _mark(file: str) -> str | None:
    """What changes whenever the file does. None, which matches nothing, where that cannot be trusted."""
    try:
        status = os.stat(file)  # noqa: PTH116 - making a Path takes longer than the call
    except OSError:
        return None
    # On Windows ctime is the time of creation, so a file replaced with its old date would look the same.
    if os.name == "nt" or time.time_ns() - status.st_ctime_ns < SETTLED_NS:
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def _hash_file(file: str, refuse: Refusal | None) -> str | OSError:
    try:
        with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
            size = os.fstat(stream.fileno()).st_size
            if refuse and size > refuse[0] and (reason := refuse[1](Path(file))):
                return OSError(reason)
            # file_digest clears a buffer of 256 KB, which takes longer than hashing a small picture.
            return (
                digest(stream.readall())
                if size < SMALL
                else hashlib.file_digest(stream, "sha256").hexdigest()[:32]
            )
    except OSError as error:
        return error
