"""Telling masks from the pictures that they belong to, by name."""

import re
from collections import defaultdict

from ..tabular.file_kinds import CONTAINERS, stem
from ..tabular.spelling import heading

_WORDS = r"masks?|seg|segmentation|segmented|gt|ground_?truth|anno|annotation|labels?"
_MARKED = re.compile(rf"(.+?)(?:[-_. ](?:{_WORDS})(?:[-_ ]?\d+)?|-d)|mask[-_](.+)")
_FOLDER = re.compile(r".*masks?|segmentations?|groundtruths?|annotations?|labels?|(?P<short>segs?|gt)")


def find_masks(paths: list[str]) -> dict[str, str]:
    """For each path that is a mask, the path of its picture, or nothing where that is gone.

    A name alone is not enough. A mask has its picture beside it or in the folder next door, or is named
    as other masks that do.
    """
    folders: dict[str, dict[str, str]] = defaultdict(dict)
    places = [(path, *path.rpartition("/")[::2]) for path in paths]
    for path, folder, name in places:
        folders[folder].setdefault(stem(name).lower(), path)
    partners = _partners(folders)
    masks: dict[str, str] = {}
    orphans: list[str] = []
    for path, folder, name in places:
        short = stem(name).lower()
        base = _without_mark(short)
        if pictures := partners[folder]:
            masks[path] = (
                pictures.get(short) or pictures.get(base) or pictures.get(_without_last_word(short), "")
            )
        elif base in folders[folder]:
            # Herlev marks masks with -d, but so does the fourth of a, b, c, d.
            if not (short.endswith("-d") and f"{base}-c" in folders[folder]):
                masks[path] = folders[folder][base]
        elif base:
            orphans.append(path)
    marks = {_mark(path) for path in masks} if orphans else set()
    return masks | {path: "" for path in orphans if _mark(path) in marks}


def _without_mark(short: str) -> str:
    match = _MARKED.fullmatch(short)
    return (match[1] or match[2]) if match else ""


def _without_last_word(short: str) -> str:
    """Without its last word, which in a folder of masks says what they show: `x` for `x_nucleus`."""
    return re.sub(r"[-_. ]+[^\W\d_]+[-_ ]?\d{0,2}$", "", short)


def _mark(path: str) -> str:
    short = stem(path.rpartition("/")[2]).lower()
    return short.replace(_without_mark(short), "", 1)


def _partners(folders: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """For each folder, the pictures whose masks it holds, by stem: those of `a/images/b` for `a/masks/b`."""
    routes = {folder: tuple(folder.split("/")) if folder else () for folder in folders}
    marks = {name: _FOLDER.fullmatch(heading(name)) for route in routes.values() for name in route}
    nearby: dict[tuple[tuple[str, ...], tuple[str, ...]], list[tuple[str, bool]]] = defaultdict(list)
    for folder, route in routes.items():
        for level in range(len(route) + 1):
            if not any(marks[name] for name in route[level:]):
                nearby[route[:level], route[level:]].append((folder, True))
                if level < len(route):
                    nearby[route[:level], route[level + 1 :]].append(
                        (folder, heading(route[level]) in CONTAINERS)
                    )
    partners: dict[str, dict[str, str]] = {folder: {} for folder in folders}
    for folder, route in routes.items():
        pictures = partners[folder]
        for level, mark in enumerate(map(marks.get, route)):
            if not mark:
                continue
            names = {
                form
                for short in folders[folder]
                for form in (short, _without_mark(short), _without_last_word(short))
            }
            for other, plainly_pictures in nearby[route[:level], route[level + 1 :]]:
                # SEG is also a class of blood cell, and GT somebody's initials.
                if plainly_pictures or not mark["short"]:
                    for short in folders[other].keys() & names:
                        # Where numbering restarts in each class, nothing tells whose mask it is.
                        pictures[short] = "" if short in pictures else folders[other][short]
    return partners
