"""Compiles each version of a kernel once, however often its file is run."""

from numba import njit

_COMPILED = {}


def kernel(function):
    code = function.__code__
    key = code.co_code, code.co_consts, code.co_names
    return _COMPILED.setdefault(key, njit(function))
