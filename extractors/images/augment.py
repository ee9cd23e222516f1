"""Augmented copies of a picture, the same on every machine and in every run."""

import hashlib

import cv2
import numpy as np

from ...core.arrays import Pixels

MOST_TURN = 45
MOST_ZOOM = 1.15
MOST_SHIFT = 0.08
LONGEST_SIDE = 2**14
"""OpenCV's warps count pixels in 16 bits, and a turn reaches beyond the picture."""


def augment_picture(pixels: Pixels, image_id: str, number: int) -> Pixels:
    """Copy `number` of a picture: turned, scaled and shifted, with the corners filled by reflection."""
    height, width = pixels.shape[:2]
    if max(height, width) > LONGEST_SIDE:
        shrink = LONGEST_SIDE / max(height, width)
        size = max(round(width * shrink), 1), max(round(height * shrink), 1)
        smaller = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        return cv2.resize(augment_picture(smaller, image_id, number), (width, height))
    # Stored views depend on these numbers, and NumPy may change its generators' streams.
    digest = hashlib.sha256(f"{image_id} {number}".encode()).digest()
    turn, zoom, right, down = np.frombuffer(digest, "<i8") / 2**63
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), MOST_TURN * turn, MOST_ZOOM**zoom)
    matrix[:, 2] += MOST_SHIFT * right * width, MOST_SHIFT * down * height
    return cv2.warpAffine(
        pixels, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
