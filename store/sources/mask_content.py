"""Telling masks whose names do not say so, such as `x.png` beside `x.jpg`, by their pixels.

A mask is made of flat areas, and is named after a picture that is not. Only a few files of each kind are
opened, so that listing a large folder stays quick.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cache
from pathlib import Path

import numpy as np

from ..tabular.file_kinds import PICTURES, extension, stem

KINDS_TRIED, SAMPLES = 40, 6
MOST_PIXELS = 50_000_000
_LAST_WORD = re.compile(r"(.+?)[-_. ]+([^\W\d_]+)(?:[-_ ]?\d{1,2})?")
_FIRST_WORD = re.compile(r"([^\W\d_]+)[-_. ]*(.*\d.*)")
_DIGIT = re.compile(r"\d")


class Content(Enum):
    PICTURE = "picture"
    MASK = "mask"
    BLANK = "blank"
    """One colour all over: an empty mask among masks, and otherwise a picture."""
    UNKNOWN = "unknown"


def masks_by_content(root: Path, paths: list[str]) -> dict[str, str]:
    """For each path that its content shows to be a mask, the path of its picture, or nothing."""
    paths = [path for path in paths if extension(path) in PICTURES]
    namesakes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    kinds: dict[tuple[str, str], list[str]] = defaultdict(list)
    stems = Counter(map(stem, paths))
    for path in paths:
        keys, traits = _keys_and_traits(path)
        for key in keys:
            namesakes[key].append(path)
        for trait in {*traits, *(["/twin"] if stems[stem(path)] > 1 else [])}:
            kinds[extension(path), trait].append(path)

    content = cache(lambda path: content_of(root / path))
    masks: dict[str, str] = {}
    for members in sorted(kinds.values(), key=len, reverse=True)[:KINDS_TRIED]:
        own = set(members)

        def picture_of(path: str, own: set[str] = own) -> str:
            others = (other for key in _keys_and_traits(path)[0] for other in namesakes[key])
            folders = set(path.split("/")[:-1])
            related = [other for other in others if other not in own]
            return max(related, key=lambda other: len(folders & set(other.split("/")[:-1])), default="")

        if len(members) < len(paths) and not own <= masks.keys() and _are_masks(members, picture_of, content):
            pictures = {path: picture_of(path) for path in members}
            masks |= {
                path: found for path, found in pictures.items() if found or content(path) == Content.MASK
            }
    return masks


def _keys_and_traits(path: str) -> tuple[list[tuple[str, ...]], list[str]]:
    """The keys that a file shares with its picture or mask, and the traits that the masks of a set share."""
    *folders, name = path.lower().split("/")
    numbered = [folder for folder in folders if _DIGIT.search(folder)]
    names, traits = [stem(name)], ["", *(f"{folder}/" for folder in folders if folder not in numbered)]
    while len(names) < 3 and (last := _LAST_WORD.fullmatch(names[-1])):
        names.append(last[1])
        traits.append(f"_{last[2]}")
    if first := _FIRST_WORD.fullmatch(names[0]):
        names.append(first[2])
        traits.append(f"{first[1]}_")
    return [(short, *numbered) for short in names], traits


def _are_masks(
    members: list[str], picture_of: Callable[[str], str], content: Callable[[str], Content]
) -> bool:
    pairs = [(path, picture_of(path)) for path in _spread(members)]
    paired = [pair for pair in pairs if pair[1]]
    if len(paired) < len(pairs) / 2 or any(content(path) == Content.PICTURE for path, _ in pairs):
        return False
    shown = any(content(path) == Content.MASK for path, _ in paired)
    twins = all(stem(path) == stem(picture) and content(path) == Content.BLANK for path, picture in paired)
    return (shown or twins) and all(content(picture) == Content.PICTURE for _, picture in paired)


def _spread(paths: list[str]) -> Iterator[str]:
    return (paths[place] for place in np.unique(np.linspace(0, len(paths) - 1, SAMPLES).astype(int)))


def content_of(file: Path) -> Content:
    """What a file's pixels look like. One that cannot be read is left for the extraction to report."""
    from PIL import Image

    try:
        with Image.open(file) as image:
            if image.width * image.height > MOST_PIXELS:
                return Content.UNKNOWN
            lossy, transparent = image.format == "JPEG", image.mode in ("RGBA", "LA")
            pixels = np.atleast_3d(np.asarray(image))[:: max(1, image.height // 256)]
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return Content.UNKNOWN
    if (pixels == pixels[0, 0]).all():
        return Content.BLANK
    if lossy:
        # Compression blurs the edges of a mask, but leaves it black and white.
        flat = ((pixels < 24) | (pixels > 231)).all(
            axis=2
        ).mean() > 0.98 and pixels.max() > 231 > 24 > pixels.min()
    elif transparent and (pixels[..., -1] == 0).mean() > 0.9:
        flat = True
    else:
        # A photograph may have a flat background too, so only the other pixels are judged.
        background = np.median(pixels.reshape(-1, pixels.shape[2]), axis=0)
        shown = (pixels != background).any(axis=2)[:, 1:]
        level = (pixels[:, 1:] == pixels[:, :-1]).all(axis=2)
        few = len(np.unique(pixels)) <= 16
        flat = level.mean() > 0.8 and (few or not shown.any() or level[shown].mean() > 0.8)
    return Content.MASK if flat else Content.PICTURE
