"""What a picture file declares about itself, and the files that are refused on that alone."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from PIL import (
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    ImageFile,
    JpegImagePlugin,
    PngImagePlugin,
    WebPImagePlugin,
)
from PIL import TiffImagePlugin as tiff

from .tiff_pages import STACK, is_whole_slide, read_pages, size_of, why_not_one_picture

MAX_PIXELS = 250_000_000
# Pillow decodes these itself. Some of its other formats are handed to an outside program.
FORMATS = tuple(
    str(plugin.format)
    for plugin in (
        JpegImagePlugin.JpegImageFile,
        PngImagePlugin.PngImageFile,
        BmpImagePlugin.BmpImageFile,
        tiff.TiffImageFile,
        WebPImagePlugin.WebPImageFile,
        GifImagePlugin.GifImageFile,
    )
)
WHOLE_SLIDE = "a whole slide, which is read only as tiles or regions"

# Scanners and monitors have colour profiles of several megabytes. Pillow's own limit is 1 MB.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)


class UnreadableImage(Exception):
    """A file or region that gives no features. The text is the reason."""


@dataclass(frozen=True)
class Header:
    format: str
    size: tuple[int, int]
    """As stored, before any rotation."""
    bits: int
    """Of one sample."""
    image: ImageFile.ImageFile | None = None
    """Opened but not decoded. None for a TIFF."""
    tags: tiff.ImageFileDirectory_v2 | None = None


@contextmanager
def decoding() -> Iterator[None]:
    """Turn the many ways in which a decoder meets a damaged file into one."""
    try:
        yield
    except Image.DecompressionBombError:
        raise UnreadableImage("too many pixels for its format; save it as PNG or TIFF") from None
    except (
        OSError,
        SyntaxError,
        ValueError,
        EOFError,
        LookupError,
        TypeError,
        ArithmeticError,
        struct.error,
    ) as error:
        if str(error).startswith(("cannot handle", "Unsupported")):
            raise UnreadableImage(f"a variant that is not read ({error}); save it as PNG or TIFF") from None
        raise UnreadableImage(f"cut off or damaged ({error})") from None


def read_header(file: IO[bytes]) -> Header:
    start = file.read(32)
    kind = next(
        (kind for kind in FORMATS if (accepts := Image.OPEN[kind][1]) and accepts(start) is True), None
    )
    if kind is None:
        raise UnreadableImage("not a JPEG, PNG, BMP, TIFF, WebP or GIF picture")
    if kind == "TIFF":
        return _tiff_header(file, start)
    image = open_image(file, kind)
    check_size(image.size)
    # Cameras add previews and depth maps to a JPEG as further frames.
    if kind != "JPEG" and getattr(image, "is_animated", False):
        raise UnreadableImage(STACK)
    deep = kind == "PNG" and any(";16" in str(tile.args) for tile in image.tile)
    return Header(kind, image.size, 16 if deep else 8, image)


def open_image(file: IO[bytes], kind: str) -> ImageFile.ImageFile:
    """As Image.open, whose lower limit on pixels can be raised only for the whole process."""
    file.seek(0)
    return Image.OPEN[kind][0](file, "")


def check_size(size: tuple[int, int]) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise UnreadableImage(
            f"{size[0]:,} × {size[1]:,} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels; "
            "cut it into tiles"
        )


def _tiff_header(file: IO[bytes], start: bytes) -> Header:
    if start.startswith(b"MM\0+"):
        raise UnreadableImage("a big-endian BigTIFF, which is not read; save it as an ordinary TIFF")
    pages = read_pages(file)
    if reason := WHOLE_SLIDE if is_whole_slide(pages) else why_not_one_picture(pages):
        raise UnreadableImage(reason)
    tags = pages[0]
    check_size(size_of(tags))
    return Header("TIFF", size_of(tags), max(tags.get(tiff.BITSPERSAMPLE, (1,))), tags=tags)
