"""Convex quadratic programs in non-negative variables, by an active set.

This one method finds Lasso and ROAD solutions, the direction of the Lasso path at a
knot, and the proofs of uniqueness.
"""

import numpy as np

from .._data.budget import Budget
from .._data.rational import inner, product, to_array, to_matrix
from .._types import Array
from .gram import ZERO


def minimise(
    H: Array, b: Array, free: Array, x: Array, active: list[int], budget: Budget
) -> Array | None:
    """A minimum of xᵀHx/2 − bᵀx with x ≥ 0 outside the mask `free`; None if unbounded.

    It starts from a feasible x that is zero outside `active`. H is positive
    semidefinite, but may be bordered by an equality that x satisfies: the multiplier
    is then a free and active variable. The columns of H that the result uses are
    independent.

    It cannot cycle. A variable joins only at the minimum of a face, where no active
    one is at its bound, so the next step has positive length and lowers the
    objective. No face is therefore minimised twice.
    """
    x = x.copy()
    while True:
        if not _settle(H, b, free, x, active, budget):
            return None
        active = [j for j in active if free[j] or x[j]]
        idle = [j for j in range(len(b)) if j not in active]
        if not idle:
            return x
        pulls = b[idle] - product(H[np.ix_(idle, active)], x[active])
        pulls = np.where(free[idle], abs(pulls), pulls)
        if pulls.max() <= 0:
            return x
        active.append(idle[pulls.argmax()])


def has_ray(H: Array, free: Array, budget: Budget) -> bool:
    """Whether Hd = 0 for some d ≠ 0 that is not negative outside the mask `free`."""
    active, zeros = np.flatnonzero(free).tolist(), np.full(len(H), ZERO)
    if to_matrix(H[np.ix_(active, active)]).rref()[1] < len(active):
        return True
    # Any such d now has a positive bounded entry, and so raises their sum for ever.
    return minimise(H, zeros + ~free, free, zeros, active, budget) is None


def _settle(
    H: Array, b: Array, free: Array, x: Array, active: list[int], budget: Budget
) -> bool:
    """Move x to the minimum of a face, dropping what stops it. False if unbounded."""
    while True:
        block, stops = H[np.ix_(active, active)], {}
        try:
            target = budget.solve(block, b[active])
        except ZeroDivisionError:
            direction, last = _null_vector(block)
            slope = inner(b[active], direction)
            if slope == 0:  # the objective is flat this way, so shed the last column
                slope = -x[active[last]] or 1
                stops[last] = abs(x[active[last]])
            direction = direction if slope > 0 else -direction
        else:
            if (free[active] | (target >= 0)).all():
                x[active] = target
                return True
            direction = target - x[active]
        for i in np.flatnonzero(~free[active] & (direction < 0)).tolist():
            stops[i] = -x[active[i]] / direction[i]
        if not stops:
            return False
        first = min(stops, key=stops.__getitem__)
        x[active] += stops[first] * direction
        del active[first]


def _null_vector(A: Array) -> tuple[Array, int]:
    """A d with Ad = 0, and its last non-zero entry, a 1 that is as early as can be."""
    echelon = to_array(to_matrix(A).rref()[0])
    last = next(i for i in range(len(A)) if not echelon[i, i])
    d = -echelon[:, last]
    d[last] += 1
    return d, last
