"""Finding the files that a manifest names, though it was written on another machine."""

import os
from collections import defaultdict
from pathlib import Path

from ...core.errors import InputError
from ..tabular.file_kinds import PICTURES, SLIDES, extension, stem
from ..tabular.names import is_absolute, normal, shared_folders
from ..tabular.spelling import fold_name


class Locator:
    """Looks names up in the listings of folders, each of which is read once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.notes: list[str] = []
        self._listings: dict[str, tuple[set[str], dict[str, list[str]]]] = {}
        self._folders: dict[str, str | None] = {}

    def locate(self, paths: list[str]) -> dict[str, str]:
        """The file behind each path that has one: from the root, or absolute where the path is."""
        found = {path: file for path in dict.fromkeys(paths) if path and (file := self._file(path))}
        absolute = {path for path in paths if is_absolute(path)}
        if absolute and not absolute & found.keys():
            found |= self._reroot(sorted(absolute))
        return found

    def relative(self, files: list[str]) -> dict[str, str]:
        """Each file's path from the root. Where all lie elsewhere, the root moves to them."""
        parents = {file: file.rpartition("/")[0] for file in files if is_absolute(file)}
        real = {parent: Path(parent + "/").resolve() for parent in set(parents.values())}
        start = self.root.resolve()
        try:
            if len(parents) == len(set(files)) and not any(p.is_relative_to(start) for p in real.values()):
                start = self.root = Path(os.path.commonpath(list(real.values())))
            routes = {
                parent: Path(os.path.relpath(folder, start)).as_posix() for parent, folder in real.items()
            }
        except ValueError:
            raise InputError("The manifest names files on several drives. Copy them to one.") from None
        moved = {file: normal(routes[parent] + file[len(parent) :]) for file, parent in parents.items()}
        return {file: moved.get(file, file) for file in files}

    def _reroot(self, paths: list[str]) -> dict[str, str]:
        """Paths from another machine, with the root in place of a start that they all share.

        One start for all means that two paths can never arrive at one file.
        """
        shared = shared_folders(paths)
        best: dict[str, str] = {}
        note = ""
        for count in range(1, len(shared) + 1):
            start = "/".join(shared[:count]) + "/"
            found = {path: file for path in paths if (file := self._file(path[len(start) :]))}
            if len(found) > len(best):
                best, note = (
                    found,
                    f"The manifest's paths are from elsewhere: {self.root} is read for {start}.",
                )
        if best:
            self.notes.append(note)
        return best

    def _file(self, path: str) -> str | None:
        parent, slash, name = path.rpartition("/")
        folder = self._folder(parent + slash)
        if folder is None:
            return None
        entry = self._entry(folder, name)
        return folder + entry if entry else None

    def _folder(self, folder: str) -> str | None:
        """A folder as it is spelled on disk. Both end in a slash, or are empty for the root."""
        if folder not in self._folders:
            parent, slash, name = folder[:-1].rpartition("/")
            if name in ("", "..") or (self.root / folder).is_dir():
                self._folders[folder] = folder
            elif (above := self._folder(parent + slash)) is not None and (
                entry := self._entry(above, name + "/")
            ):
                self._folders[folder] = above + entry
            else:
                self._folders[folder] = None
        return self._folders[folder]

    def _entry(self, folder: str, name: str) -> str | None:
        """The entry of this name, or the only one that differs by letter case or by having an extension."""
        if folder not in self._listings:
            self._listings[folder] = self._list_folder(self.root / folder)
        names, alike = self._listings[folder]
        if name in names:
            return name
        if not alike:
            for other in names:
                alike[fold_name(other)].append(other)
                if extension(other) in PICTURES | SLIDES:
                    alike[fold_name(stem(other))].append(other)
        matches = alike.get(fold_name(name), [])
        return matches[0] if len(matches) == 1 else None

    @staticmethod
    def _list_folder(folder: Path) -> tuple[set[str], dict[str, list[str]]]:
        with os.scandir(folder) as scan:
            entries = [(entry.name, Path(entry) if entry.is_symlink() else entry) for entry in scan]
        files = {name for name, entry in entries if entry.is_file()}
        return files | {name + "/" for name, entry in entries if entry.is_dir()}, defaultdict(list)
