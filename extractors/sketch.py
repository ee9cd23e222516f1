"""What the copy search keeps of a picture: its blobs, each with a binary descriptor and hash keys.

Blobs are extrema of the difference of Gaussians (Lowe 2004). Each is described by the circular harmonics of
rings around it, turned and mirrored into a standard pose, so that one descriptor serves all poses of a copy.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Indices, Matrix, Pixels, Vector

SKETCH_RULES = 1
"""Raise this with any change to the bytes that `sketch` gives."""

POINTS = 192
TABLES = 4
PALETTE = 128
LAYOUT = np.dtype(
    [
        ("keys", "<u4", (POINTS, TABLES)),  # Zero where there is no point.
        ("bits", "<u8", (2, POINTS)),
        ("place", "<f2", (POINTS, 2)),  # x and y from the centre of the working picture.
        ("scale", "<f2", POINTS),
        ("angle", "<f2", POINTS),
        ("mirrored", "u1", POINTS),
        ("palette", "i1", PALETTE),
        ("size", "<u2", 2),  # Width and height of the working picture.
        ("count", "<u4"),
    ]
)
SKETCH_BYTES = LAYOUT.itemsize

SIDE = 128
"""Every picture is resized to the area of this square, which makes a rescaled copy the same picture."""
STEP = 2 ** (1 / 3)
SIGMAS = 1.0 * STEP ** np.arange(10)
FAINTEST = 0.08
"""Grey levels. Below this a blob is rounding noise."""
RADII = np.array([2.2, 4.0, 5.8, 7.6])
HARMONICS = np.array([3, 5, 7, 7])
SPOKES = 24
KEY_DIRECTIONS = 64
KEY_PICKS = 6


def sketch(pixels: Pixels) -> NDArray[np.uint8]:
    """The SKETCH_BYTES bytes by which `find_copies` knows this picture."""
    picture = _working_picture(pixels)
    bands = _bands(cv2.cvtColor(picture.astype(np.float32), cv2.COLOR_RGB2GRAY))
    level, place, scale = _blobs(bands)
    record = np.zeros(1, LAYOUT)
    size = np.array(bands.shape[:0:-1])
    record["palette"] = _palette(picture)
    record["size"] = size
    record["count"] = count = len(level)
    if count:
        vectors, angle, mirrored = _describe(bands, level, place, scale)
        projected = vectors @ _directions(vectors.shape[1])
        record["keys"][0, :count] = _keys(projected)
        record["bits"][0, :, :count] = np.packbits(projected[:, :128] > 0, axis=1).view("<u8").T
        record["place"][0, :count] = place - (size - 1) / 2
        record["scale"][0, :count] = scale
        record["angle"][0, :count] = angle
        record["mirrored"][0, :count] = mirrored
    return record.view(np.uint8)


def _working_picture(pixels: Pixels) -> Matrix:
    """Luma and two chromas, as floats."""
    height, width = pixels.shape[:2]
    shrink = (height * width) ** 0.5 / SIDE
    size = [int(np.clip(round(side / shrink), SIDE // 8, SIDE * 8)) for side in (width, height)]
    smaller = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrink > 1 else cv2.INTER_CUBIC)
    return smaller


def _palette(pixels: Pixels) -> Vector:
    """The roots of a fine colour histogram, hashed into a short vector of length 127."""
    counts = cv2.calcHist(
        [cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)], [0, 1, 2], None, (32, 64, 64), [0, 256] * 3
    )
    used = np.flatnonzero(counts > 0)
    slots = _slots()[used]
    signed = np.bincount(slots, np.sqrt(counts.ravel()[used]), 2 * PALETTE)
    palette = signed[:PALETTE] - signed[PALETTE:]
    return np.rint(127 * palette / max(np.linalg.norm(palette), 1))


@cache
def _slots() -> Indices:
    return np.random.RandomState(2).randint(2 * PALETTE, size=32 * 64 * 64, dtype=np.uint8)


def _bands(grey: Matrix) -> Matrix:
    """(levels, height, width): differences between successive blurs."""
    bands = np.empty((len(SIGMAS) - 1, *grey.shape), np.float32)
    finer = cv2.GaussianBlur(grey, (7, 7), SIGMAS[0], borderType=cv2.BORDER_REFLECT)
    for band, sigma in zip(bands, np.sqrt(np.diff(SIGMAS**2)), strict=True):
        taps = 2 * int(np.ceil(2.8 * sigma)) + 1
        coarser = cv2.GaussianBlur(finer, (taps, taps), sigma, borderType=cv2.BORDER_REFLECT)
        np.subtract(finer, coarser, out=band)
        finer = coarser
    return bands


def _blobs(bands: Matrix) -> tuple[Indices, Matrix, Vector]:
    """The level, (x, y) and scale of at most POINTS blobs, spread over the picture."""
    _, height, width = bands.shape
    plane = height * width
    strength = np.abs(bands).reshape(-1, width)
    peak = cv2.dilate(strength, np.ones((3, 3), np.uint8))
    strength = strength.ravel()
    inner = strength[plane:-plane]
    at = np.flatnonzero((inner == peak.ravel()[plane:-plane]) & (inner > FAINTEST)) + plane
    at = at[(strength[at] >= strength[at - plane]) & (strength[at] >= strength[at + plane])]
    level, y, x = np.unravel_index(at, bands.shape)
    inside = (np.minimum(x, width - 1 - x) > 1) & (np.minimum(y, height - 1 - y) > 1)
    at, level, x, y = at[inside], level[inside], x[inside], y[inside]

    values = bands.ravel()
    centre = values[at]
    steps = np.array([1, width, plane])[:, None]
    before, after = values[at - steps], values[at + steps]
    curve = before + after - 2 * centre
    twist = (
        values[at + width + 1] + values[at - width - 1] - values[at + width - 1] - values[at - width + 1]
    ) / 4
    # A peak on a straight edge, such as a frame's, could lie anywhere along it.
    rounded = np.flatnonzero(15 * (curve[0] * curve[1] - twist**2) > (curve[0] + curve[1]) ** 2)
    cell = (y * 4 // height * 4 + x * 4 // width)[rounded]
    kept = rounded[_spread((strength[at])[rounded], cell)]
    shift = np.divide(before - after, 2 * curve, out=np.zeros_like(curve), where=curve != 0)[:, kept].clip(
        -0.5, 0.5
    )
    level = level[kept]
    return level, np.stack([x[kept] + shift[0], y[kept] + shift[1]], axis=1), SIGMAS[level] * STEP ** shift[2]


def _spread(strength: Vector, cell: Indices) -> Indices:
    """The strongest of every cell in turn, so that a bold caption cannot take all the points."""
    order = np.lexsort((-strength, cell))
    rank = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    return order[np.lexsort((-strength[order], rank))[:POINTS]]


def _describe(bands: Matrix, level: Indices, place: Matrix, scale: Vector) -> tuple[Matrix, Vector, Vector]:
    """Each blob's harmonics in the standard pose, and the angle and mirroring that gave that pose."""
    _, height, width = bands.shape
    spokes = np.arange(SPOKES) * 2 * np.pi / SPOKES
    reach = (scale[:, None] * RADII).astype(np.float32).reshape(-1, 1)
    x, y = np.repeat(place.astype(np.float32), len(RADII), axis=0).T[:, :, None]
    x, y = x + reach * np.cos(spokes, dtype=np.float32), y + reach * np.sin(spokes, dtype=np.float32)
    inside = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
    y += np.repeat((level * height).astype(np.float32), len(RADII))[:, None]
    rings = cv2.remap(bands.reshape(-1, width), x, y, cv2.INTER_LINEAR) * inside
    rings = np.copysign(np.abs(rings) ** np.float32(0.75), rings)
    orders = np.arange(HARMONICS.max() + 1)
    basis = np.exp(-1j * spokes[:, None] * orders).astype(np.complex64)
    waves = (rings @ basis.view(np.float32)).view(np.complex64).reshape(len(level), len(RADII), -1)

    angle = -np.angle(waves[:, :2, 2].sum(axis=1)) / 2
    lean = waves[:, :2, 1].sum(axis=1) * np.exp(1j * angle)
    angle += np.pi * (lean.real < 0)
    mirrored = lean.real * lean.imag < 0
    waves *= np.exp(1j * angle[:, None, None] * orders.astype(np.float32))
    waves.imag[mirrored] *= -1
    waves *= np.sqrt(RADII, dtype=np.float32)[:, None]
    waves[:, 1:] -= 0.45 * waves[:, :-1]
    used = orders <= HARMONICS[:, None]
    waves[:, :, 0] *= 0.6
    waves[:, 0, :3] *= 0.3
    return np.hstack([waves.real[:, used], waves.imag[:, used & (orders > 0)]]), angle, mirrored


@cache
def _directions(columns: int) -> Matrix:
    """Random unit directions, orthogonal within each table. NumPy never changes RandomState's stream."""
    normal = np.random.RandomState(0).standard_normal((TABLES, KEY_DIRECTIONS, columns))
    left, _, right = np.linalg.svd(normal, full_matrices=False)
    directions = (left @ right).reshape(-1, columns)
    return (directions / np.linalg.norm(directions, axis=1, keepdims=True)).T.astype(np.float32)


def _keys(projected: Matrix) -> Indices:
    """(points, TABLES) hashes of the few directions that each descriptor follows most closely, with signs."""
    projected = projected.reshape(-1, TABLES, KEY_DIRECTIONS)
    closeness = np.abs(projected)
    picked = closeness >= np.sort(closeness)[..., -KEY_PICKS, None]
    codes = _codes()
    return (picked * np.where(projected > 0, codes[0], codes[1])).sum(axis=2, dtype=np.uint32)


@cache
def _codes() -> Indices:
    return np.random.RandomState(1).randint(2**32, size=(2, TABLES, KEY_DIRECTIONS), dtype=np.uint32)
