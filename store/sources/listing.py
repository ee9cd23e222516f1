"""What a folder or a manifest holds, before any image is opened."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from ...core.arrays import Matrix
from ..tabular.column_roles import ColumnRoles

COLUMNS = ("file", "path", "label", "group", "split", "mask", "box", "held_out", "slide", "site")

UNUSED = "unused:"
"""The prefix of a column with no role. It is searched for signs of patients, and never stored."""

PassedOver: TypeAlias = defaultdict[str, list[str]]


class Outline(NamedTuple):
    """A labelled area of a slide, in the pixels of its finest level."""

    label: str
    box: str
    rings: list[Matrix]
    """Each (points, 2). A ring inside another is a hole."""


@dataclass
class Listing:
    root: Path
    """The folder that `path` and `mask` start from."""
    rows: pd.DataFrame
    """COLUMNS, all text and empty where unknown, in an order that depends on the data alone.

    `file` is absolute and is never stored. `path` is relative, with forward slashes. `split` is train,
    val or test. The rest are as in a dataset. There may also be `clinical:` and `unused:` columns.
    """
    group_kind: str = ""
    """What the groups are: patient, slide, case or group. Empty where none were given."""
    passed_over: dict[str, list[str]] = field(default_factory=dict)
    """Relative paths that were not taken, by reason. A folder ends in a slash and counts once."""
    notes: list[str] = field(default_factory=list)
    """Whole sentences for the user."""
    roles: list[ColumnRoles | str] = field(default_factory=list)
    """Sentences on what each column or folder level was taken for."""
    about: dict[str, Any] = field(default_factory=dict)
    """What the dataset is to remember of how it was read."""
    patient_columns: list[str] = field(default_factory=list)
    """The `unused:` columns whose headings name a patient. They are kept whole without evidence."""
    outlines: dict[str, list[Outline]] = field(default_factory=dict)
    """By a slide's path: the areas that are to label its tiles."""


def text_rows(columns: dict[str, list[str]], names: tuple[str, ...] = COLUMNS) -> pd.DataFrame:
    """A table of text with the given columns, and empty ones for the other names."""
    blank = [""] * len(columns["path"])
    return pd.DataFrame({name: columns.get(name, blank) for name in names}, dtype="str")
