"""Compiled inner loops. Import these modules where they are used: numba is slow to load.

A first run waits for them to compile, and for each numpy function in them, so they call few.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from recunc_core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}


class Sparse(NamedTuple):
    """A CSR matrix, in a form that numba can take."""

    indptr: Array
    indices: Array
    data: Array


def kernel(function: Function) -> Function:
    """Compile a function to run without the GIL."""
    from numba import njit

    try:
        return cast(Function, njit(**_OPTIONS, cache=True)(function))
    except RuntimeError:  # no folder for compiled code can be written, so each process compiles
        return cast(Function, njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it.

    It gets no entry for Python, which would take longer to compile than the function itself.
    """
    from numba.extending import register_jitable

    return register_jitable(**_OPTIONS, forceinline=True)(function)
