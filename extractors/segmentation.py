"""The nucleus of a cell picture, by morphology, and how well a mask matches the true one."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Matrix, Pixels
from ..core.errors import InputError

Mask = NDArray[np.bool_]

SIDE = 80
THRESHOLDS = 24
OUTLINE_COLOUR = (0, 255, 0)


def segment(pixels: Pixels) -> Mask:
    """The dark, compact region with the clearest outline. Empty where the picture has none."""
    height, width = pixels.shape[:2]
    grey = cv2.cvtColor(cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
    grey = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
    outline = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    best, region = 0, np.zeros((SIDE, SIDE), np.uint8)
    for contour in _regions(grey):
        area = cv2.contourArea(contour)
        score = (
            np.median(outline[contour[:, 0, 1], contour[:, 0, 0]]) * area / cv2.arcLength(contour, True) ** 2
        )
        if score > best:
            best, region = score, cv2.drawContours(np.zeros_like(region), [contour], 0, 255, -1)
    return cv2.resize(region, (width, height)) > 127


def _regions(grey: Matrix) -> Iterator[Matrix]:
    for level in np.linspace(grey.min(), np.percentile(grey, 60), THRESHOLDS):
        contours, _ = cv2.findContours(
            (grey < level).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        yield from (contour for contour in contours if len(contour) > 6)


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
