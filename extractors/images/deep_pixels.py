"""Pictures of more than 8 bits, brought to 8 by their declared depth and never by their own values."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL import TiffImagePlugin as tiff

from .headers import Header, UnreadableImage, open_image
from .tiff_pages import BLACK_IS_ZERO, IN_PLANES, PREMULTIPLIED, RGB, TRANSPARENCY, WHITE_IS_ZERO, one_plane

NEARLY_BLACK = 64
"""No pixel reaches this, of 255, where 14 bits or fewer of 16 are used."""
MOST_WHITE = 0.05
"""The share of a dark picture that hot pixels or a burnt-in scale bar may take."""
ROUNDING = 1e-3

_FLOATING = 3
_UNSPECIFIED = (0,)


def eight_bit(data: bytes, header: Header, bit_depth: int | None) -> tuple[Image.Image, bool]:
    """The picture in 8 bits, and whether its declared depth left it nearly black. A TIFF comes upright."""
    tags: Any = header.tags or {}
    samples = np.atleast_3d(_samples(data, header))
    colours = 3 if samples.shape[2] >= 3 else 1
    colour, alpha = samples[..., :colours], samples[..., colours:]
    if samples.dtype.kind == "f":
        colour, alpha, dark = _from_unit(colour), _from_unit(alpha), False
    else:
        if bit_depth is None and (samples.dtype.kind == "i" or header.bits > 16):
            raise UnreadableImage("signed or 32-bit values have no fixed white; give --bit-depth")
        depth = min(bit_depth or header.bits, header.bits)
        # A writer may fill the alpha channel to the top, whatever the camera's depth.
        alpha = _from_bits(alpha, depth if alpha.max(initial=0) < 2**depth else header.bits)
        colour = _from_bits(_without_overlay(colour, depth, header.bits), depth)
        dark = bit_depth is None and _nearly_black(colour)
    if tags.get(tiff.PHOTOMETRIC_INTERPRETATION) == WHITE_IS_ZERO:
        colour = 255 - colour
    extra = tags.get(tiff.EXTRASAMPLES)
    has_alpha = alpha.size > 0 and extra != _UNSPECIFIED
    mode = ("RGB" if colours == 3 else "L") + (("a" if extra == PREMULTIPLIED else "A") if has_alpha else "")
    pixels = np.dstack([colour, alpha]) if has_alpha else colour
    image = Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())
    return image.convert(mode.upper()), dark


def _without_overlay(colour: NDArray[Any], depth: int, bits: int) -> NDArray[Any]:
    """Hot pixels and a burnt-in scale bar have the file's white, which stands for the camera's."""
    if depth < bits and 0 < (white := colour == 2**bits - 1).mean() < MOST_WHITE:
        return np.where(white, 2**depth - 1, colour)
    return colour


def _nearly_black(colour: NDArray[Any]) -> bool:
    if (brightest := colour.max()) < 255:
        return bool(brightest < NEARLY_BLACK)
    rest = colour[colour < 255]
    return rest.size > (1 - MOST_WHITE) * colour.size and bool(0 < rest.max() < NEARLY_BLACK)


def _samples(data: bytes, header: Header) -> NDArray[Any]:
    if header.image is not None and header.image.mode.startswith("I"):
        values = np.asarray(header.image)
        if (values == header.image.info.get("transparency", -1)).any():
            raise UnreadableImage(TRANSPARENCY)
        return values
    if tags := header.tags:
        channels = tags.get(tiff.SAMPLESPERPIXEL, 1)
        space = tags.get(tiff.PHOTOMETRIC_INTERPRETATION, BLACK_IS_ZERO)
        grey = channels == 1 and space in (WHITE_IS_ZERO, BLACK_IS_ZERO)
        if not grey and not (channels in (3, 4) and space == RGB):
            raise UnreadableImage(
                f"a {header.bits}-bit TIFF that is neither grey nor RGB; save it as one of these"
            )
        if grey and header.bits == 12:
            return np.asarray(open_image(io.BytesIO(data), "TIFF"))
        floating = _FLOATING in tags.get(tiff.SAMPLEFORMAT, ())
        if header.bits not in ((32, 64) if floating else (16, 32, 64)):
            kind = "floating-point" if floating else "packed"
            raise UnreadableImage(f"{kind} values of {header.bits} bits; save it with 16-bit whole numbers")
        if not grey and tags.get(tiff.PLANAR_CONFIGURATION) == IN_PLANES:
            return np.dstack([_by_opencv(one_plane(data, tags, n), header) for n in range(channels)])
    return _by_opencv(data, header)


def _by_opencv(data: bytes, header: Header) -> NDArray[Any]:
    """Pillow drops the low byte of 16-bit colour, and does not open floating-point colour at all."""
    import cv2

    try:
        samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        samples = None
    if samples is None or samples.dtype.itemsize * 8 != header.bits:
        raise OSError(f"its {header.bits}-bit pixels cannot be decoded")
    return samples if samples.ndim == 2 else samples[..., [2, 1, 0, 3][: samples.shape[2]]]


def _from_bits(values: NDArray[Any], depth: int) -> NDArray[Any]:
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    if low < 0:
        raise UnreadableImage(f"has negative values, down to {low:,}; save it with values from 0 up")
    if high >= 2**depth:
        raise UnreadableImage(
            f"has values up to {high:,}, more than --bit-depth {depth} allows; "
            f"they take {high.bit_length()} bits"
        )
    # A shift undoes both usual ways of widening 8 bits, times 256 and times 257.
    return (values >> (depth - 8)).astype(np.uint8)


def _from_unit(values: NDArray[Any]) -> NDArray[Any]:
    low, high = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
    if not (low >= -ROUNDING and high <= 1 + ROUNDING):
        raise UnreadableImage(
            f"floating-point values run from {low:g} to {high:g}; scale them to between 0 and 1"
        )
    return np.rint(values * 255).astype(np.uint8)
