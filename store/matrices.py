"""A CSV, Parquet or .npy file of features, before anything is known about its columns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from ..core.arrays import Matrix
from ..core.errors import InputError
from .columns import KNOWN_HEADINGS
from .file_kinds import extension
from .sheets import PARQUET, as_text, reading, text_rows_of
from .spelling import heading

MATRICES = PARQUET | {"csv", "tsv", "npy"}
_NO_VALUE = ("", "na", "n/a", "nan", "null", "none", "#n/a", "?")


@dataclass
class Grid:
    path: Path
    header: list[str]
    """Empty where the file has none. A saved index has an empty name."""
    numbers: Matrix
    """float32, with NaN for each cell that is not a number."""
    text: Callable[[int], list[str]]
    """One column as it was written."""
    wordy: set[int] = field(default_factory=set)
    """The columns that are mostly words."""

    def title(self, place: int) -> str:
        name = self.header[place] if self.header else ""
        return f"column {place}" + (f' ("{name}")' if name else "")


def read_grid(path: Path) -> Grid:
    kind = extension(path.name)
    # A value too large for float32 becomes infinite, and is reported as that.
    with reading(path), np.errstate(over="ignore"):
        grid = _npy(path) if kind == "npy" else _parquet(path) if kind in PARQUET else _delimited(path)
    if not grid.numbers.size:
        raise InputError(f"{path} has no rows of features.")
    return grid


def _npy(path: Path) -> Grid:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(
            f"{path} is not a whole array of numbers ({error}). Pickled objects are never loaded. "
            "Save it with numpy.save(path, matrix.astype('float32'))."
        ) from None
    if array.ndim == 1 and array.dtype.kind in "biufU":
        # Such as labels.npy: the file's name says what the column is.
        return _from_arrow(path, [path.stem], [pa.chunked_array([array.tolist()])])
    if array.dtype.kind not in "biuf" or array.ndim < 2 or any(size != 1 for size in array.shape[2:]):
        raise InputError(
            f"{path} holds {array.dtype} of shape {array.shape}. Save numbers, as rows × columns."
        )
    matrix = array.reshape(array.shape[:2])
    return Grid(path, [], np.array(matrix, np.float32), lambda n: list(map(as_text, matrix[:, n].tolist())))


def _parquet(path: Path) -> Grid:
    with pq.ParquetFile(path) as file:
        table = file.read()
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    header: list[str] = []
    columns: list[pa.ChunkedArray] = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not hasattr(column.type, "value_field"):
            header.append("" if name in index and heading(name) not in KNOWN_HEADINGS else name)
            columns.append(column)
            continue
        vectors = column.to_numpy()
        for row, vector in enumerate(vectors):
            if vector is None or len(vector) != len(vectors[0]):
                raise InputError(f'{path}, row {row + 1}: "{name}" is empty, or not as long as in row 1.')
        for n, values in enumerate(np.stack(list(vectors)).T if len(vectors) else ()):
            header.append(f"{name}[{n}]")
            columns.append(pa.chunked_array([values]))
    return _from_arrow(path, header, columns)


def _delimited(path: Path) -> Grid:
    with path.open(encoding="utf-8-sig", newline="") as file:
        line = next((line for line in file if line.strip()), "")
    # Commas come after semicolons, since with those they are decimal marks.
    rows = {mark: next(text_rows_of([line], mark, strict=False), (0, []))[1] for mark in "\t;, "}
    separator = next((mark for mark, cells in rows.items() if len(cells) > 1), ",")
    if not rows[separator]:
        raise InputError(f"{path} is empty.")
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(autogenerate_column_names=True, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(delimiter=separator),
        # Read as text, so that the id 007 keeps its zeros.
        pyarrow.csv.ConvertOptions(
            column_types={f"f{n}": pa.string() for n in range(line.count(separator) + 1)}
        ),
    )
    first = [as_text(column[0].as_py()) for column in table.columns]
    header = first if _is_header(first) else []
    return _from_arrow(path, header, table.slice(1 if header else 0).columns, decimal_comma=separator != ",")


def _is_header(cells: list[str]) -> bool:
    if any(heading(cell) in KNOWN_HEADINGS for cell in cells):
        return True
    filled = [cell for cell in cells if cell.lower() not in _NO_VALUE]
    words = np.isnan(_parsed(pd.Series(filled, dtype="str"), decimal_comma=True))
    if words.sum() > len(filled) / 2:
        return True
    # pandas and R number the columns that have no name. A label that was joined on may come last.
    counted = [cell for cell, word in zip(filled, words, strict=True) if not word]
    runs = [counted, counted[:-1]] if len(counted) > 3 else [counted]
    return any(run == [str(n + start) for n in range(len(run))] for run in runs if run for start in (0, 1))


def _from_arrow(
    path: Path, header: list[str], columns: list[pa.ChunkedArray], *, decimal_comma: bool = False
) -> Grid:
    numbers = np.empty((len(columns[0]) if columns else 0, len(columns)), np.float32, order="F")
    grid = Grid(path, header, numbers, lambda n: list(map(as_text, columns[n].to_pylist())))
    for place, column in enumerate(columns):
        try:
            numbers[:, place] = column.cast(pa.float64(), safe=False).to_numpy()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells = pd.Series(grid.text(place), dtype="str")
            numbers[:, place] = _parsed(cells, decimal_comma=decimal_comma)
            words = np.isnan(numbers[:, place])[~cells.str.lower().isin(_NO_VALUE).to_numpy()]
            if words.sum() > len(words) / 2:
                grid.wordy.add(place)
    return grid


def _parsed(cells: pd.Series, *, decimal_comma: bool) -> Matrix:
    # In a column that has points too, a comma may part thousands. Such a cell is not read.
    if decimal_comma and not cells.str.contains(".", regex=False).any():
        cells = cells.str.replace(",", ".", regex=False)
    return pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
