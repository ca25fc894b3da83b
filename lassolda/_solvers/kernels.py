"""Compiled steps that the Lasso homotopy and the Dantzig simplex share.

Loop bounds are cast to unsigned so that LLVM can vectorise them.
"""

import numpy as np
from numba import uintp

from .._data.jit import kernel
from .._types import Array

NOISE = 8 * np.finfo(float).eps


@kernel
def combine(matrix: Array, rows: Array, coefs: Array, count: int, out: Array) -> None:
    """out = Σᵢ coefs[i] · matrix[rows[i]], over i < count."""
    width = uintp(len(out))
    for j in range(width):
        out[j] = 0.0
    for i in range(0, count - 3, 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        ca, cb, cc, cd = coefs[i], coefs[i + 1], coefs[i + 2], coefs[i + 3]
        for j in range(width):
            out[j] += (ca * matrix[a, j] + cb * matrix[b, j]) + (
                cc * matrix[c, j] + cd * matrix[d, j]
            )
    for i in range(count - count % 4, count):
        a, ca = rows[i], coefs[i]
        for j in range(width):
            out[j] += ca * matrix[a, j]


@kernel
def loosen(values: Array, bounds: Array, slack: Array) -> None:
    """Choose a slack with |values| < bounds + slack, for a homotopy to take away.

    It is in proportion to the bounds, as on the path in α, but for a jitter. That
    separates tied events, so that the homotopy cannot cycle.
    """
    ratio = 0.0
    for j in range(len(values)):
        if bounds[j] > 0:
            ratio = max(ratio, abs(values[j]) / bounds[j] - 1)
    for j in range(len(values)):
        jitter = 1 + 1e-6 * (1 + (j * 40503 & 65535) / 65536)
        slack[j] = max(ratio * bounds[j], abs(values[j]) - bounds[j]) * jitter


@kernel
def first_tight(
    values: Array,
    fall: Array,
    bounds: Array,
    slack: Array,
    signs: Array,
    norms: Array,
    noise: float,
) -> tuple[float, int]:
    """The least step t < 1 with |values − t·fall| = bounds + (1 − t)·slack, and where.

    Entries with a sign are tight already. An entry that would end within
    noise·norms of its bound, such as a duplicate of a tight one, is let through.
    """
    least, first = 1.0, -1
    for j in range(len(values)):
        end = values[j] - fall[j]
        excess = abs(end) - bounds[j]
        if excess > noise * norms[j] and signs[j] == 0:
            start = values[j] if end > 0 else -values[j]
            room = max(bounds[j] + slack[j] - start, 0.0)
            step = room / (room + excess)
            if step < least or first < 0:
                least, first = step, j
    return least, first
