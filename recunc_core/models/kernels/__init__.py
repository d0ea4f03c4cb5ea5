"""Compiled inner loops. Import them where they are used: numba takes a while to load."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}


def kernel(function: Function, **more: Any) -> Function:
    try:
        return cast(Function, njit(**_OPTIONS, **more, cache=True)(function))
    except RuntimeError:  # no folder for compiled code can be written, so each process compiles
        return cast(Function, njit(**_OPTIONS, **more)(function))


def inlined(function: Function) -> Function:
    """A kernel so short that calling it would cost as much as running it."""
    return kernel(function, forceinline=True)
