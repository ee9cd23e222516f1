"""The nucleus of a cell picture, by morphology, and how well a mask matches the true one."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Matrix, Pixels
from ..core.errors import InputError
from .images.working_size import resized_to_area

Mask = NDArray[np.bool_]

SIDE = 80
"""Pictures are searched at the area of this square, so their own size does not matter."""
GREY = np.array([0.4, 0.6, 0], np.float32)
"""Nuclear stains absorb red and green, and hardly any blue."""
THRESHOLDS = 25
LEAST_CONTRAST = 3
LEAST_AREA = 8
MOST_AREA = 0.7
OUTLINE_COLOUR = (0, 255, 0)


def segment(pixels: Pixels) -> Mask:
    """The dark, rounded region with the clearest outline. Empty where the picture has none."""
    height, width = pixels.shape[:2]
    picture = resized_to_area(pixels, SIDE)
    grey = cv2.GaussianBlur(picture @ GREY, (0, 0), 1.2)
    darkest, lightest = grey.min(), np.percentile(grey, 99)
    if lightest - darkest < LEAST_CONTRAST:
        return np.zeros((height, width), bool)
    outline = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _disc(3))  # Dilation minus erosion.
    lightness = (grey - darkest) / max(np.percentile(grey, 95) - darkest, LEAST_CONTRAST)
    best = max(_contours(grey), key=lambda contour: _merit(contour, outline, lightness), default=None)
    if best is None:
        return np.zeros((height, width), bool)
    smoothly = cv2.INTER_LINEAR if height * width > grey.size else cv2.INTER_AREA
    region = cv2.GaussianBlur(_fill_contours([best], grey), (0, 0), 0.8)
    # A contour runs through the region's last pixels, so the edge that it fits lies a little inside.
    return cv2.resize(region, (width, height), interpolation=smoothly) > 150


def _contours(grey: Matrix) -> Iterator[Matrix]:
    """The edges of the dark regions at each threshold, closed and filled."""
    for level in np.linspace(grey.min(), np.percentile(grey, 80), THRESHOLDS + 1)[1:]:
        dark = cv2.morphologyEx((grey < level).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        whole = _edges(dark)
        # Opening cuts a nucleus free of thinner dark things that touch it.
        freed = _edges(cv2.morphologyEx(_fill_contours(whole, grey), cv2.MORPH_OPEN, _disc(15)))
        yield from (
            edge for edge in (*whole, *freed) if LEAST_AREA <= cv2.contourArea(edge) <= MOST_AREA * grey.size
        )


def _edges(regions: Matrix) -> Sequence[Matrix]:
    return cv2.findContours(regions, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]


def _merit(contour: Matrix, outline: Matrix, lightness: Matrix) -> float:
    """How much a region looks like a nucleus. The weights were fitted on normal Herlev cells, and rounded."""
    height, width = outline.shape
    x, y = contour[:, 0].T
    cut = (x == 0) | (y == 0) | (x == width - 1) | (y == height - 1)
    edge = np.sqrt(outline[y, x][~cut]).sum() / max(np.count_nonzero(~cut), 1)
    moments = cv2.moments(contour)
    area = moments["m00"]
    ellipse = 4 * np.pi * max(moments["mu20"] * moments["mu02"] - moments["mu11"] ** 2, 1e-9) ** 0.5 / area
    off_centre = (moments["m10"] / area / width - 0.5) ** 2 + (moments["m01"] / area / height - 0.5) ** 2
    return (
        np.log(edge**2 + 1e-3)
        + 0.4 * np.log(area)
        + 12 * np.log(area / ellipse)
        + 3 * np.log(area / cv2.contourArea(cv2.convexHull(contour)))
        + np.log(area / cv2.arcLength(contour, True) ** 2)
        - 4 * cv2.mean(lightness, _fill_contours([contour], lightness))[0]
        - 4 * cut.mean()
        - 7 * off_centre
    )


def _fill_contours(contours: Sequence[Matrix], like: Matrix) -> Matrix:
    return cv2.drawContours(np.zeros(like.shape, np.uint8), contours, -1, (255,), cv2.FILLED)


def _disc(width: int) -> Matrix:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))


def overlay(pixels: Pixels, mask: Mask) -> Pixels:
    """The picture with the mask's edge drawn just inside it, so that what was found stays visible."""
    thickness = max(1, round(min(mask.shape) / 200))
    inner = cv2.erode(mask.astype(np.uint8), np.ones((3, 3), np.uint8), iterations=thickness)
    drawn = pixels.copy()
    drawn[mask > inner] = OUTLINE_COLOUR
    return drawn


def mask_scores(predicted: Mask, truth: Mask) -> dict[str, float]:
    """Scores over pixels, from 0 to 1. One with nothing to count is NaN, but two empty masks have Dice 1."""
    if predicted.shape != truth.shape:
        sizes = [" × ".join(map(str, mask.shape[::-1])) for mask in (truth, predicted)]
        raise InputError(
            f"A mask is {sizes[0]} pixels and its picture {sizes[1]}. Save it at the picture's size."
        )
    found, real = np.count_nonzero(predicted), np.count_nonzero(truth)
    hits = np.count_nonzero(np.logical_and(predicted, truth))
    clear = truth.size - found - real + hits
    fractions = {
        "sensitivity": (hits, real),
        "specificity": (clear, truth.size - real),
        "accuracy": (hits + clear, truth.size),
        "ppv": (hits, found),
        "npv": (clear, truth.size - found),
        "dice": (2 * hits, found + real) if found + real else (1, 1),
    }
    return {name: float(part / whole) if whole else np.nan for name, (part, whole) in fractions.items()}
