"""A CSV, Parquet or spreadsheet file as a header and numbered rows of text."""

import csv
import datetime
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ...core.errors import InputError, some
from .file_kinds import extension
from .spelling import trim

SPREADSHEETS = frozenset({"xlsx", "xlsm", "xls", "ods"})
PARQUET = frozenset({"parquet", "pq"})
TEXT_TABLES = frozenset({"csv", "tsv", "tab", "txt"})
TABLES = SPREADSHEETS | PARQUET | TEXT_TABLES
SEPARATORS = ",;\t|"
HEADER_WITHIN = 30
LARGEST_BYTES = 512 * 2**20

Row = tuple[int, list[str]]
"""The line number that an editor or a spreadsheet shows, and the cells."""
Score = Callable[[list[str]], int]
"""How many of a row's cells are headings that the reader is looking for."""


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    rows: list[Row]


def read_sheet(path: Path, score: Score) -> Sheet:
    """The table under the row that best fits `score`, without titles, empty rows or repeated headers."""
    kind = extension(path.name)
    with reading(path):
        if path.stat().st_size > LARGEST_BYTES:
            raise InputError(f"{path} is over {LARGEST_BYTES >> 20} MB, too large for a manifest. Divide it.")
        if kind in PARQUET:
            rows = _parquet_rows(path)
        elif kind in SPREADSHEETS:
            rows = _spreadsheet_rows(path, score)
        else:
            rows = _text_rows(path, score)
    if not rows:
        raise InputError(f"{path} is empty.")
    start = _best_header(rows, score)[1]
    header = rows[start][1]
    return Sheet(path, header, [row for row in rows[start + 1 :] if row[1] != header])


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the complaints of the table readers into one message."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error) from None
    except (OSError, pa.ArrowException, CalamineError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path} cannot be read: {reason}. Check that it is whole, and is what its extension says."
        ) from None


def cell_text(value: object) -> str:
    """A typed cell as a spreadsheet shows it: patient 7 is not 7.0."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return trim(value.decode() if isinstance(value, bytes) else str(value))


def text_rows_of(lines: Iterable[str], separator: str, *, strict: bool = True) -> Iterator[Row]:
    """The rows that are not empty. Raises csv.Error with the number of the line as its text."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(cells := [trim(cell) for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        if strict:
            raise csv.Error(line) from None


def _best_header(rows: list[Row], score: Score) -> tuple[tuple[int, int], int]:
    """How well the likeliest header fits, and its place among the rows."""
    fits = [(score(cells), sum(map(bool, cells))) for _, cells in rows[:HEADER_WITHIN]]
    if not fits:
        return (0, 0), 0
    most = max(fits)
    place = next(n for n, fit in enumerate(fits) if fit == most or 1 < fit[0] == most[0])
    return fits[place], place


def _text_rows(path: Path, score: Score) -> list[Row]:
    text = path.read_bytes().decode("utf-8-sig")
    if "\0" in text:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as xlsx.')
    lines = io.StringIO(text, newline="").readlines()

    def fit(separator: str) -> tuple[int, int]:
        return _best_header(list(islice(text_rows_of(lines, separator, strict=False), HEADER_WITHIN)), score)[
            0
        ]

    try:
        return list(text_rows_of(lines, max(SEPARATORS, key=fit)))
    except csv.Error as error:
        line = error.args[0]
        raise InputError(
            f"{path}, line {line}: a quotation mark is not closed at the end of its cell, or the cell is too "
            f"long: {lines[line - 1].strip()[:80]}. Put quotes around the whole cell, or remove them."
        ) from None


def _not_utf8(path: Path, error: UnicodeDecodeError) -> InputError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return InputError(
        f"{path} is not UTF-8 text: line {line} has the byte 0x{error.object[error.start]:02X}. "
        'Save it as "CSV UTF-8" or as xlsx.'
    )


def _parquet_rows(path: Path) -> list[Row]:
    with pq.ParquetFile(path) as file:
        table = file.read()
    columns = [map(cell_text, column.to_pylist()) for column in table.columns]
    return _filled_rows([table.column_names, *map(list, zip(*columns, strict=True))], first=0)


def _spreadsheet_rows(path: Path, score: Score) -> list[Row]:
    sheets: dict[str, list[Row]] = {}
    merges = extension(path.name) != "ods"  # calamine cannot tell which cells of an ods file are merged.
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for about in book.sheets_metadata:
            if about.visible != SheetVisibleEnum.Visible:
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=merges)
            cells = [[cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
            # One patient's name, merged down over their rows, is stored in the first of them alone.
            for (top, left), (bottom, _) in (merges and sheet.merged_cell_ranges) or []:
                for row in cells[top + 1 : bottom + 1]:
                    row[left : left + 1] = cells[top][left : left + 1]
            sheets[about.name] = _filled_rows(cells, first=1)
    fits = {name: _best_header(rows, score)[0][0] for name, rows in sheets.items() if rows}
    if len(fitting := [name for name, fit in fits.items() if fit]) > 1:
        raise InputError(
            f"{path} has several sheets that could be the manifest: {some(fitting)}. "
            "Join them into one, or hide all but one."
        )
    return sheets[max(fits, key=fits.__getitem__)] if fits else []


def _filled_rows(rows: list[list[str]], *, first: int) -> list[Row]:
    return [(line, cells) for line, cells in enumerate(rows, first) if any(cells)]
