"""The demo's images: drawn cells whose nucleus grows, darkens and roughens from class to class."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from ..core.arrays import Matrix, Pixels
from .extraction import SYNTHETIC_MARKER

CLASSES = ("normal", "low-grade", "high-grade", "carcinoma")
PATIENTS, CELLS, SIDE = 10, 6, 112
"""Patients a class, and cells a patient."""


def draw_demo(folder: Path) -> None:
    """Write `class/patient/cell.png`, the same files every time."""
    random = np.random.default_rng(0)
    for grade, label in enumerate(CLASSES):
        for patient in range(PATIENTS):
            # A patient's cells share a stain and a severity, as real ones do.
            stain, severity = random.uniform(size=3), grade + random.normal(0, 0.17)
            own = folder / label / f"patient-{grade * PATIENTS + patient + 1:02}"
            own.mkdir(parents=True, exist_ok=True)
            for cell in range(CELLS):
                pixels = _cell(random, (severity + random.normal(0, 0.17)) / 3, stain)
                Image.fromarray(pixels).save(own / f"cell-{cell + 1}.png")
    (folder / SYNTHETIC_MARKER).write_text(
        "These images were drawn by `fusebank demo`. They show no real cells.\n"
    )


def _cell(random: Generator, severity: float, stain: Matrix) -> Pixels:
    centre = SIDE / 2 + random.normal(0, 4, 2)
    body = _blob(random, centre, (44 - 10 * severity) * random.lognormal(0, 0.1), 0.07)
    nucleus = _blob(
        random,
        centre + random.normal(0, 3, 2),
        (9 + 10 * severity) * random.lognormal(0, 0.1),
        0.03 + 0.06 * severity,
    )
    cytoplasm = stain[0] * np.array([0.12, 0.42, 0.25]) + (1 - stain[0]) * np.array([0.45, 0.2, 0.16])
    chromatin = 1 + 0.35 * severity + (0.1 + 0.18 * severity) * _grain(random, 0.9 + 0.5 * max(severity, 0))
    density = (body * (1 + 0.2 * _grain(random, 3)))[..., None] * cytoplasm
    density += (nucleus * chromatin)[..., None] * np.array([0.75, 0.9, 0.45])
    for _ in range(random.poisson(1.2)):
        density += _blob(random, random.uniform(0, SIDE, 2), random.uniform(2, 6), 0.1)[..., None] * np.array(
            [0.7, 0.8, 0.4]
        )
    light = (225 + 25 * stain[2]) * np.exp(-density * (0.7 + 0.6 * stain[1]))
    light = cv2.GaussianBlur(light, (0, 0), random.uniform(0.5, 1.1)) + random.normal(0, 3, light.shape)
    return light.clip(0, 255).astype(np.uint8)


def _blob(random: Generator, centre: Matrix, radius: float, roughness: float) -> Matrix:
    down, right = np.mgrid[:SIDE, :SIDE] - centre[:, None, None]
    angle = np.arctan2(down, right)
    edge = radius * (
        1 + sum(random.normal(0, roughness) * np.cos(n * angle + random.uniform(0, 7)) for n in range(2, 6))
    )
    return (edge - np.hypot(down, right)).clip(0, 1)


def _grain(random: Generator, size: float) -> Matrix:
    noise = cv2.GaussianBlur(random.normal(size=(SIDE, SIDE)), (0, 0), size)
    return noise / noise.std()
