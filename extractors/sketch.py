"""What the copy search keeps of a picture: its blobs, their descriptors and hash keys, and its palette.

A sketch is all that the search sees, so it can run again later, or elsewhere, without the images.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Indices, Matrix, Pixels, Vector
from .images.working_size import resized_to_area

SKETCH_RULES = 1
"""Raise this with any change, beyond rounding, to what `sketch` gives."""

SIDE = 128
"""Every picture is resized to the area of this square, which makes a rescaled copy the same picture."""
POINTS = 192
TABLES = 4
KEY_DIRECTIONS = 64
KEY_PICKS = 6
COLOUR_BINS = (32, 64, 64)
PALETTE = 128
PALETTE_LENGTH = 127

LAYOUT = np.dtype(
    [
        ("keys", "<u4", POINTS * TABLES),  # Zero where there is no blob.
        ("palette", "i1", PALETTE),
        ("bits", "<u8", (2, POINTS)),
        (
            "place",
            "<f2",
            (POINTS, 2),
        ),  # From the centre of the resized picture. The strongest blob comes first.
        ("scale", "<f2", POINTS),
        ("angle", "<f2", POINTS),
        ("mirrored", "u1", POINTS),
        ("size", "<u2", 2),
        ("count", "<u4"),
    ]
)
SKETCH_BYTES = LAYOUT.itemsize
HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
"""The value of each 16-bit float, by its bits."""


def records(sketches: NDArray[np.uint8]) -> NDArray[np.void]:
    """(rows, SKETCH_BYTES) as records of LAYOUT for compiled code, without copying a memory map.

    Numba has no 16-bit floats, so these come as their bits, to be looked up in HALVES.
    """
    layout = np.dtype([(name, kind.replace("f2", "u2"), *shape) for name, kind, *shape in LAYOUT.descr])
    found = np.ascontiguousarray(sketches).view(layout)[:, 0]
    found.flags.writeable = False  # Numba would compile everything again for a map that is read-only.
    return found


def sketch(pixels: Pixels) -> NDArray[np.uint8]:
    """The SKETCH_BYTES bytes by which `find_copies` knows this picture."""
    # This imports Numba, which a run with nothing to compute should not wait for.
    from .copies.blobs import band_stack, describe, find_blobs

    picture = resized_to_area(pixels, SIDE)
    size = picture.shape[1::-1]
    bands = band_stack(cv2.cvtColor(picture.astype(np.float32), cv2.COLOR_RGB2GRAY))
    level, place, scale = find_blobs(bands, POINTS, pixel=SIDE / (pixels.size / 3) ** 0.5)

    record = np.zeros(1, LAYOUT)
    record["palette"], record["size"] = _palette(picture), size
    record["count"] = count = len(level)
    if count:
        vectors, angle, mirrored = describe(bands, level, place, scale)
        projected = vectors @ _directions(vectors.shape[1])
        record["keys"][0, : count * TABLES] = _keys(projected).ravel()
        record["bits"][0, :, :count] = np.packbits(projected[:, :128] > 0, axis=1).view("<u8").T
        record["place"][0, :count] = place - (np.array(size) - 1) / 2
        record["scale"][0, :count] = scale
        record["angle"][0, :count] = angle
        record["mirrored"][0, :count] = mirrored
    return record.view(np.uint8)


def _palette(pixels: Pixels) -> Vector:
    """The roots of a fine colour histogram, hashed with signs into a short vector of fixed length."""
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    counts = cv2.calcHist([colours], [0, 1, 2], None, COLOUR_BINS, [0, 256] * 3).ravel()
    used = np.flatnonzero(counts > 0)
    signed = np.bincount(_codes(len(counts))[used] % (2 * PALETTE), np.sqrt(counts[used]), 2 * PALETTE)
    palette = signed[:PALETTE] - signed[PALETTE:]
    return np.rint(PALETTE_LENGTH * palette / max(np.linalg.norm(palette), 1))


def _keys(projected: Matrix) -> Indices:
    """(blobs, TABLES) hashes of the few directions that each descriptor follows most closely, with signs.

    Noise changes the largest projections far less often than it flips one of as many sign bits.
    """
    projected = projected.reshape(-1, TABLES, KEY_DIRECTIONS)
    closeness = np.abs(projected)
    least = np.sort(closeness)[..., -KEY_PICKS, None]
    signs = (projected >= least).view(np.int8) - (projected <= -least).view(np.int8)
    codes = _codes(TABLES * KEY_DIRECTIONS).reshape(TABLES, -1)
    return np.einsum("btd,td->bt", signs.astype(np.uint32), codes)


# Stored sketches depend on these numbers. NumPy promises never to change RandomState's stream.
@cache
def _codes(count: int) -> Indices:
    return np.random.RandomState(1).randint(2**32, size=count, dtype=np.uint32)


@cache
def _directions(columns: int) -> Matrix:
    """(columns, TABLES × KEY_DIRECTIONS) random unit directions, as nearly orthogonal as a table allows."""
    normal = np.random.RandomState(0).standard_normal((TABLES, KEY_DIRECTIONS, columns))
    left, _, right = np.linalg.svd(normal, full_matrices=False)
    directions = (left @ right).reshape(-1, columns)
    return (directions / np.linalg.norm(directions, axis=1, keepdims=True)).T.astype(np.float32)
