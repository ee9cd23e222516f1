"""What a model remembers of its training data. It holds no name of a patient or a file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ...core.arrays import Labels, Matrix
from ...core.digests import digest
from ...store.format.dataset import file_ids
from ...store.patients.codes import rows_with_codes

CODE_LENGTH = 16


class Reading(BaseModel, frozen=True):
    """How the training data was read, and so how new data must be. A model of format 1 has the defaults."""

    unit: str = "image"
    imported: bool = False
    crop: int | None = None
    tiles: dict[str, Any] | None = None
    """The scale, tile and tissue rule of whole slides, or the mark of imported tiles."""
    grouping: dict[str, Any] = {}
    """The settings that found the patients, such as `group_pattern`."""
    columns: dict[str, list[str]] = {}
    """The headings that flags named, by flag."""
    ignored_columns: list[str] = []
    clinical: list[str] = []
    """The headings of the clinical columns that the model takes."""
    merge_labels: list[str] = []
    grades: list[list[str]] = []
    """The classes from the lowest grade to the highest, for a bag whose images differ in label."""


class TrainedOn(BaseModel, frozen=True):
    dataset: str
    rows: int
    images: str = ""
    """The codes of the files, or of imported rows' numbers, with spaces between."""
    patients: str = ""
    """The codes of the patients, likewise."""
    markers: dict[str, dict[str, Any]] = {}
    """The rules that found patients in names and columns, as `with_markers` takes them."""

    def marks(self, rows: pd.DataFrame, images: pd.Series, *, patients: bool = True) -> Labels:
        """For each row, `image` if its code in `images` was trained on, else `patient` if its patient was."""
        same_patient = rows_with_codes(rows, set(self.patients.split()) if patients else set())
        return np.select([images.isin(self.images.split()), same_patient], ["image", "patient"], "")


def file_codes(ids: pd.Series) -> pd.Series:
    """The code of the file behind each id, which all its regions and tiles share."""
    return file_ids(ids).str[:CODE_LENGTH]


def number_codes(matrices: Sequence[Matrix]) -> list[str]:
    """A code for each row's numbers, since imported rows have no file."""
    return [
        digest(b"".join(map(np.ndarray.tobytes, row)))[:CODE_LENGTH] for row in zip(*matrices, strict=True)
    ]
