"""From a file and a row's id to that row's picture: all of the file, a region of it, or a slide's tile."""

from pathlib import Path
from typing import NamedTuple, Self

from PIL import Image

from ...core.digests import digest
from ..slides.reader import Slide, is_slide
from .covering import Window, cover_window
from .decode import Picture, UnreadableImage, decode, refusal, region

LARGE_FILE = 32 << 20
"""Above this, a file's header is checked before all of it is read."""
CHANGED = "the file changed while it was being read"


class RowId(NamedTuple):
    """As text: `FILE` for a picture, `FILE@BOX` for a region, and `FILE@BOX/SIDE` for a slide's tile."""

    file_id: str
    box: str = ""
    tile: str = ""
    """The side in pixels to which the box is scaled. One box at two scales is two rows."""
    cover: str = ""
    """After a `#`: a window to cover, for a map. Such rows are never stored."""

    @classmethod
    def parse(cls, id: str) -> Self:
        id, _, cover = id.partition("#")
        file_id, _, place = id.partition("@")
        box, _, tile = place.partition("/")
        return cls(file_id, box, tile, cover)

    def __str__(self) -> str:
        place = f"{self.box}/{self.tile}" if self.tile else self.box
        id = f"{self.file_id}@{place}" if place else self.file_id
        return f"{id}#{self.cover}" if self.cover else id


def read_picture(file: str, file_id: str | None, bit_depth: int | None) -> Picture:
    """Decode a file, provided that it still has this id."""
    path = Path(file)
    try:
        if path.stat().st_size > LARGE_FILE and (reason := refusal(path)):
            raise UnreadableImage(reason)
        data = path.read_bytes()
    except OSError as error:
        raise UnreadableImage(f"cannot be read ({error.strerror})") from None
    # Features are filed under the hash that was taken earlier, so they must come from those very bytes.
    if file_id and digest(data) != file_id:
        raise UnreadableImage(CHANGED)
    return decode(data, bit_depth=bit_depth)


def cut_out(source: Picture | Slide, id: RowId) -> Image.Image:
    if isinstance(source, Slide):
        image = source.region(id.box, int(id.tile) if id.tile else None)
    else:
        image = region(source.image, id.box)
    return cover_window(image, Window.parse(id.cover)) if id.cover else image


def read_row(file: str, id: str, bit_depth: int | None) -> Image.Image:
    """One row's picture, as it is before resizing for a backbone. Raises UnreadableImage."""
    parts = RowId.parse(id)
    if parts.tile or (parts.box and is_slide(file)):
        with Slide(file) as slide:
            return cut_out(slide, parts)
    return cut_out(read_picture(file, parts.file_id, bit_depth), parts)
