"""Finished work, kept in the user's cache folder under a key made of all that decides it."""

import json
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load, save

from ..core.arrays import Matrix
from ..core.digests import digest, digest_of
from ..core.files import replacing

FITTING_CODE = ("core", "fusion", "classifiers", "evaluation")
FITTING_LIBRARIES = ("numpy", "numba", "scipy", "scikit-learn", "lightgbm", "torch", "timm", "skops")
LIMITS = {"fits": 2**30, "fused": 2**31, "models": 2**31, "reports": 2**31}
"""The shelves, and the bytes that each may hold."""
CHECKSUM = len(digest(b""))
ABOUT = "about.json"


@cache
def source_version(*folders: str) -> str:
    """The hash of the package's files in these folders, whatever their line endings."""
    root = Path(__file__).parents[1]
    if absent := [folder for folder in folders if not (root / folder / "__init__.py").is_file()]:
        raise RuntimeError(f"{root} lacks the source of {absent}, so cached fits could outlive their code.")
    files = [
        file
        for folder in folders
        for file in (root / folder).rglob("*")
        if file.suffix in (".py", ".html", ".css", ".js", ".j2")
    ]
    return digest_of(
        {f.relative_to(root).as_posix(): digest(f.read_bytes().replace(b"\r", b"")) for f in files}
    )


@cache
def code_version() -> str:
    """Changes whenever a fit might give other numbers."""
    return digest_of([source_version(*FITTING_CODE), *map(version, FITTING_LIBRARIES)])


def array_digest(array: Matrix) -> str:
    flat = np.ascontiguousarray(array).reshape(-1)
    return digest_of([array.shape, array.dtype.str, digest(flat.view(np.uint8).data)])


def as_array(data: bytes) -> Matrix:
    return np.frombuffer(data, np.uint8)


class CacheEntry(NamedTuple):
    about: dict[str, Any]
    """JSON data."""
    arrays: dict[str, Matrix]

    @classmethod
    def of_files(cls, files: Mapping[str, bytes]) -> "CacheEntry":
        return cls({}, {name: as_array(content) for name, content in files.items()})

    def files(self) -> dict[str, bytes]:
        return {name: array.tobytes() for name, array in self.arrays.items()}


class Shelf:
    """Entries of one kind. Each is one file: a checksum, then safetensors. None holds code."""

    def __init__(self, cache_folder: Path, kind: str) -> None:
        self.folder = cache_folder / "results" / kind
        self.limit = LIMITS[kind]

    def get(self, key: str) -> CacheEntry | None:
        """The entry, unless it is missing or damaged."""
        path = self.folder / key
        try:
            with path.open("rb") as file:
                checksum, content = file.read(CHECKSUM), file.read()
        except OSError:
            return None
        if checksum != digest(content).encode():
            return None
        with suppress(OSError):
            os.utime(path)
        arrays = load(content)
        return CacheEntry(json.loads(arrays.pop(ABOUT).tobytes()), arrays)

    def put(self, key: str, entry: CacheEntry) -> None:
        """Keep an entry if there is room. A full disk costs only the time to make it again."""
        if sum(array.nbytes for array in entry.arrays.values()) > self.limit // 2:
            return
        arrays = {name: np.ascontiguousarray(array) for name, array in entry.arrays.items()}
        content = save({**arrays, ABOUT: as_array(json.dumps(entry.about).encode())})
        try:
            with replacing(self.folder / key) as scratch, scratch.open("wb") as file:
                file.writelines([digest(content).encode(), content])
        except OSError as error:
            logging.getLogger("fusebank").debug("A result was not cached: %s", error)

    def trim(self) -> None:
        """Delete the entries that were used longest ago, until the rest fit the limit."""
        files = []
        for path in self.folder.glob("*"):
            with suppress(OSError):
                status = path.stat()
                files.append((status.st_mtime_ns, status.st_size, path))
        total = 0
        for _, size, path in sorted(files, reverse=True):
            total += size
            if total > self.limit:
                with suppress(OSError):
                    path.unlink()
