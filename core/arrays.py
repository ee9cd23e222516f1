"""Names for the array shapes that signatures share, and the cutting of rows into runs."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Matrix: TypeAlias = NDArray[Any]
"""(rows, columns) of floats."""

Vector: TypeAlias = NDArray[Any]
"""One number a row, or one a column."""

Labels: TypeAlias = NDArray[Any]
"""One class or group a row: text or integer codes."""

Indices: TypeAlias = NDArray[Any]
"""Row or column numbers."""

Pixels: TypeAlias = NDArray[Any]
"""(height, width, 3) RGB of uint8."""


def runs(rows: int, step: int) -> list[slice]:
    """Slices of `step` rows that cover all of them. The last may be shorter."""
    return [slice(row, row + step) for row in range(0, rows, step)]
