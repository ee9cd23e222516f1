"""From a file's bytes to the plain 8-bit RGB picture that every view starts from."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import ExifTags, Image

from ...core.arrays import Pixels
from ...store.tabular.file_kinds import why_unsupported
from .deep_pixels import eight_bit
from .headers import Header, UnreadableImage, check_size, decoding, open_image, read_header

__all__ = ["DECODE_RULES", "Picture", "UnreadableImage", "decode", "refusal", "region", "resize_picture"]

DECODE_RULES = 1
"""Part of every view's identity. Raise it whenever some file would give other pixels."""
NEUTRAL = (128, 128, 128)
HALF_OPAQUE = 128
FAST_SHRINK = 4
"""Our own pass along the rows pays where they shrink at least this many times."""

_JPEG_END = b"\xff\xd9"
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    """RGB and upright."""
    facts: dict[str, float]
    """`bytes_per_pixel`, and the means of a JPEG's quantisation tables as `jpeg_luma` and `jpeg_chroma`."""
    deep: bool = False
    """Whether the file has more than 8 bits."""
    looks_underexposed: bool = False
    """Whether it has more than 8 bits and is nearly black at the depth that it declares."""


class _WholeFile(io.BytesIO):
    """Refuses to be read past its end, where Pillow would make pixels up if any code had told it to."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if size and not data:
            raise OSError("the file ends early")
        return data


def decode(data: bytes, *, bit_depth: int | None = None) -> Picture:
    """Decode all of a picture, or raise UnreadableImage. `bit_depth` is for files of more than 8 bits."""
    if not data:
        raise UnreadableImage("the file is empty")
    with decoding():
        file = _WholeFile(data)
        header = read_header(file)
        _check_whole(data, header, start=file.tell())
        if header.bits > 8:
            image, dark = eight_bit(data, header, bit_depth)
        else:
            image, dark = header.image or _opened_tiff(file, header), False
            image.load()
        turn = _turn(header)
        _check_visible(image, dark)
        image = over_white(image)
    tables = getattr(header.image, "quantization", {})
    luma, chroma = (sum(tables[n]) / len(tables[n]) if n in tables else 0.0 for n in (0, 1))
    facts = {
        "bytes_per_pixel": len(data) / (image.width * image.height),
        "jpeg_luma": luma,
        "jpeg_chroma": chroma,
    }
    return Picture(image if turn is None else image.transpose(turn), facts, header.bits > 8, dark)


def _check_whole(data: bytes, header: Header, *, start: int) -> None:
    """A copy in progress may have its full length and end in zeros, which would decode as pixels."""
    if header.format == "JPEG" and data.rfind(_JPEG_END, start) < 0:
        raise OSError("the file ends early")
    if header.format == "PNG":
        open_image(_WholeFile(data), "PNG").verify()


def _check_visible(image: Image.Image, dark: bool) -> None:
    """Some programs leave the alpha channel empty, and others keep a faint stain in it."""
    if image.mode not in ("RGBA", "LA"):
        return
    *colours, (_, most_opaque) = np.array(image.getextrema())
    if most_opaque < HALF_OPAQUE and any(low < high for low, high in colours):
        cure = (
            "give the camera's --bit-depth"
            if dark and most_opaque
            else "save it as RGB, without its alpha channel"
        )
        raise UnreadableImage(f"all of it is marked as transparent, and would come out white; {cure}")


def _opened_tiff(file: io.BytesIO, header: Header) -> Image.Image:
    try:
        image = open_image(file, "TIFF")
    except SyntaxError:
        raise UnreadableImage("a kind of TIFF that is not read; save it as grey or RGB") from None
    # Given the memory, Pillow skips its own limit on pixels. Ours has been checked.
    image.im = Image.new(image.mode, header.size, None).im
    return image


def _turn(header: Header) -> Image.Transpose | None:
    """The rotation that is still to do. The TIFF decoders do their own."""
    if header.image is None:
        return None
    try:
        return _UPRIGHT.get(header.image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, struct.error):
        # Viewers show a picture with unreadable notes as it is stored.
        return None


def over_white(image: Image.Image) -> Image.Image:
    """The picture in RGB, with white behind whatever is transparent."""
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(layer, mask=layer)
    return canvas


def refusal(path: Path) -> str | None:
    """Why a file will not be decoded, as far as its header tells. Spares reading a very large one."""
    try:
        with path.open("rb") as file, decoding():
            read_header(file)
    except UnreadableImage as error:
        return why_unsupported(path.name) or str(error)
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    return None


def box_inside(box: str, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """The numbers of `left,top,right,bottom`, provided that it holds part of a picture of this size."""
    left, top, right, bottom = map(int, box.split(","))
    if right <= left or bottom <= top:
        raise UnreadableImage(f"the box {box} is empty")
    if right <= 0 or bottom <= 0 or left >= size[0] or top >= size[1]:
        raise UnreadableImage(f"the box {box} lies outside the picture of {size[0]} × {size[1]} pixels")
    check_size((right - left, bottom - top))
    return left, top, right, bottom


def region(image: Image.Image, box: str) -> Image.Image:
    """The part inside `left,top,right,bottom`, grey where that lies over the edge. No box is all of it."""
    if not box:
        return image
    left, top, right, bottom = box_inside(box, image.size)
    canvas = Image.new("RGB", (right - left, bottom - top), NEUTRAL)
    canvas.paste(image, (-left, -top))
    return canvas


def resize_picture(image: Image.Image, size: tuple[int, int], mode: Literal["stretch", "pad"]) -> Pixels:
    """The picture at `size`, (width, height). `pad` centres it on grey and shrinks it only to fit."""
    if mode == "stretch":
        return np.asarray(_bicubic(image, size))
    scale = min(size[0] / image.width, size[1] / image.height)
    if scale < 1:
        fitted = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        image = _bicubic(image, fitted)
    canvas = Image.new("RGB", size, NEUTRAL)
    canvas.paste(image, ((size[0] - image.width) // 2, (size[1] - image.height) // 2))
    return np.asarray(canvas)


def _bicubic(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """One direction at a time, because each pass rounds and Pillow's versions differ in their order.

    Stored views depend on this order. The height goes first where it shrinks by over twice as many pixels.
    """
    width, height = size
    if image.height - height > max(0, 2 * (image.width - width)):
        image = image.resize((image.width, height), Image.Resampling.BICUBIC)
    elif image.width >= FAST_SHRINK * width:
        from .fast_resize import shrink_width

        image = shrink_width(image, width)
    elif image.width != width:
        image = image.resize((width, image.height), Image.Resampling.BICUBIC)
    return image if image.size == size else image.resize(size, Image.Resampling.BICUBIC)
