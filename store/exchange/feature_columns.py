"""Which columns of a feature table are features, and which only describe its rows."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix
from ...core.errors import InputError
from ...core.settings.sources import ColumnSettings
from ..format.dataset import CLINICAL
from ..tabular.headings import DESCRIBING, FOLD, ID_HEADINGS, KNOWN_HEADINGS, LABEL, PATH, ROW_NAMES, among
from ..tabular.names import portable, without_extension
from ..tabular.roles import complete_ids, flagged_columns, ignore_columns
from ..tabular.spelling import heading
from ..tabular.table import IGNORED, Column, Table
from .matrices import FeatureFile
from .slide_features import SlideFeatures

_INDEX = re.compile(r"|unnamed\d+|index|idx|level\d|indexlevel\d|row|rownames?")
_AN_ID = re.compile(
    r"(.*[-_ .])?(?i:id|label|class|nr|ref|code|barcode|uid|key)|(?i:id)[-_ .].*"
    r"|.*[a-z](Id|ID|Nr)|.*(?i:nummer)"
    r"|(?i:(hospital|record|chart|study|sample|specimen|lesion|scan|image|lab|serial)[-_ .]?(no|number)\.?)"
)
_TOTALS = frozenset({"total", "totals", "grandtotal", "sum", "summe", "gesamt", "mean", "average"})
FEWEST_ROWS = 8
"""With fewer rows, a real feature may well look like a label or a row number."""
ROW_NAME = "row name"


@dataclass
class ViewPart:
    """One view of an import."""

    view: str
    file: FeatureFile
    features: list[int]
    """The places of its columns in the file."""
    slides: list[SlideFeatures] = field(default_factory=list)
    """For a folder of slides: the slide behind each row, which holds the mean of its tiles."""

    @property
    def headings(self) -> list[str] | None:
        """The features' names, if each has one of its own."""
        names = [self.file.header[place] for place in self.features] if self.file.header else [""]
        return names if all(names) and len(set(names)) == len(names) else None


@dataclass
class Source:
    """One file or folder of an import: its views, and the columns that describe their rows."""

    table: Table
    parts: list[ViewPart]
    names: list[str] | None = None
    names_heading: str = ""
    names_are_index: bool = False
    """A saved index may be the rows' names, or only their numbers."""
    names_are_private: bool = False
    """Text under an unknown heading matches rows, but is not stored: it may be the patients' own names."""
    mixed: bool = False
    """Whether features and other columns stand side by side, so that an id could pass for a feature."""
    order: Indices = field(default_factory=lambda: np.zeros(0, int))
    """Once the sources are lined up: its row for each row of the import."""

    @property
    def path(self) -> Path:
        return self.table.path


def place_of(file: FeatureFile, given: str) -> int | None:
    """The column with this name or, failing that, at this position. The first is 0 and the last is -1."""
    position = re.fullmatch(r"-?\d+", given)
    places = [n for n, name in enumerate(file.header) if name == given]
    if not places and not position:
        places = [n for n, name in enumerate(file.header) if heading(name) == heading(given)]
    width = file.numbers.shape[1]
    if len(places) > 1:
        raise InputError(
            f'{file.path} has {len(places)} columns called "{given}". Give a position, counted from the end: '
            f"{' or '.join(str(place - width) for place in places)}."
        )
    if not places and position and -width <= int(given) < width:
        return int(given) % width
    return places[0] if places else None


def allowed_places(file: FeatureFile, settings: ColumnSettings) -> set[int]:
    """The columns that stay features whatever they look like."""
    return {place for name in settings.allow_column if (place := place_of(file, name)) is not None}


def as_column(file: FeatureFile, place: int, table: Table) -> Column:
    cells = file.text(place)
    cells = cells if place in file.wordy else list(map(_as_whole, cells))
    return Column(file.header[place] if file.header else "", cells, table.origins[0], place)


def divide(view: str, file: FeatureFile, settings: ColumnSettings) -> Source:
    """Set aside the columns that flags, headings or words show not to be features."""
    count, width = file.numbers.shape
    names = file.header or [""] * width
    headings = list(map(heading, names))
    given = {
        n: name
        for name in flagged_columns(settings) + settings.ignore_column
        if (n := place_of(file, name)) is not None
    }
    blank = [n for n in range(len(file.header)) if not names[n] and not any(file.text(n))]
    indexes = [n for n in range(len(file.header)) if _INDEX.fullmatch(headings[n]) and n not in blank]
    if not indexes and 0 not in given and headings[0] not in KNOWN_HEADINGS and _starts_with_ids(file):
        indexes = [0]
    by_heading = {
        n
        for n, name in enumerate(names)
        if headings[n] in KNOWN_HEADINGS
        or name.startswith(CLINICAL)
        or ((_AN_ID.fullmatch(name) or FOLD.fullmatch(headings[n])) and holds_whole_numbers(file, n))
    }
    aside = {*given, *blank, *file.wordy} | ({*indexes, *by_heading} - allowed_places(file, settings))

    table = Table.of(file.path, count, {})
    table.columns = [as_column(file, place, table) for place in sorted(aside)]
    for column in table.columns:
        column.alias = given.get(column.place, "")
    ignore_columns(table, settings)
    source = Source(table, [ViewPart(view, file, [n for n in range(width) if n not in aside])], mixed=True)
    _refuse_totals(table)
    _require_classes(source, settings)
    _find_names(source, settings, indexes)
    complete_ids(table, settings)
    return source


def _as_whole(cell: str) -> str:
    """What numpy.savetxt wrote as 1.000e+00, or pandas as 1.0, is 1."""
    is_whole = re.fullmatch(r"-?\d{1,15}\.0|-?\d\.\d+e\+\d\d", cell) and not float(cell) % 1
    return str(int(float(cell))) if is_whole else cell


def is_whole(values: Matrix) -> Matrix:
    """For each column, whether all its values are whole numbers."""
    return np.all(values == np.floor(values), axis=0) & np.all(np.isfinite(values), axis=0)


def holds_whole_numbers(file: FeatureFile, place: int) -> bool:
    """Gaps apart."""
    values = file.numbers[:, place]
    return bool(is_whole(values[~np.isnan(values)]))


def _starts_with_ids(file: FeatureFile) -> bool:
    """Whole numbers that never repeat, ahead of measurements, and either rising or without a heading."""
    first = file.numbers[:, 0]
    measured = np.any(np.nan_to_num(file.numbers[:FEWEST_ROWS], posinf=0, neginf=0) % 1)
    if len(first) < FEWEST_ROWS or not is_whole(first) or not measured:
        return False
    return len(set(file.text(0))) == len(first) and (not file.header or bool(np.all(np.diff(first) >= 0)))


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's last row of sums would be taken for one more image."""
    for column in table.columns[:1]:
        if heading(last := column.cells[-1]) in _TOTALS and column.cells.count(last) == 1:
            raise InputError(
                f'The last row of {table.path}, "{last}", seems to sum up the others. Remove it.'
            )


def _require_classes(source: Source, settings: ColumnSettings) -> None:
    table, file = source.table, source.parts[0].file
    given = settings.label_column
    for column in table.named(given) if given else table.find(LABEL, None, "--label-column"):
        if column.place not in file.wordy and not holds_whole_numbers(file, column.place):
            raise InputError(
                f"In {file.path}, {file.title(column.place)} holds measurements, not classes. "
                "Name the classes with --label-column, or keep this column as a feature with --allow-column."
            )


def are_private(column: Column, settings: ColumnSettings) -> bool:
    """Whether a column that could name the rows may hold the patients' own names, and must not be stored."""
    if heading(settings.path_column or "") == column.heading or column.alias or not column.name:
        return False
    if column.heading in ("name", "names"):
        return 2 * sum(bool(re.search(r"[\d./]", cell)) for cell in column.cells) < len(column.cells)
    return column.heading not in among(ROW_NAMES) and any(without_extension(c) == c for c in column.cells)


def _find_names(source: Source, settings: ColumnSettings, indexes: list[int]) -> None:
    table, file = source.table, source.parts[0].file
    columns = [column for column in table.columns if column.role != IGNORED]
    usual = [column for rank in ROW_NAMES for column in columns if column.heading in rank]
    usual.sort(key=lambda column: are_private(column, settings))
    given = table.named(settings.path_column) if settings.path_column else []
    certain = given or [c for c in usual if not (_groups_rows(c) or are_private(c, settings))]
    saved = [column for column in columns if column.place in indexes]
    others = set(map(heading, flagged_columns(settings))) | DESCRIBING
    text = [column for column in columns if column.place in file.wordy and column.heading not in others]
    for column in certain[:1] or [*usual, *saved, *text]:
        names = pd.Series(column.cells)
        faulty = names.duplicated() | (names == "")
        if not faulty.any():
            source.names, source.names_heading = portable(column.cells), column.heading
            source.names_are_index = column in saved and column.place not in file.wordy and not certain
            source.names_are_private = column not in saved and are_private(column, settings)
            if column.heading not in ID_HEADINGS and not source.names_are_private:
                column.role = ROW_NAME
            return
        if certain:
            row = int(faulty.argmax())
            raise InputError(
                f'{file.path}, row {row + 1}: the name "{names[row]}" in {file.title(column.place)} is empty '
                "or repeated. Give each row a name of its own, or choose another column with --path-column. "
                "If the column names patients or slides, head it patient or slide."
            )


def _groups_rows(column: Column) -> bool:
    """A slide or a patient may have many rows, and so may an `id` or a `sample`. A rare repeat is a fault."""
    if column.heading in ID_HEADINGS:
        return True
    return column.heading not in among(PATH) and 1 < len(set(column.cells)) <= 0.9 * len(column.cells)
