"""Evidence drawn over pictures: red where it speaks for a class, and blue where it speaks against."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from ...core.arrays import Matrix, Vector

FOR, AGAINST = (225, 30, 20), (20, 100, 225)
STRONGEST = 0.75
"""The opacity of the strongest evidence."""
Colour = tuple[int, int, int]


def fit_to_side(image: Image.Image, side: int) -> Image.Image:
    """The picture with `side` pixels along its longer side, and without its file's notes."""
    zoom = side / max(image.size)
    small = image.resize([max(1, round(length * zoom)) for length in image.size], Image.Resampling.BICUBIC)
    small.info.clear()
    return small


def scale_evidence(evidence: Matrix) -> Matrix:
    """From -1 to 1."""
    return evidence / max(float(np.abs(evidence).max()), 1e-30)


def _pale(image: Image.Image) -> Image.Image:
    """Grey, so that a stain's own red and blue cannot be taken for evidence."""
    return ImageOps.grayscale(image).point([70 + level * 185 // 255 for level in range(256)]).convert("RGB")


def with_map(image: Image.Image, evidence: Matrix) -> Image.Image:
    """A map of any size with values from -1 to 1, stretched over the picture."""
    heat, result = cv2.resize(evidence, image.size, interpolation=cv2.INTER_LINEAR), _pale(image)
    for colour, side in ((FOR, heat), (AGAINST, -heat)):
        result.paste(colour, mask=Image.fromarray((255 * STRONGEST * side.clip(0)).astype(np.uint8)))
    return result


def with_boxes(
    image: Image.Image, boxes: Matrix, colours: Sequence[Colour], strengths: Vector
) -> Image.Image:
    """(boxes, 4) in the picture's pixels, each tinted by a strength from 0 to 1."""
    result = _pale(image)
    draw = ImageDraw.Draw(result, "RGBA")
    for (left, top, right, bottom), colour, strength in zip(
        np.rint(boxes).tolist(), colours, strengths, strict=True
    ):
        corners = left, top, max(left, right - 1), max(top, bottom - 1)
        draw.rectangle(corners, (*colour, round(255 * STRONGEST * strength)))
    return result
