"""Coordinate descent for the weighted Lasso, on a Gram matrix."""

import numpy as np
from numba import uintp

from .._data.jit import kernel
from .._types import Array
from .kernels import NOISE


@kernel
def descend(
    gram: Array,
    correlations: Array,
    target_norm: float,
    levels: Array,
    B: Array,
    relaxation: float,
    fall: float,
    allowed: float,
    sweeps: int,
) -> tuple[float, int]:
    """Move B, of shape (m, d), towards the minimum of ‖T − AB‖²/2 + Σⱼ levelsⱼ‖Bⱼ‖.

    Returns the last sweep's largest change of a row's own gradient, or 0 if that is
    `allowed` or mere rounding. It stops then, or at `fall` times the first sweep's.
    Also returns how many of the `sweeps` are left.
    """
    (m, d), noise = B.shape, target_norm
    gradient, z = np.empty((d, m)), np.empty(d)
    for j in range(m):
        for c in range(d):
            gradient[c, j] = correlations[j, c]
    for j in range(m):
        for c in range(d):
            noise += abs(B[j, c]) * np.sqrt(gram[j, j] / d)
            for k in range(uintp(m if B[j, c] else 0)):
                gradient[c, k] -= B[j, c] * gram[j, k]
    noise, enough, error = NOISE * noise / 4, 0.0, np.inf
    while sweeps:
        sweeps -= 1
        change = error = 0.0
        for j in range(m):
            square, length, curvature = (
                0.0,
                np.sqrt(gram[j, j]),
                gram[j, j] / relaxation,
            )
            for c in range(d):
                z[c] = gradient[c, j] + curvature * B[j, c]
                square += z[c] * z[c]
            excess, shrink = np.sqrt(square) - levels[j], 0.0
            if excess > noise * length:
                shrink = excess / (np.sqrt(square) * curvature)
            for c in range(d):
                step, B[j, c] = shrink * z[c] - B[j, c], shrink * z[c]
                if step:
                    change = max(change, abs(step) * length)
                    error = max(error, abs(step) * gram[j, j])
                    for k in range(uintp(m)):
                        gradient[c, k] -= step * gram[j, k]
        if change <= noise or error <= allowed:
            return 0.0, sweeps
        enough = enough or fall * change
        if change <= enough:
            break
    return error, sweeps
