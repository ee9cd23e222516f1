"""Numba, for the few loops that no array expression can say."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile at the first call, and keep the result on disk. Indices are not checked.

    The kept code is renewed only when the function's own file changes, so it must use nothing of another.
    """
    return njit(cache=True, nogil=True, error_model="numpy")(function)
