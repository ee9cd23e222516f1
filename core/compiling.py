"""Numba, for the few loops that no array expression can say."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile at the first call, and keep the result on disk. Indices are not checked.

    The kept code is renewed only when the function's own file changes, so it must use nothing of another.
    """
    compiler: Any = partial(njit, function, nogil=True, error_model="numpy")
    try:
        return compiler(cache=True)
    except RuntimeError:  # Neither the package's folder nor the home can be written, as in some containers.
        return compiler()
