"""What a TIFF's tags say: whether it is one picture, a whole slide, or something that is not read."""

import re
import struct
from typing import IO, Any

from PIL import TiffImagePlugin as tiff

Tags = tiff.ImageFileDirectory_v2

STACK = "a stack or an animation of several pictures; save each as its own file"
CHANNELS = (
    "{} separate channels with no stated colours; merge them into one RGB picture "
    "(in ImageJ: Image > Type > RGB Color)"
)
TRANSPARENCY = "a form of transparency that is not read; save it as plain grey or RGB"
COMPRESSIONS = {33003: "JPEG 2000", 33005: "JPEG 2000", 34712: "JPEG 2000", 50002: "JPEG XL"}
MOST_PAGES = 32
CAMERA_SIDE, SLIDE_SIDE = 2048, 4096
"""A pyramid is a whole slide above the second side, or above the first if it states a microscope's scale."""
COARSEST_MPP = 20
"""Writers that know no scale put in that of a screen or a printer, such as 300 dots an inch (85 µm)."""
MICRONS_IN_UNIT = {2: 25_400, 3: 10_000}
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = 0, 1, 2
PALETTE = 3
IN_PLANES = 2
SIGNED = 2
PREMULTIPLIED, ALPHA = (1,), (2,)
"""What an extra sample may be. Otherwise it is a channel of its own."""
REDUCED = 1

_SUBFILE_TYPE = 254
_PLACES = (tiff.STRIPOFFSETS, tiff.STRIPBYTECOUNTS, tiff.TILEOFFSETS, tiff.TILEBYTECOUNTS)
_LAYOUT = (
    *(tiff.IMAGEWIDTH, tiff.IMAGELENGTH, tiff.BITSPERSAMPLE, tiff.COMPRESSION, tiff.FILLORDER, 274),
    *(tiff.ROWSPERSTRIP, tiff.PREDICTOR, tiff.TILEWIDTH, tiff.TILELENGTH, tiff.SAMPLEFORMAT),
)
"""The tags that a decoder needs for one plane. 274 is the orientation."""


def read_pages(file: IO[bytes], most: int = MOST_PAGES) -> list[Tags]:
    """The tags of the first pages. They are read directly, as Pillow will not open every TIFF."""
    file.seek(0)
    start = file.read(16)
    pages: list[Tags] = []
    while len(pages) < most and (not pages or pages[-1].next):
        tags = Tags(start[: 16 if start[2] == 43 else 8])
        if (place := (pages[-1] if pages else tags).next or 0) >= file.seek(0, 2):
            raise OSError("the file ends early")
        file.seek(place)
        tags.load(file)
        if tiff.IMAGEWIDTH not in tags or tiff.IMAGELENGTH not in tags:
            raise OSError("a page is missing")
        pages.append(tags)
    return pages


def size_of(tags: Tags) -> tuple[int, int]:
    return int(tags[tiff.IMAGEWIDTH]), int(tags[tiff.IMAGELENGTH])


def stated_mpp(tags: Tags) -> float | None:
    """Micrometres a pixel, from an OME description or the resolution tags."""
    description = str(tags.get(tiff.IMAGEDESCRIPTION, ""))
    if stated := re.search(r'PhysicalSizeX="(\d[\d.]*(?:[eE]-?\d+)?)"', description):
        unit = re.search(r'PhysicalSizeXUnit="(nm|mm|cm)"', description)
        mpp = float(stated[1]) * {"nm": 1e-3, "mm": 1e3, "cm": 1e4}.get(unit[1] if unit else "", 1)
    else:
        pixels = float(tags.get(tiff.X_RESOLUTION, 0))
        mpp = MICRONS_IN_UNIT.get(tags.get(tiff.RESOLUTION_UNIT, 2), 0) / pixels if pixels > 0 else 0
    return mpp if 0 < mpp < COARSEST_MPP else None


def is_whole_slide(pages: list[Tags]) -> bool:
    first, side = pages[0], max(size_of(pages[0]))
    if tiff.TILEWIDTH not in first:
        return False
    if str(first.get(tiff.IMAGEDESCRIPTION, "")).startswith("Aperio"):
        return True
    pyramid = tiff.SUBIFD in first or (len(pages) > 1 and size_of(pages[1]) != size_of(first))
    return pyramid and (side > SLIDE_SIDE or (side > CAMERA_SIDE and stated_mpp(first) is not None))


def why_not_one_picture(pages: list[Tags]) -> str | None:
    """The reason to refuse a TIFF, if its tags give one. Smaller pages are previews or a pyramid's levels."""
    first = pages[0]
    description, samples = str(first.get(tiff.IMAGEDESCRIPTION, "")), first.get(tiff.SAMPLESPERPIXEL, 1)
    several = any(size_of(page)[0] >= size_of(first)[0] for page in pages[1:])
    # ImageJ describes a large stack in words and gives it a single page.
    if several or re.search(r"(?m)^images=(?!1$)\d+$", description):
        channels = re.search(r'(?m)(?:^channels=|SizeC=")(\d+)', description)
        in_depth = re.search(r'(?m)(?:^slices=|^frames=|Size[ZT]=")(?!1\b)\d', description)
        apart = channels and int(channels[1]) > 1 and samples == 1 and not in_depth
        return CHANNELS.format(channels[1]) if channels and apart else STACK
    if first.get(_SUBFILE_TYPE, 0) & REDUCED and tiff.SUBIFD in first:
        return "its first page is only a preview; save the picture itself as a plain TIFF"
    if (code := first.get(tiff.COMPRESSION, 1)) not in tiff.COMPRESSION_INFO:
        method = COMPRESSIONS.get(code, f"method {code}")
        return f"a TIFF compressed by {method}, which is not read; save it with LZW or ZIP compression"
    return _why_misread(first)


def _why_misread(tags: Tags) -> str | None:
    """The layouts for which Pillow gives wrong pixels without a word, or calls a sound file damaged."""
    samples, extra = tags.get(tiff.SAMPLESPERPIXEL, 1), tags.get(tiff.EXTRASAMPLES)
    space = tags.get(tiff.PHOTOMETRIC_INTERPRETATION)
    in_planes = tags.get(tiff.PLANAR_CONFIGURATION) == IN_PLANES
    if space in (WHITE_IS_ZERO, BLACK_IS_ZERO) and samples > 1:
        if samples > 2 or extra not in (PREMULTIPLIED, ALPHA):
            return CHANNELS.format(samples)
        if in_planes or extra == PREMULTIPLIED:
            return TRANSPARENCY
    if max(tags.get(tiff.BITSPERSAMPLE, (1,))) > 8:
        return None
    if in_planes and extra == PREMULTIPLIED and tags.get(tiff.COMPRESSION, 1) == 1:
        return TRANSPARENCY
    if SIGNED in tags.get(tiff.SAMPLEFORMAT, ()):
        return "signed 8-bit values have no fixed white; save it with values from 0 to 255"
    if space == PALETTE and 0 < max(tags.get(tiff.COLORMAP, (0,))) < 256:
        return "its palette has 8-bit colours where TIFF asks for 16, and would be black; save it as RGB"
    return None


def one_plane(data: bytes, tags: Tags, plane: int) -> bytes:
    """A TIFF whose colours lie in separate planes, as a grey TIFF of one of them.

    Pillow and OpenCV both scramble deep colour in planes, and both read grey rightly with any compression.
    So the file gets a new first page, which points at that plane's strips or tiles.
    """
    # The new page must not stand in for pixels that the file lacks.
    starts, lengths = (tags[tag] for tag in (_PLACES[2:] if tiff.TILEOFFSETS in tags else _PLACES[:2]))
    if max(map(sum, zip(starts, lengths, strict=True))) > len(data):
        raise OSError("the file ends early")
    entries: dict[int, Any] = {tiff.PHOTOMETRIC_INTERPRETATION: [BLACK_IS_ZERO]}
    for tag in tags.keys() & _LAYOUT:
        entries[tag] = tags[tag][:1] if isinstance(tags[tag], tuple) else [tags[tag]]
    for tag in tags.keys() & _PLACES:
        each = len(tags[tag]) // tags[tiff.SAMPLESPERPIXEL]
        entries[tag] = tags[tag][plane * each : (plane + 1) * each]
    order, start = "<" if data[:2] == b"II" else ">", len(data) + len(data) % 2
    page, lists = struct.pack(f"{order}H", len(entries)), b""
    lists_start = start + 2 + 12 * len(entries) + 4
    for tag, values in sorted(entries.items()):
        # A single value stands in its entry, and a list after the page. Type 4 is a 32-bit number.
        value = values[0] if len(values) == 1 else lists_start + len(lists)
        page += struct.pack(f"{order}HHII", tag, 4, len(values), value)
        if len(values) > 1:
            lists += struct.pack(f"{order}{len(values)}I", *values)
    head = data[:2] + struct.pack(f"{order}HI", 42, start)
    return b"".join([head, memoryview(data)[8:], bytes(len(data) % 2), page, bytes(4), lists])
