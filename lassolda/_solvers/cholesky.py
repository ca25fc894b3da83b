"""An upper Cholesky factor U, of order k, that gains and loses columns in O(k²)."""

import math

from numba import uintp

from .._data.jit import kernel
from .._types import Array


@kernel
def solve_lower(U: Array, k: int, v: Array) -> None:
    """Overwrite v with U⁻ᵀv."""
    for i in range(k):
        pivot = v[i] / U[i, i]
        v[i] = pivot
        for j in range(uintp(i + 1), uintp(k)):
            v[j] -= pivot * U[i, j]


@kernel
def solve_upper(U: Array, k: int, v: Array) -> None:
    """Overwrite v with U⁻¹v."""
    for i in range(k - 1, -1, -1):
        total = 0.0
        for j in range(uintp(i + 1), uintp(k)):
            total += U[i, j] * v[j]
        v[i] = (v[i] - total) / U[i, i]


@kernel
def append(U: Array, order: Array, k: int, gram: Array, new: int, v: Array) -> bool:
    """Add column `new` of the Gram matrix, unless it depends on those in `order`.

    Either way, v is left holding U⁻ᵀ gram[order, new].
    """
    for i in range(k):
        v[i] = gram[new, order[i]]
    solve_lower(U, k, v)
    remainder = gram[new, new]
    for i in range(k):
        remainder -= v[i] * v[i]
    if k == len(U) or remainder <= 1e-13 * gram[new, new]:
        return False
    for i in range(k):
        U[i, k] = v[i]
    U[k, k], order[k] = math.sqrt(remainder), new
    return True


@kernel
def remove(U: Array, order: Array, k: int, position: int) -> None:
    """Delete one column, and restore the triangle by Givens rotations."""
    for i in range(k):
        for j in range(uintp(max(position, i - 1)), uintp(k - 1)):
            U[i, j] = U[i, j + uintp(1)]
    for i in range(position, k - 1):
        order[i] = order[i + 1]
        length = math.hypot(U[i, i], U[i + 1, i])
        cos, sin = U[i, i] / length, U[i + 1, i] / length
        for j in range(uintp(i), uintp(k - 1)):
            upper, lower = U[i, j], U[i + 1, j]
            U[i, j], U[i + 1, j] = cos * upper + sin * lower, cos * lower - sin * upper
