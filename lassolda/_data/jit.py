"""Compiles hot loops with Numba."""

from typing import Any

from numba import njit

# Not full fast-math, which would assume that no number is infinite or NaN.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def kernel(function: Any) -> Any:
    """Compile a function on first use, and keep the result on disk."""
    try:
        return njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # neither the install nor the home folder is writable
        return njit(function, **_OPTIONS)
