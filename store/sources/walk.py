"""Finding the picture files under a folder."""

import errno
import os
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from ...core.errors import InputError
from ..tabular.file_kinds import PICTURES, SLIDES, extension, is_system, stem, why_unsupported
from .listing import PassedOver

OUTPUT_MARKER = ".fusebank-output"
"""A folder that holds a file of this name is never read as data."""

OWN = "fusebank's own store or results"
SYSTEM = "hidden or system file"
LOOP = "link to a folder that is already read"
NOT_A_PICTURE = "not a picture"
EXCLUDED = "matches --exclude"


def picture_paths(
    root: Path, *, skip: Sequence[Path], excluded: Callable[[str], bool], passed_over: PassedOver
) -> list[str]:
    """Relative paths of the pictures and slides under `root`, following links.

    A folder that cannot be read is an error, since leaving it out would look as if its pictures had
    been deleted.
    """
    own = {folder.resolve() for folder in skip}
    top = root.resolve()
    seen = set(top.parents)
    found: list[str] = []
    waiting = deque([("", top)])
    while waiting:
        prefix, real = waiting.popleft()
        if real in seen:
            passed_over[LOOP].append(prefix)
            continue
        seen.add(real)
        if prefix and (real in own or real.name == "fusebank-results"):
            passed_over[OWN].append(prefix)
            continue
        try:
            with os.scandir(real) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            if not prefix or not excluded(prefix):
                cure = "Make it readable" + (", or leave it out with --exclude." if prefix else ".")
                raise InputError(f"{root / prefix} cannot be read: {error.strerror}. {cure}") from None
            passed_over[EXCLUDED].append(prefix)
            continue
        if prefix and _is_output({entry.name for entry in entries}):
            passed_over[OWN].append(prefix)
            continue
        if prefix and all(is_system(entry.name) for entry in entries):
            passed_over["empty folder"].append(prefix)
        parts = _parts_of_slides([entry.name for entry in entries])
        for entry in entries:
            path = prefix + entry.name
            if entry.name in parts:
                passed_over["part of a slide"].append(path + ("/" if entry.is_dir() else ""))
            elif (
                reason := _name_fault(entry.name) or _link_fault(entry, path, excluded) or _file_fault(entry)
            ):
                passed_over[reason].append(path.encode(errors="replace").decode())
            elif not entry.is_dir():
                found.append(path)
            elif (target := Path(entry).resolve()) == Path(entry):
                waiting.appendleft((path + "/", target))
            else:
                # Links wait until last, so that a folder is read under its real name.
                waiting.append((path + "/", target))
    return sorted(found)


def _parts_of_slides(names: list[str]) -> set[str]:
    """The folder that holds a MIRAX slide's data, and the JPEG files that make up a Hamamatsu one."""
    folders = {stem(name) for name in names if name.lower().endswith(".mrxs")}
    starts = tuple(stem(name) for name in names if name.lower().endswith((".vms", ".vmu")))
    return folders | {
        name for name in names if starts and name.startswith(starts) and extension(name) == "jpg"
    }


def _is_output(names: set[str]) -> bool:
    return "fusebank.json" in names or OUTPUT_MARKER in names or {"leaderboard.csv", "summary.json"} <= names


def _name_fault(name: str) -> str | None:
    if is_system(name):
        return SYSTEM
    if name.encode(errors="replace").decode() != name:
        return "name is not valid Unicode; rename it"
    return None


def _link_fault(entry: os.DirEntry[str], path: str, excluded: Callable[[str], bool]) -> str | None:
    if not entry.is_symlink():
        return None
    try:
        entry.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            return "loop of links"
        if excluded(path):
            return EXCLUDED
        if not extension(entry.name).isalpha():
            raise InputError(
                f"The link {entry.path} leads nowhere: {error.strerror}. If it leads to another drive, "
                "mount that. Otherwise remove the link, or leave it out with --exclude."
            ) from None
    return None


def _file_fault(entry: os.DirEntry[str]) -> str | None:
    if entry.is_dir():
        return None
    # A broken link to a picture stays in, to be reported as unreadable. A pipe would block its reader.
    if extension(entry.name) in PICTURES | SLIDES and (entry.is_file() or not Path(entry).exists()):
        return None
    return why_unsupported(entry.name) or NOT_A_PICTURE
