"""Names for the array shapes that signatures share."""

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
