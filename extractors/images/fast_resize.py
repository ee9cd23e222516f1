"""The first and costly pass of Pillow's bicubic resize, along the rows, vectorised.

It gives Pillow's very pixels. The quick resizes of torch and OpenCV give others, and so other features.
"""

from functools import lru_cache

import numpy as np
from PIL import Image

from ...core.arrays import Indices, Matrix
from ...core.jit import compiled

BITS = 22
LANES = 16
STRIP_PIXELS = 2**17


def shrink_width(image: Image.Image, width: int) -> Image.Image:
    """An RGB picture shrunk to a width, at its full height."""
    starts, weights = _taps(image.width, width)
    result, step = np.empty((image.height, width, 3), np.uint8), max(1, STRIP_PIXELS // image.width)
    for top in range(0, image.height, step):
        # A strip stays in the cache. The margin lets every tap be read.
        strip = image.crop((0, top, image.width + weights.shape[1], min(top + step, image.height)))
        pixels = np.frombuffer(strip.tobytes("raw", "RGBX"), "<i4").reshape(strip.height, -1)
        _weigh(pixels, starts, weights, result[top : top + step])
    return Image.fromarray(result)


@lru_cache(maxsize=16)
def _taps(before: int, after: int) -> tuple[Indices, Matrix]:
    """For each new column, the first old one that it reads, and whole-numbered weights from there on."""
    scale = before / after
    centres = (np.arange(after)[:, None] + 0.5) * scale
    starts = np.maximum(centres - 2 * scale + 0.5, 0).astype(int)
    stops = np.minimum(centres + 2 * scale + 0.5, before).astype(int)
    columns = starts + np.arange(-(-(stops - starts).max() // LANES) * LANES)
    x = np.abs((columns - centres + 0.5) * (1 / scale))
    cubic = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5)
    cubic *= (x < 2) & (columns < stops)
    cubic /= cubic.cumsum(axis=1)[:, -1:]
    return starts[:, 0], (cubic * 2**BITS + np.copysign(0.5, cubic)).astype(np.int32)


@compiled
def _weigh(pixels: Matrix, starts: Indices, weights: Matrix, out: Matrix) -> None:
    for row in range(len(pixels)):
        for column in range(len(starts)):
            start, red, green, blue = np.uint64(starts[column]), 0, 0, 0
            for tap in range(np.uint64(weights.shape[1])):
                pixel, weight = pixels[row, start + tap], weights[column, tap]
                red += (pixel & 255) * weight
                green += (pixel >> 8 & 255) * weight
                blue += (pixel >> 16 & 255) * weight
            out[row, column, 0], out[row, column, 1], out[row, column, 2] = (
                _byte(red),
                _byte(green),
                _byte(blue),
            )


@compiled
def _byte(total: int) -> int:
    # The sums fit 32 bits. Saying so doubles the numbers in each vector.
    return min(max((int(np.int32(total)) + 2 ** (BITS - 1)) >> BITS, 0), 255)
