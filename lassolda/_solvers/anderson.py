"""Anderson's acceleration of many fixed-point iterations w ← g(w), for 0 ≤ w ≤ top.

The last few steps give a linear model of the change g(w) − w, and the next w is where
that model is least. Only short jumps are taken, so that the iteration still ends where
the plain one would, but for rare close calls.
"""

import numpy as np

from .._data.jit import kernel
from .._types import Array

# The steps that are remembered, and the longest jump, as a share of the top.
DEPTH, _REACH = 6, 0.05


@kernel
def extrapolate(
    which: Array,
    ahead: Array,
    tops: Array,
    weights: Array,
    history: Array,
    depths: Array,
) -> None:
    """Move weights[which] to `ahead`, which is g there, and on towards a fixed point.

    `history`, of shape (m, DEPTH + 1, 2, s), holds each last change and its g, and then
    differences of such pairs. `depths`, at first 0, says which row is written next.
    """
    s = weights.shape[1]
    jump = np.empty(s)
    for row, i in enumerate(which):
        past, depth, reach, size = history[i], depths[i], _REACH * tops[i], 0.0
        for j in range(s):
            change = ahead[row, j] - weights[i, j]
            past[depth, 0, j] = change - past[0, 0, j]
            past[depth, 1, j] = ahead[row, j] - past[0, 1, j]
            past[0, 0, j], past[0, 1, j], jump[j] = change, ahead[row, j], 0.0
            size = max(size, abs(change))
        depths[i] = 1
        if not depth or size >= reach:
            depth = 0
        elif _orthonormalise(past, depth):
            depths[i] = depth % DEPTH + 1
        else:
            depth -= 1
        for k in range(1, depth + 1):
            _subtract(jump, _dot(past[k, 0], past[0, 0]), past[k, 1])
        longest = reach
        for j in range(s):
            longest = max(longest, abs(jump[j]))
        # A jump back against the change would lead to a saddle, so go the other way.
        back = _dot(jump, past[0, 0]) < -_dot(past[0, 0], past[0, 0])
        factor = (-reach if back else reach) / longest
        for j in range(s):
            weights[i, j] = min(max(ahead[row, j] + factor * jump[j], 0.0), tops[i])


@kernel
def _orthonormalise(past: Array, last: int) -> bool:
    """One step of Gram–Schmidt on the changes. Returns whether the last is new."""
    change, value = past[last, 0], past[last, 1]
    before = _dot(change, change)
    for k in range(1, last):
        share = _dot(past[k, 0], change)
        _subtract(change, share, past[k, 0])
        _subtract(value, share, past[k, 1])
    length = np.sqrt(_dot(change, change))
    for j in range(len(change)):
        change[j], value[j] = change[j] / length, value[j] / length
    return length**2 > 1e-6 * before


@kernel
def _subtract(u: Array, share: float, v: Array) -> None:
    for j in range(len(u)):
        u[j] -= share * v[j]


@kernel
def _dot(u: Array, v: Array) -> float:
    total = 0.0
    for j in range(len(u)):
        total += u[j] * v[j]
    return total
