"""The compiled parametric simplex for the Dantzig problem on a Gram matrix G.

Side 0 is the primal, x = β, with |δ − Gβ| ≤ α. Side 1 is the dual, x = −u, with
|Gu| ≤ weights. Each side's constraints are tight on the other's basic variables,
so one routine pivots for either: tightening α is the dual simplex, and pricing in
new columns is the primal simplex.
"""

import numpy as np
from numba import uintp

from .._data.jit import kernel
from .._types import Array
from .kernels import NOISE, combine, first_tight, loosen

OPTIMAL, PAUSED, UNBOUNDED = 0, 1, 2
_PIVOT_TOLERANCE = 1e-11


@kernel
def slide(
    gram: Array,
    norms: Array,
    side: int,
    x: Array,
    signs: Array,
    values: Array,
    bounds: Array,
    basis: Array,
    inverse: Array,
    k: int,
    budget: int,
    ray: Array,
) -> tuple[int, int, int]:
    """Pivot until |values[side]| ≤ bounds[side], keeping the other side feasible.

    `x`, `signs` (of the basic x), `values` (δ − Gβ and Gu), `bounds` and `basis`
    have a row for each side. `inverse` is that of G[basis[other], basis[side]], of
    order k. Returns a status, k and the budget of pivots left; if UNBOUNDED, `ray`
    is a direction in which the other side's x improves for ever.
    """
    m, other = len(norms), 1 - side
    own, tight = basis[side], basis[other]
    # A constraint is tight on the side of polarity × its multiplier's sign.
    polarity = 1.0 if side else -1.0
    slack, fall = np.empty(m), np.empty(m)
    work, move = np.empty(m + 1), np.empty(m + 1)
    row, column = np.empty(m + 1), np.empty(m + 1)
    positions = np.empty(m + 1, np.intp)
    for i in range(m + 1):
        positions[i] = i
    loosen(values[side], bounds[side], slack)
    while True:
        size = 0.0
        for i in range(k):
            j = tight[i]
            work[i] = values[side, j] - polarity * signs[other, j] * bounds[side, j]
            size += norms[own[i]] * abs(x[side, own[i]])
        _multiply(inverse, k, work, move)
        combine(gram, own, move, k, fall)
        for i in range(k):
            size += norms[own[i]] * abs(move[i])
        noise = NOISE * size
        step, new_row = first_tight(
            values[side], fall, bounds[side], slack, signs[other], norms, noise
        )
        zeroed = -1
        for i in range(k):
            j = own[i]
            start, rate = (
                max(signs[side, j] * x[side, j], 0.0),
                -signs[side, j] * move[i],
            )
            if (rate - start) * norms[j] > noise and start <= step * rate:
                step, zeroed = start / rate, i
        direction = polarity if values[side, new_row] > fall[new_row] else -polarity
        for i in range(k):
            x[side, own[i]] += step * move[i]
        for j in range(m):
            values[side, j] -= step * fall[j]
            slack[j] *= 1 - step
        if zeroed < 0 and new_row < 0:
            return OPTIMAL, k, budget
        if budget <= 0:
            return PAUSED, k, budget
        budget -= 1

        # The event frees the other side to move along a ray.
        if zeroed >= 0:
            rows, released = k, own[zeroed]
            direction = polarity * signs[side, released]
            for i in range(k):
                row[i] = inverse[zeroed, i]
        else:
            rows, released, tight[k], row[k] = k + 1, -1, new_row, -1.0
            for i in range(k):
                work[i] = gram[new_row, own[i]]
            combine(inverse, positions, work, k, row[:k])
        for i in range(rows):
            move[i] = -direction * row[i]
        combine(gram, tight, move, rows, fall)
        length, emptied, new_column = _ratio_test(
            norms, side, x, signs, values, bounds, tight, k, rows, move, fall, released
        )
        if length == np.inf:
            for i in range(rows):
                ray[tight[i]] = move[i]
            return UNBOUNDED, k, budget
        for i in range(rows):
            x[other, tight[i]] += length * move[i]
        for j in range(m):
            values[other, j] -= length * fall[j]

        if zeroed >= 0:
            x[side, released] = signs[side, released] = 0.0
        else:
            signs[other, new_row] = direction
        if emptied >= 0:
            j = tight[emptied]
            x[other, j] = signs[other, j] = 0.0
            slack[j] = max(abs(values[side, j]) - bounds[side, j], 0.0)
            pivot = row[emptied]
            for i in range(k):
                column[i] = inverse[i, emptied]
        else:
            signs[side, new_column] = polarity * np.sign(fall[new_column])
            pivot = -direction * fall[new_column]
            for i in range(k):
                work[i] = gram[new_column, tight[i]]
            _multiply(inverse, k, work, column)
            own[k], column[k] = new_column, -1.0
        k = _exchange(inverse, k, own, tight, column, row, pivot, zeroed, emptied)


@kernel
def drifted(values: Array, bounds: Array, signs: Array) -> bool:
    """Whether a constraint that should be tight has left its positive bound."""
    for side in range(2):
        for j in range(values.shape[1]):
            bound = bounds[side, j] if signs[1 - side, j] else 0.0
            if bound and abs(abs(values[side, j]) - bound) > _PIVOT_TOLERANCE * bound:
                return True
    return False


@kernel
def _ratio_test(
    norms: Array,
    side: int,
    x: Array,
    signs: Array,
    values: Array,
    bounds: Array,
    tight: Array,
    k: int,
    rows: int,
    move: Array,
    fall: Array,
    released: int,
) -> tuple[float, int, int]:
    """How far the other side can move, and the variable or constraint that stops it.

    Each is granted rounding's worth of room, so that ties go to the larger pivot.
    """
    other, speed, size = 1 - side, 0.0, 0.0
    for i in range(rows):
        speed += norms[tight[i]] * abs(move[i])
        size += norms[tight[i]] * abs(x[other, tight[i]])
    least, length, emptied, entering = np.inf, np.inf, -1, -1
    smallest, noise = _PIVOT_TOLERANCE * speed, NOISE * size
    for i in range(k):
        j = tight[i]
        rate = -signs[other, j] * move[i] * norms[j]
        room = max(signs[other, j] * x[other, j], 0.0) * norms[j]
        if rate > smallest and room + noise < least * rate:
            least, length, emptied = (room + noise) / rate, room / rate, i
    for j in range(len(norms)):
        rate = abs(fall[j])
        room = max(bounds[other, j] + np.copysign(1.0, fall[j]) * values[other, j], 0.0)
        granted = room + noise * norms[j]
        if granted < least * rate and rate > smallest * norms[j]:  # noqa: SIM102
            if signs[side, j] == 0 or j == released:
                least, length, emptied, entering = granted / rate, room / rate, -1, j
    return length, emptied, entering


@kernel
def _multiply(matrix: Array, k: int, v: Array, out: Array) -> None:
    for i in range(k):
        total = 0.0
        for j in range(uintp(k)):
            total += matrix[i, j] * v[j]
        out[i] = total


@kernel
def _exchange(
    inverse: Array,
    k: int,
    own: Array,
    tight: Array,
    column: Array,
    row: Array,
    pivot: float,
    zeroed: int,
    emptied: int,
) -> int:
    """Border the inverse, update it by rank one, and close up what left the basis."""
    height, width = k + (emptied < 0), k + (zeroed < 0)
    for i in range(k + 1):
        inverse[i, k] = inverse[k, i] = 0.0
    for i in range(height):
        factor = column[i] / pivot
        for j in range(uintp(width)):
            inverse[i, j] -= factor * row[j]
    if zeroed >= 0:
        height -= 1
        own[zeroed] = own[height]
        for j in range(width):
            inverse[zeroed, j] = inverse[height, j]
    if emptied >= 0:
        tight[emptied] = tight[height]
        for i in range(height):
            inverse[i, emptied] = inverse[i, height]
    return height
