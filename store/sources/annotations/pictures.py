"""Finding the picture that each drawing belongs to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ....core.errors import InputError, some
from ...tabular.file_kinds import CONTAINERS
from ...tabular.names import normal, without_extension
from ...tabular.spelling import fold_name, heading
from .drawing import Drawing

_OF_ANNOTATIONS = re.compile(r".*(anno.*|labels?|json|xmls?|exports?|measurements?|coco|yolo|voc)")
_OF_PICTURES = re.compile(r".*(images?|imgs?|slides?|wsis?|photos)|(train|val|valid|test)\d*")


def folder_above(folder: Path) -> tuple[Path, list[Path]] | None:
    """Where to look next for the pictures of a folder such as `labels/train`, and what to skip there."""
    for own in (folder, folder.parent):
        if _OF_ANNOTATIONS.fullmatch(heading(own.name)):
            others = (other for other in own.parent.iterdir() if other.is_dir())
            return own.parent, [other for other in others if not _holds_pictures(other.name)]
    return None


def _holds_pictures(name: str) -> bool:
    return heading(name) in CONTAINERS or bool(_OF_PICTURES.fullmatch(heading(name)))


class PictureIndex:
    """The pictures under a root, by name."""

    def __init__(self, root: Path, paths: Sequence[str]) -> None:
        self.root = root
        self._named: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._named[_key(path)].append(path)

    def find(self, drawing: Drawing) -> str:
        """The picture's path from the root, or nothing. Two that fit equally well are an error."""
        for name in map(normal, drawing.names):
            if name and (paths := self._named.get(_key(name))):
                fits = (
                    {path: self._fit(path, name, drawing) for path in paths} if paths[1:] else {paths[0]: ()}
                )
                best = [path for path in paths if fits[path] == max(fits.values())]
                if len(best) > 1:
                    raise InputError(
                        f"{drawing.file} could be about any of {some(best)}. Name the right folder with "
                        "--image-root, or leave the others out with --exclude."
                    )
                return best[0]
        return ""

    def _fit(self, path: str, name: str, drawing: Drawing) -> tuple[int, ...]:
        """Higher for a picture that lies where the file says, then for one near the file."""
        *folders, own = fold_name(path).split("/")
        *said, _ = fold_name(name).split("/")
        same = [a == b for a, b in zip(reversed(folders), reversed(said), strict=False)]
        file = drawing.file.relative_to(self.root) if drawing.file.is_relative_to(self.root) else drawing.file
        near = {*map(fold_name, file.parts[:-1]), *re.split(r"[-_. ]", fold_name(file.stem))}
        return (
            [*same, False].index(False),
            sum(folder in near for folder in folders),
            any(own == fold_name(normal(other)).rpartition("/")[2] for other in drawing.names),
            folders == [fold_name(part) for part in file.parts[:-1]],
            any(map(_holds_pictures, folders)),
        )


def _key(path: str) -> str:
    """Label Studio writes the spaces of an uploaded file's name as underscores."""
    return fold_name(without_extension(path.rpartition("/")[2])).removesuffix(".ome").replace(" ", "_")
