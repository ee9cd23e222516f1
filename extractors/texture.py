"""The texture view: local binary patterns and grey-level co-occurrence statistics."""

import cv2
import numpy as np

from ..core.arrays import Matrix, Pixels, Vector

TEXTURE_BLOCKS = (256, 32)
"""The share of each 3 × 3 pattern; then eight statistics at each of 0°, 45°, 90° and 135°."""

LEVELS = 64
NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
"""(down, right), anticlockwise from the east. The first four are the co-occurrence directions."""


def texture(pixels: Pixels) -> Vector:
    """The float32 features of TEXTURE_BLOCKS."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if min(grey.shape) < 3:
        grey = np.pad(grey, 1, mode="edge")
    levels = grey // (256 // LEVELS)
    statistics = [_statistics(_cooccurrence(levels, *offset)) for offset in NEIGHBOURS[:4]]
    return np.concatenate([_patterns(grey), *statistics], dtype=np.float32)


def _patterns(grey: Matrix) -> Vector:
    height, width = grey.shape
    centre = grey[1:-1, 1:-1]
    codes = np.zeros_like(centre)
    for bit, (down, right) in enumerate(NEIGHBOURS):
        neighbour = grey[1 + down : height - 1 + down, 1 + right : width - 1 + right]
        codes += (neighbour >= centre) * np.uint8(1 << bit)
    return cv2.calcHist([codes], [0], None, [256], [0, 256]).ravel() / codes.size


def _cooccurrence(levels: Matrix, down: int, right: int) -> Matrix:
    """Symmetric, and summing to one. `down` is 0 or -1."""
    height, width = levels.shape
    first = levels[-down:, max(-right, 0) : width - max(right, 0)]
    second = levels[: height + down, max(right, 0) : width - max(-right, 0)]
    counts = cv2.calcHist([first, second], [0, 1], None, [LEVELS] * 2, [0, LEVELS] * 2).astype(float)
    return (counts + counts.T) / (2 * counts.sum())


def _statistics(shares: Matrix) -> Vector:
    """Entropy, homogeneity, contrast, energy, correlation, variance, maximum, inverse difference moment."""
    level, marginal = np.arange(LEVELS), shares.sum(axis=0)
    gap = np.abs(level[:, None] - level)
    variance = marginal @ (level - marginal @ level) ** 2
    contrast = (shares * gap**2).sum()
    seen = shares[shares > 0]
    return np.array(
        [
            -seen @ np.log(seen),
            (shares / (1 + gap)).sum(),
            contrast,
            seen @ seen,
            1 - contrast / (2 * variance) if contrast else 1.0,
            variance,
            seen.max(),
            (shares / (1 + gap**2)).sum(),
        ]
    )
