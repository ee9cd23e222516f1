"""Features that were made elsewhere: checking them, and telling their rows apart."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Matrix
from ..core.cache import digest
from ..core.errors import InputError, some

SPARE_BITS = 10


def row_hashes(matrices: Sequence[Matrix], salt: str = "") -> list[str]:
    """A hash of each row's numbers in all the matrices, so that identical rows count as copies.

    Where the columns take so few values that unrelated rows are often equal, the row's number goes in too.
    """
    count, bits = len(matrices[0]), 0.0
    enough = 2 * math.log2(count) + SPARE_BITS
    telling = any(
        (bits := bits + math.log2(len(np.unique(column)))) >= enough for m in matrices for column in m.T
    )
    return [
        digest(b"".join([f"{salt}{'' if telling else row}".encode(), *(m[row].tobytes() for m in matrices)]))
        for row in range(count)
    ]


def checked_view(name: str, matrix: Matrix, paths: list[str]) -> Matrix:
    with np.errstate(over="ignore"):
        rows = np.ascontiguousarray(matrix, np.float32)
    if rows.ndim != 2 or len(rows) != len(paths) or not rows.size:
        raise InputError(
            f"The view {name} has the shape {rows.shape}. It needs a row for each of {len(paths):,}."
        )
    if len(bad := np.flatnonzero(~np.isfinite(rows).all(axis=1))):
        where = some(f"row {row + 1} ({paths[row]})" for row in bad)
        raise InputError(f"The view {name} has NaN or infinity in {where}. Mend or drop those rows.")
    return rows
