"""Files of more than 8 bits that come out nearly black, as a 12-bit camera's do when they are read as 16."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..core.arrays import Indices, Matrix
from ..core.errors import InputError, counted, some
from .plans import FACT_COLUMNS

DEPTH_CURE = (
    "Pass the camera's depth, such as --bit-depth 12 or --bit-depth 14. "
    "If they really are so dark, pass --bit-depth 16."
)
MIXED_CURE = (
    "If two cameras took them, save all at one depth. If they really are so dark, pass --bit-depth 16."
)
FEWEST_IN_A_CLASS = 3


def check_exposure(
    facts: Matrix, names: Sequence[str], *, least: int = 1, cure: str = DEPTH_CURE, among: str = ""
) -> None:
    """Stop where most files of more than 8 bits, and at least `least`, come out nearly black."""
    deep, dark = _column(facts, "deep").sum(), _column(facts, "dark")
    if dark.sum() >= least and dark.sum() > deep / 2:
        raise InputError(
            f"{dark.sum():,} of {deep:,} images of more than 8 bits{among} come out nearly black: "
            f"{_examples(names, dark)}. They probably use fewer bits than their files declare. {cure}"
        )


def exposure_notes(facts: Matrix, rows: pd.DataFrame) -> list[str]:
    """Name a dataset's dark files. Stop if they are most of it, or of a class that this would give away."""
    if not (dark := _column(facts, "dark")).any():
        return []
    paths = rows["path"].to_numpy(object)
    check_exposure(facts, paths.tolist())
    for label, own in rows.groupby("label").indices.items():
        among = f" in the class {label}" if label else " with no label"
        check_exposure(facts[own], paths[own].tolist(), least=FEWEST_IN_A_CLASS, cure=MIXED_CURE, among=among)
    return [
        f"{counted(int(dark.sum()), 'image')} of more than 8 bits came out nearly black: "
        f"{_examples(paths.tolist(), dark)}. {MIXED_CURE}"
    ]


def _column(facts: Matrix, name: str) -> Indices:
    return facts[:, FACT_COLUMNS.index(name)] > 0


def _examples(names: Sequence[str], chosen: Indices) -> str:
    return some(dict.fromkeys(names[row] for row in np.flatnonzero(chosen).tolist()), 3)
