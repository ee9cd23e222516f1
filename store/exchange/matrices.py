"""A CSV, Parquet, spreadsheet, .npy or .pt file of features, before anything is known about its columns."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...core.arrays import Matrix
from ...core.errors import InputError
from ...core.settings.sources import ColumnSettings
from ..tabular.file_kinds import extension
from ..tabular.headings import KNOWN_HEADINGS
from ..tabular.roles import read_table
from ..tabular.sheets import PARQUET, SPREADSHEETS, cell_text, reading
from ..tabular.spelling import NO_VALUE, heading
from .delimited import are_words, parse_numbers, read_delimited

ARRAYS = frozenset({"npy", "pt", "pth"})
MATRICES = PARQUET | ARRAYS | {"csv", "tsv"}


@dataclass
class FeatureFile:
    path: Path
    header: list[str]
    """Empty where the file has none. A saved index has an empty name."""
    numbers: Matrix
    """float32, with NaN for each cell that is not a number."""
    text: Callable[[int], list[str]]
    """One column as it was written."""
    wordy: set[int] = field(default_factory=set)
    """The columns that are mostly words."""

    @classmethod
    def of(cls, path: Path, matrix: Matrix) -> "FeatureFile":
        """From rows × columns of numbers."""
        numbers = np.asarray(matrix, np.float32)
        return cls(path, [], numbers, lambda n: list(map(cell_text, matrix[:, n].tolist())))

    def title(self, place: int) -> str:
        name = self.header[place] if self.header else ""
        return f"column {place}" + (f' ("{name}")' if name else "")


def read_feature_file(path: Path, settings: ColumnSettings) -> FeatureFile:
    kind = extension(path.name)
    # A value too large for float32 becomes infinite, and is reported as that.
    with reading(path), np.errstate(over="ignore"):
        if kind in SPREADSHEETS:
            found = _spreadsheet(path, settings)
        else:
            found = (
                _array(path)
                if kind in ARRAYS
                else _parquet(path)
                if kind in PARQUET
                else _read_delimited(path)
            )
    if not found.numbers.size:
        raise InputError(f"{path} has no rows of features.")
    return found


def read_array(path: Path) -> Matrix | dict[str, Any]:
    """What a .npy or .pt file holds: an array, or for .pt perhaps named ones. No code in it is ever run."""
    if extension(path.name) != "npy":
        return _tensors(path)
    try:
        with reading(path):
            return np.lib.format.open_memmap(path, mode="r")
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"{path} is not a whole array of numbers ({error}). Pickled objects are never loaded. "
            "Save it with numpy.save(path, matrix.astype('float32'))."
        ) from None


def _tensors(path: Path) -> Matrix | dict[str, Any]:
    import torch

    def plain(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return (value.float() if value.dtype == torch.bfloat16 else value).detach().numpy()

    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, IndexError):
        saved = None
    if not isinstance(saved, torch.Tensor | dict):
        raise InputError(
            f"{path} is cut short, or holds more than tensors. Other objects are never loaded, as they could "
            "run code. Save it with torch.save(torch.as_tensor(features), path)."
        )
    return (
        {str(key): plain(value) for key, value in saved.items()} if isinstance(saved, dict) else plain(saved)
    )


def _spreadsheet(path: Path, settings: ColumnSettings) -> FeatureFile:
    columns = read_table(path, settings).columns
    cells = [pa.chunked_array([column.cells], pa.string()) for column in columns]
    return _from_arrow(path, [column.name for column in columns], cells)


def _array(path: Path) -> FeatureFile:
    if isinstance(array := read_array(path), dict):
        raise InputError(f"{path} holds several tensors. Save one, as rows × columns.")
    if array.ndim == 1 and array.dtype.kind in "biufU":
        # Such as labels.npy: the file's name says what the column is.
        return _from_arrow(path, [path.stem], [pa.chunked_array([array.tolist()])])
    if array.dtype.kind not in "biuf" or array.ndim < 2 or any(size != 1 for size in array.shape[2:]):
        raise InputError(
            f"{path} holds {array.dtype} of shape {array.shape}. Save numbers, as rows × columns."
        )
    return FeatureFile.of(path, array.reshape(array.shape[:2]))


def _parquet(path: Path) -> FeatureFile:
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


def _read_delimited(path: Path) -> FeatureFile:
    header, columns, decimal_comma = read_delimited(path)
    return _from_arrow(path, header, columns, decimal_comma=decimal_comma)


def _from_arrow(
    path: Path, header: list[str], columns: list[pa.ChunkedArray], *, decimal_comma: bool = False
) -> FeatureFile:
    numbers = np.empty((len(columns[0]) if columns else 0, len(columns)), np.float32, order="F")
    found = FeatureFile(path, header, numbers, lambda n: list(map(cell_text, columns[n].to_pylist())))
    for place, column in enumerate(columns):
        if not decimal_comma:
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                numbers[:, place] = column.cast(pa.float64(), safe=False).to_numpy()
                continue
        cells = pd.Series(found.text(place), dtype="str")
        # Beside decimal commas, a point may part thousands. Such a cell is not read.
        plain = cells.str.replace(".", "?").str.replace(",", ".") if decimal_comma else cells
        numbers[:, place] = parse_numbers(plain)
        words = are_words(cells[~cells.str.lower().isin(NO_VALUE)])
        if words.sum() > len(words) / 2:
            found.wordy.add(place)
    return found
