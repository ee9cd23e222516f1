"""Telling masks from the pictures that they belong to, by name."""

import re
from collections import defaultdict

from .file_kinds import stem
from .spelling import heading

_WORDS = r"masks?|seg|segmentation|segmented|gt|ground_?truth|anno|annotation|labels?"
_MARKED = re.compile(rf"(.+?)(?:[-_. ](?:{_WORDS})(?:[-_ ]?\d+)?|-d)|mask[-_](.+)")
_FOLDER = re.compile(r".*masks?|segs?|segmentations?|gt|groundtruths?|annotations?|labels?")


def find_masks(paths: list[str]) -> dict[str, str]:
    """For each path that is a mask, the path of its picture, or nothing where that is gone.

    A name alone is not enough. A mask has its picture beside it or in the folder next door, or is named
    as other masks that do.
    """
    folders: dict[str, dict[str, str]] = defaultdict(dict)
    places = [(path, *path.rpartition("/")[::2]) for path in paths]
    for path, folder, name in places:
        folders[folder].setdefault(stem(name).lower(), path)
    partners = {folder: _pictures_for(folder, folders) for folder in folders}
    masks: dict[str, str] = {}
    orphans: list[str] = []
    for path, folder, name in places:
        short = stem(name).lower()
        base = _unmarked(short)
        if pictures := partners[folder]:
            masks[path] = pictures.get(short) or pictures.get(base, "")
        elif base in folders[folder]:
            # Herlev marks masks with -d, but so does the fourth of a, b, c, d.
            if not (short.endswith("-d") and f"{base}-c" in folders[folder]):
                masks[path] = folders[folder][base]
        elif base:
            orphans.append(path)
    marks = {_mark(path) for path in masks} if orphans else set()
    return masks | {path: "" for path in orphans if _mark(path) in marks}


def _unmarked(short: str) -> str:
    match = _MARKED.fullmatch(short)
    return (match[1] or match[2]) if match else ""


def _mark(path: str) -> str:
    short = stem(path.rpartition("/")[2]).lower()
    return short.replace(_unmarked(short), "", 1)


def _pictures_for(folder: str, folders: dict[str, dict[str, str]]) -> dict[str, str]:
    """The pictures of which this folder holds the masks, by stem: `a/images/b` for `a/masks/b`."""
    parts = folder.split("/")
    level = next((n for n, part in enumerate(parts) if _FOLDER.fullmatch(heading(part))), None)
    if level is None:
        return {}
    before, after = parts[:level], parts[level + 1 :]
    names = {form for short in folders[folder] for form in (short, _unmarked(short))}
    pictures: dict[str, str] = {}
    for other, files in folders.items():
        route = other.split("/") if other else []
        nearby = route == before + after or (route[:level] == before and route[level + 1 :] == after)
        if nearby and not any(_FOLDER.fullmatch(heading(part)) for part in route[level:]):
            for short in files.keys() & names:
                # Where numbering restarts in each class, nothing tells whose mask it is.
                pictures[short] = "" if short in pictures else files[short]
    return pictures
