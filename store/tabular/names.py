"""File names as tables spell them, and pairing the rows of two tables by name."""

import posixpath
import re
from collections import Counter, defaultdict
from itertools import takewhile

import numpy as np

from ...core.arrays import Indices
from .file_kinds import OTHER_PICTURES, OTHER_SLIDES, PICTURES, SLIDES, extension, stem
from .spelling import fold_name, id_key

_EXTENSIONS = PICTURES | SLIDES | OTHER_SLIDES | OTHER_PICTURES | {"h5", "hdf5", "pt", "pth", "npy"}


def is_absolute(path: str) -> bool:
    """On any system."""
    return bool(re.match(r"/|[A-Za-z]:/", path))


def shared_folders(paths: list[str]) -> list[str]:
    """The folders that all the paths start with."""
    levels = zip(*(path.split("/")[:-1] for path in paths), strict=False)
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]


def normal(path: str) -> str:
    """With forward slashes, and without `./` or doubled ones."""
    return posixpath.normpath(path.replace("\\", "/")) if path else ""


def portable(names: list[str]) -> list[str]:
    """Names with forward slashes, and absolute ones without the folders that they all share."""
    paths = [normal(name) for name in names]
    shared = len(shared_folders([path for path in paths if is_absolute(path)]))
    return [
        "/".join(path.split("/")[max(shared, 1) :]).lstrip("/") if is_absolute(path) else path
        for path in paths
    ]


def match_names(wanted: list[str], offered: list[str]) -> Indices:
    """For each wanted name, the row that offers it, or -1.

    Names may differ in letter case, in the extension, or by folders in front, as long as no other row
    fits as well.
    """
    exact = {name: row for row, name in enumerate(offered)}
    rows = [exact.get(name, -1) for name in wanted]
    taken = set(rows)
    whole: dict[str, list[int]] = defaultdict(list)
    ending: dict[str, list[int]] = defaultdict(list)
    for row, name in enumerate(offered):
        if row not in taken:
            tails = _tails(name)
            whole[tails[0]].append(row)
            for tail in tails:
                ending[tail].append(row)
    for place, name in enumerate(wanted):
        if rows[place] < 0:
            tails = _tails(name)
            fits = whole.get(tails[0]) or ending.get(tails[0]) or [n for t in tails for n in whole.get(t, [])]
            rows[place] = fits[0] if len(fits) == 1 else -1
    claims = Counter(rows)
    return np.array([row if claims[row] == 1 else -1 for row in rows], int)


def without_extension(name: str) -> str:
    """`S1.a7` for `S1.a7.svs`: a slide's id may have dots of its own."""
    while extension(name) in _EXTENSIONS and stem(name) != name:
        name = stem(name)
    return name


def _tails(name: str) -> list[str]:
    """`a/b/c`, `b/c` and `c` for `A/b/c.png`. A spreadsheet turns the name 007 into 7 or 7.0."""
    parts = fold_name(without_extension(name)).split("/")
    if re.fullmatch(r"\d+(\.0)?", parts[-1]):
        parts[-1] = id_key(parts[-1])
    return ["/".join(parts[n:]) for n in range(len(parts))]
