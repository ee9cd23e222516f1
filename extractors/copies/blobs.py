"""Blobs, the extrema of a difference of Gaussians, and a descriptor that turning and flipping leave alone."""

import math

import cv2
import numpy as np

from ...core.arrays import Indices, Matrix, Vector
from ...core.jit import compiled

STEP = 2 ** (1 / 3)
SIGMAS = STEP ** np.arange(11)
FAINTEST = 0.12
"""Grey levels. A fainter blob is rounding noise."""
EDGE_RATIO = 12
"""The Hessian's squared trace over its determinant, above which a peak is an edge (Lowe 2004)."""
CELLS = 4

RADII = np.array([2.2, 4.0, 5.8, 7.6], np.float32)
"""The rings that describe a blob, in units of its scale."""
HARMONICS = np.array([3, 5, 7, 7])
SPOKES = np.arange(24, dtype=np.float32) * np.float32(2 * np.pi / 24)
RING_X, RING_Y = np.outer(RADII, np.cos(SPOKES)).ravel(), np.outer(RADII, np.sin(SPOKES)).ravel()
ORDERS = np.arange(HARMONICS.max() + 1, dtype=np.float32)
FOURIER = np.exp(-1j * SPOKES[:, None] * ORDERS)


def band_stack(grey: Matrix) -> Matrix:
    """(levels, height, width): the differences between successive blurs of a float32 picture."""
    bands, finer = np.empty((len(SIGMAS) - 1, *grey.shape), np.float32), grey
    for level, sigma in enumerate(np.sqrt(np.diff(SIGMAS**2, prepend=0))):
        taps = 2 * math.ceil(2.8 * sigma) + 1
        coarser = cv2.GaussianBlur(finer, (taps, taps), sigma, borderType=cv2.BORDER_REFLECT)
        if level:
            np.subtract(finer, coarser, out=bands[level - 1])
        finer = coarser
    return bands


def find_blobs(bands: Matrix, most: int, *, pixel: float) -> tuple[Indices, Matrix, Vector]:
    """The level, (x, y) and scale of blobs from all over the picture, strongest first.

    `pixel` is the width here of one pixel of the original. What is much finer comes from enlarging it.
    """
    peaks = np.empty((bands.size, 6))  # Only the pages that are written to take memory.
    peaks = peaks[: _find_peaks(bands, int(np.searchsorted(SIGMAS, 0.6 * pixel).clip(1, 4)), peaks)]
    order = np.argsort(-peaks[:, 0], kind="stable")
    _, _, level, x, y, rise = peaks[order[_in_turn(peaks[order, 1], most)]].T
    level = level.astype(np.int64)
    return level, np.stack([x, y], axis=1), SIGMAS[level] * STEP**rise


@compiled
def _find_peaks(bands: Matrix, first: int, out: Matrix) -> int:
    """List each peak's strength, cell and level, its exact x and y, and how far above its level it lies."""
    levels, height, width = bands.shape
    count, highest, is_peak = 0, np.empty(width, np.float32), np.empty(width, np.bool_)
    for level in range(first, levels - 1):
        for y in range(2, height - 2):
            up, row, down = bands[level, y - 1], bands[level, y], bands[level, y + 1]
            finer, coarser = bands[level - 1, y], bands[level + 1, y]
            for x in range(width):
                highest[x] = max(abs(up[x]), abs(row[x]), abs(down[x]))
            left, right = highest[1:], highest[3:]
            middle, own, below, above = highest[2:], row[2:], finer[2:], coarser[2:]
            for x in range(width - 4):
                around = max(left[x], middle[x], right[x], abs(below[x]), abs(above[x]))
                is_peak[x] = (abs(own[x]) >= around) & (abs(own[x]) > np.float32(FAINTEST))
            for x in range(2, width - 2):
                if not is_peak[x - 2]:
                    continue
                across, along = row[x - 1] + row[x + 1] - 2 * row[x], up[x] + down[x] - 2 * row[x]
                twist = down[x + 1] + up[x - 1] - down[x - 1] - up[x + 1]
                # A peak on a straight edge, such as a frame's, could lie anywhere along it.
                if EDGE_RATIO * (across * along - (twist / 4) ** 2) > (across + along) ** 2:
                    out[count, 0], out[count, 1] = (
                        abs(row[x]),
                        y * CELLS // height * CELLS + x * CELLS // width,
                    )
                    out[count, 2], out[count, 3] = level, x + _vertex(row[x - 1], row[x], row[x + 1])
                    out[count, 4] = y + _vertex(up[x], row[x], down[x])
                    out[count, 5] = _vertex(finer[x], row[x], coarser[x])
                    count += 1
    return count


@compiled
def _vertex(before: float, at: float, after: float) -> float:
    """Where the parabola through three neighbouring values turns, within half a step of the middle one."""
    curve = before + after - 2 * at
    return min(max((before - after) / (2 * curve), -0.5), 0.5) if curve else 0.0


@compiled
def _in_turn(cells: Vector, most: int) -> Indices:
    """Keep the first of each cell, then the second, so that a bold caption cannot take every blob."""
    seen, rank = np.zeros(CELLS * CELLS, np.int64), np.empty(len(cells), np.int64)
    places = np.zeros(len(cells), np.int64)
    for n in range(len(cells)):
        rank[n] = seen[int(cells[n])]
        seen[int(cells[n])] += 1
        places[rank[n]] += 1
    for turn in range(len(cells)):
        places[turn] = min(places[turn], most)
        most -= places[turn]
    kept = np.empty(len(cells), np.bool_)
    for n in range(len(cells)):
        kept[n] = places[rank[n]] > 0
        places[rank[n]] -= 1
    return kept


def describe(bands: Matrix, level: Indices, place: Matrix, scale: Vector) -> tuple[Matrix, Vector, Vector]:
    """The circular harmonics of each blob's rings in a standard pose, and the angle and flip to that pose."""
    rings = np.empty((len(level) * len(RADII), len(SPOKES)), np.float32)
    _sample_rings(bands, level, place, scale, rings)
    # The power 3/4 keeps one strong edge from deciding the whole descriptor.
    rings /= np.sqrt(np.sqrt(np.abs(rings) + np.float32(1e-12)))
    waves = (rings @ FOURIER.view(np.float32)).view(np.complex64).reshape(len(level), len(RADII), -1)
    vectors = np.empty((len(level), 2 * HARMONICS.sum() + len(RADII)), np.float32)
    angle, mirrored = np.empty(len(level)), np.empty(len(level), bool)
    _pose(waves, vectors, angle, mirrored)
    return vectors, angle, mirrored


@compiled
def _sample_rings(bands: Matrix, level: Indices, place: Matrix, scale: Vector, rings: Matrix) -> None:
    """Fill (blobs × radii, spokes) from each blob's own band, by linear interpolation. Outside it is 0."""
    _, height, width = bands.shape
    values, samples = bands.reshape(-1), rings.reshape(len(level), -1)
    last_x, last_y, zero = np.float32(width - 1), np.float32(height - 1), np.float32(0)
    corners, weights = np.empty(len(RING_X), np.uint32), np.empty((3, len(RING_X)), np.float32)
    right, down = np.uint64(1), np.uint64(width)
    for blob in range(len(level)):
        centre_x, centre_y, size = (
            np.float32(place[blob, 0]),
            np.float32(place[blob, 1]),
            np.float32(scale[blob]),
        )
        # Apart from the look-ups, the arithmetic is vectorised.
        for n in range(len(RING_X)):
            x, y = centre_x + size * RING_X[n], centre_y + size * RING_Y[n]
            left = np.floor(min(max(x, zero), last_x - np.float32(1)))
            top = np.floor(min(max(y, zero), last_y - np.float32(1)))
            corners[n] = np.int32(top * np.float32(width) + left)
            weights[0, n], weights[1, n] = x - left, y - top
            weights[2, n] = (x >= zero) & (x <= last_x) & (y >= zero) & (y <= last_y)
        band, out = values[level[blob] * height * width :], samples[blob]
        for n in range(len(RING_X)):
            at = np.uint64(corners[n])
            upper = band[at] + weights[0, n] * (band[at + right] - band[at])
            lower = band[at + down] + weights[0, n] * (band[at + down + right] - band[at + down])
            out[n] = (upper + weights[1, n] * (lower - upper)) * weights[2, n]


@compiled
def _pose(waves: Matrix, vectors: Matrix, angles: Vector, mirrored: Vector) -> None:
    """From (blobs, radii, orders) harmonics: each blob's real and then imaginary parts, and its pose."""
    cosines = 0
    for highest in HARMONICS:
        cosines += highest + 1
    posed = np.empty(waves.shape[1:], np.complex128)
    for blob in range(len(waves)):
        # The second harmonic gives a steady axis. The first tells which of its four quadrants to face.
        axis = waves[blob, 0, 2] + waves[blob, 1, 2]
        angle = -math.atan2(axis.imag, axis.real) / 2
        step = complex(math.cos(angle), math.sin(angle))
        lean = (waves[blob, 0, 1] + waves[blob, 1, 1]) * step
        if lean.real < 0:
            angle, step = angle + math.pi, -step
        angles[blob], mirrored[blob] = angle, lean.real * lean.imag < 0
        turn = 1 + 0j
        for order in range(waves.shape[2]):
            for ring in range(len(RADII)):
                posed[ring, order] = waves[blob, ring, order] * turn * math.sqrt(RADII[ring])
            turn *= step
        real, imaginary = 0, cosines
        for ring in range(len(RADII)):
            for order in range(HARMONICS[ring] + 1):
                # Neighbouring rings overlap, and all blobs are alike near their centres. Left in, that makes
                # strangers share keys.
                wave = posed[ring, order] - 0.45 * posed[ring - 1, order] if ring else posed[ring, order]
                wave *= (1.0 if order else 0.6) * (0.3 if ring == 0 and order < 3 else 1.0)
                vectors[blob, real], real = wave.real, real + 1
                if order:
                    vectors[blob, imaginary], imaginary = (
                        -wave.imag if mirrored[blob] else wave.imag,
                        imaginary + 1,
                    )
