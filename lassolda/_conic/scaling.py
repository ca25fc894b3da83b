"""Units for the variables and rows of a compiled declaration.

Cones are closed under scaling, so this suits any function, homogeneous or not. All
factors are powers of two, and change no digit.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from .._types import Array
from .cones import Cones
from .entries import Entries
from .program import power_of_two
from .projections import EXP, POWER, SOC


def depths(A: Entries, cones: Cones, primary: Array) -> Array:
    """How many cones lie between each variable and the `primary` ones; inf if no path.

    CVXPY gives each atom a variable, so depth runs from arguments to results.
    """
    shape = len(cones), A.shape[1]
    incidence = Entries(cones.owners[A.rows], A.columns, A.sizes.values, shape)
    depth, reached, level = np.where(primary, 0, np.inf), primary, 0
    while reached.any():
        reached = (incidence.T @ (incidence @ reached > 0) > 0) & np.isinf(depth)
        depth[reached] = level = level + 1
    return depth


def equilibrate(
    A: Entries, b: Array, cones: Cones, units: Array, depth: Array
) -> tuple[Array, Any]:
    """Units for all variables, from those at depth 0, and a map of K onto itself.

    A cone uᵃv¹⁻ᵃ ≥ ‖w‖ may scale u and v apart. Without that, the square of a small
    number would be lost beside the constant 1 in CVXPY's form of it.
    """
    units = _propagated(A, b, cones, units, depth)
    split, skewed = _sides(A, b, cones)
    parts = [A.part(), (np.flatnonzero(b), A.shape[1], b[b != 0])]
    Ab = Entries.gather(parts, (len(b), A.shape[1] + 1))
    Ab = (Entries.of(split @ Ab.csr) if len(skewed) else Ab).sizes
    if len(skewed):
        units = units * _balancing(Ab, cones, skewed, np.append(units, 1), depth > 0)
    units = power_of_two(units)

    # A bound says nothing of the size of what it bounds.
    counted = (Ab.columns < len(units)) | (cones.kinds[cones.owners[Ab.rows]] > SOC)
    counted |= np.isin(cones.owners[Ab.rows], skewed)
    loads = _peaks(
        Ab.rows, Ab.values * np.append(units, 1)[Ab.columns] * counted, len(b)
    )
    u, a = cones.starts[skewed], cones.exponents[skewed]
    tilt = power_of_two(np.sqrt(loads[u + 1] / loads[u]))
    loads[u] = loads[u + 1] = loads[u] ** a * loads[u + 1] ** (1 - a)
    loads = cones.largest(loads)
    factors = 1 / power_of_two(np.where(loads > 0, loads, 1))
    factors[u] *= tilt ** (2 * (1 - a))
    factors[u + 1] /= tilt ** (2 * a)
    scaling = sparse.diags_array(factors, format="csr")
    if not len(skewed):
        return units, scaling
    merge = split.copy()
    merge.data = np.sign(merge.data)
    return units, merge @ scaling @ split


def _peaks(places: Array, values: Array, count: int) -> Array:
    peaks = np.zeros(count)
    np.maximum.at(peaks, places, values)
    return peaks


def _propagated(
    A: Entries, b: Array, cones: Cones, units: Array, depth: Array
) -> Array:
    """Each variable takes the geometric mean of what the cones before it hold."""
    units, owners = units * (depth == 0), cones.owners[A.rows]
    constants = _peaks(cones.owners, abs(b), len(cones)) * (cones.kinds == EXP)
    for level in range(1, int(depth[depth < np.inf].max()) + 1):
        loads = _peaks(owners, A.sizes.values * units[A.columns], len(cones))
        new = (depth[A.columns] == level) & (loads[owners] > 0)
        asked = np.log(np.maximum(loads, constants)[owners[new]] / A.sizes.values[new])
        totals, counts = (
            np.bincount(A.columns[new], w, len(units)) for w in (asked, None)
        )
        units[counts > 0] = np.exp(totals[counts > 0] / counts[counts > 0])
    return np.where(units > 0, units, 1)


def _sides(A: Entries, b: Array, cones: Cones) -> tuple[Any, Array]:
    """The map that turns (u + v, u − v, w) into (u, v, w), and the cones with sides.

    Those are power cones, and second-order cones whose u and v share no variable.
    """
    candidates = np.flatnonzero((cones.kinds == SOC) | (cones.kinds == POWER))
    if not len(candidates):
        return None, candidates
    candidates = candidates[cones.sizes[candidates] > 2]
    Ab = sparse.hstack([A.csr, sparse.csr_array(b[:, None])], format="csr")
    first, second = Ab[cones.starts[candidates]], Ab[cones.starts[candidates] + 1]
    u, v, unequal, first, second = (
        abs(rows).sum(axis=1) > 0
        for rows in (
            first + second,
            first - second,
            abs(first) - abs(second),
            first,
            second,
        )
    )
    rotated = (cones.kinds[candidates] == SOC) & u & v & ~unequal
    power = (cones.kinds[candidates] == POWER) & first & second
    i, every = cones.starts[candidates[rotated]], np.arange(len(b))
    parts = [(every, every, 1.0), (i, i, -0.5), (i + 1, i + 1, -1.5)]
    parts += [(i, i + 1, 0.5), (i + 1, i, 0.5)]
    return Entries.gather(parts, (len(b),) * 2).csr, candidates[rotated | power]


def _balancing(
    Ab: Entries, cones: Cones, skewed: Array, units: Array, free: Array
) -> Array:
    """The least change of the `free` units after which uᵃv¹⁻ᵃ is the size of w."""
    mine = np.isin(cones.owners[Ab.rows], skewed)
    rows, columns = Ab.rows[mine], Ab.columns[mine]
    owners = cones.owners[rows]
    side, a = np.minimum(rows - cones.starts[owners], 2), cones.exponents[owners]
    shares = (
        np.choose(side, [a, 1 - a, -1])
        / np.bincount(3 * owners + side)[3 * owners + side]
    )
    whole = np.bincount(owners, side == 2, len(cones)) > 0
    shares *= whole[owners]
    excess = np.bincount(
        owners, shares * np.log(Ab.values[mine] * units[columns]), len(cones)
    )
    effects = Entries(owners, columns, shares, (len(cones), len(units)))
    effects = effects.csr[:, :-1] * free
    return np.exp(-lsqr(effects, excess, iter_lim=100)[0])
