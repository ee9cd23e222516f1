"""A picture's differences of Gaussians. On a picture this small, OpenCV's blur is a third of a sketch."""

from functools import cache

import numpy as np

from ...core.arrays import Matrix, Vector
from ...core.jit import compiled

STEP = 2 ** (1 / 3)
SIGMAS = STEP ** np.arange(11)
CHUNK = 1024
"""So many sums stay in the processor's nearest cache."""


def band_stack(grey: Matrix) -> Matrix:
    """(levels, height, width): the differences between successive blurs of a float32 picture."""
    bands = np.empty((len(SIGMAS) - 1, *grey.shape), np.float32)
    finer, coarser = np.array(grey), np.empty_like(grey)
    for level, taps in enumerate(_half_kernels()):
        _blur(finer, taps, coarser)
        if level:
            np.subtract(finer, coarser, out=bands[level - 1])
        finer, coarser = coarser, finer
    return bands


@cache
def _half_kernels() -> list[Vector]:
    """What takes each blur to the next: the centre's weight and those of one side, filled up to threes."""
    kernels = []
    for sigma in np.sqrt(np.diff(SIGMAS**2, prepend=0)):
        taps = np.exp(-0.5 * (np.arange(np.ceil(2.8 * sigma) + 1) / sigma) ** 2)
        kernels.append(np.pad(taps / (2 * taps.sum() - 1), (0, (1 - len(taps)) % 3)).astype(np.float32))
    return kernels


@compiled
def _blur(picture: Matrix, taps: Vector, out: Matrix) -> None:
    """Along the rows and then down the columns, with the picture mirrored at its edges."""
    (height, width), reach = picture.shape, len(taps) - 1
    line, tall = np.empty(width + 2 * reach, np.float32), np.empty((height + 2 * reach, width), np.float32)
    inside, edges = line[reach:], np.empty((2, reach), np.int64)
    for n in range(reach):
        edges[0, n], edges[1, n] = _mirror(n - reach, width), _mirror(width + n, width)
    for y in range(height):
        row = picture[y]
        for x in range(width):
            inside[x] = row[x]
        for n in range(reach):
            line[n], inside[width + n] = row[edges[0, n]], row[edges[1, n]]
        _convolve(line, 1, taps, tall[reach + y])
    for n in range(2 * reach):
        y = n - reach if n < reach else height + n - reach
        source, target = tall[reach + _mirror(y, height)], tall[reach + y]
        for x in range(width):
            target[x] = source[x]
    flat, result = tall.reshape(-1), out.reshape(-1)
    for start in range(0, len(result), CHUNK):
        _convolve(flat[start:], width, taps, result[start : start + CHUNK])


@compiled
def _mirror(place: int, length: int) -> int:
    place %= 2 * length
    return place if place < length else 2 * length - 1 - place


@compiled
def _convolve(values: Vector, stride: int, taps: Vector, out: Vector) -> None:
    """`values` begins a kernel's reach before the first output, and its taps lie `stride` apart."""
    centre = stride * (len(taps) - 1)
    own, weight = values[centre:], taps[0]
    for i in range(len(out)):
        out[i] = weight * own[i]
    for tap in range(1, len(taps), 3):
        # Only with a slice for each tap is the loop vectorised.
        near, middle, far = stride * tap, stride * (tap + 1), stride * (tap + 2)
        a, b, c = values[centre - near :], values[centre - middle :], values[centre - far :]
        d, e, f = values[centre + near :], values[centre + middle :], values[centre + far :]
        first, second, third = taps[tap], taps[tap + 1], taps[tap + 2]
        for i in range(len(out)):
            out[i] += first * (a[i] + d[i]) + second * (b[i] + e[i]) + third * (c[i] + f[i])
