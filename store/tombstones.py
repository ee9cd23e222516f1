"""Removals. Each is a small file that syncs first, and that every reader and writer honours."""

import re
import time
from dataclasses import dataclass
from typing import Any

from ..core.cache import digest_of
from ..core.files import write_whole
from .storage import Storage, read_json, write_json

FOLDER = "removed"


@dataclass(frozen=True)
class Tombstones:
    by_name: dict[str, dict[str, Any]]

    @classmethod
    def read(cls, storage: Storage) -> "Tombstones":
        names = [name[:-5] for name in storage.names(FOLDER) if re.fullmatch(r"[0-9a-f]{32}\.json", name)]
        seen = storage.cache_folder / "removals"
        if names and (not seen.exists() or seen.read_text() != digest_of(names)):
            # Whoever made the removal could not reach this machine's cache.
            storage.clear_cache()
            write_whole(seen, digest_of(names).encode())
        return cls({name: read_json(storage, f"{FOLDER}/{name}.json", name) for name in names})

    @property
    def images(self) -> set[str]:
        """File ids. A region goes with its file."""
        return {image for stone in self.by_name.values() for image in stone.get("images", [])}

    def versions(self, dataset: str, view: str | None = None) -> set[str]:
        """The versions of a dataset that were removed, or that lost the named view."""
        return {
            version
            for stone in self.by_name.values()
            if stone.get("dataset") == dataset and stone.get("view") == view
            for version in stone["versions"]
        }


def write_tombstone(storage: Storage, content: dict[str, Any]) -> None:
    """Record a removal: `images`, or a `dataset` with its `versions` and perhaps one `view`."""
    content = {"time_ns": time.time_ns()} | content
    write_json(storage, f"{FOLDER}/{digest_of(content)}.json", content)
