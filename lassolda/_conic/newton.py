"""Takes an approximate solution of a cone program to the last digit.

x and z are optimal exactly when Qx + c + Aᵀz = 0 and z = Π(z + Ax − b), where Π
projects on K*. The semismooth Newton method solves these equations. Its linear
algebra is in floats, but its residuals are in the program's own arithmetic, and so
is the accuracy that it reaches.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.sparse.linalg import splu

from .._types import Array
from .entries import Entries
from .program import Program, sizes

# Keeps the system invertible where the solution is not unique.
_DAMPING = 1e-10


class Polished(NamedTuple):
    """x and z, their largest residual, and whether that is all rounding."""

    x: Array
    z: Array
    error: float = np.inf
    settled: bool = False


class _Point(NamedTuple):
    x: Array
    z: Array
    v: Array
    projected: Array
    residual: Array
    error: float


def polish(program: Program, x: Array, z: Array) -> Polished:
    """The solution near x and z, which should be of order one."""

    def at(x: Array, z: Array) -> _Point:
        slack = program.b - program.A @ x
        v = z - slack
        projected = program.project(v)
        # Where the two are equal, the first has not lost digits to z.
        primal = np.where(program.cones.largest(projected != v), z - projected, slack)
        residual = np.append(program.dual_residual(x, z), primal).astype(float)
        return _Point(x, z, v, projected, residual, abs(residual).max(initial=0))

    best = point = at(x, z)
    solve, n, stalls = None, len(x), 0
    noise = program.rounding * sizes(np.append(x, z)).max(initial=1)
    for _ in range(40):
        if point.error <= noise:
            found = _cleaned(program, point, noise)
            # A row whose terms are all small may need a step more than the others.
            if found.settled and program.violation(found.x) <= program.rounding:
                return found
        solve = solve or _factorised(program, point.v, point.projected)
        # There is no line search: on a small cone, a good step can raise the residual.
        move = program.numbers(solve(-point.residual))
        point, before = at(point.x + move[:n], point.z + move[n:]), point.error
        stalls = 0 if point.error < best.error / 2 else stalls + 1
        best = point if point.error <= max(best.error, noise) else best
        if stalls > 4 or not point.error < 1e100:
            break
        # A factorisation is kept for as long as it gains digits quickly.
        solve = solve if point.error <= before / 1e3 else None
    return _cleaned(program, best, noise)


def approach(
    program: Program, x: Array, z: Array, softness: float
) -> tuple[Array, Array]:
    """One step of the augmented Lagrangian method, which converges from anywhere.

    It minimises the objective plus softness·‖Π(z + (Ax − b)/softness)‖²/2. That is
    convex, so an exact line search takes each Newton step just across the constraint
    that stops it, where a search on the residual would stall before it.
    """
    v = z + (program.A @ x - program.b) / softness
    for _ in range(20):
        z = program.project(v)
        gradient = program.dual_residual(x, z)
        if (
            abs(gradient) <= program.rounding / 4 / softness * program.dual_terms(x, z)
        ).all():
            break
        dx = _factorised(program, v, z, softness)(np.append(-gradient, 0 * z))[: len(x)]
        dv = program.A @ dx / softness
        length = _line_search(
            program, v, dv, softness, gradient @ dx, dx @ (program.Q @ dx)
        )
        if not length:
            break
        x, v = x + length * dx, v + length * dv
    return x, program.project(v)


def _line_search(
    program: Program, v: Array, dv: Array, softness: float, start: Any, curvature: Any
) -> float:
    """Where the slope of the augmented Lagrangian, which is `start` at 0, vanishes."""
    z = program.project(v)

    def slope(t: float) -> float:
        return start + t * curvature + softness * dv @ (program.project(v + t * dv) - z)

    if not start < 0:
        return 0.0
    end = next((t for t in 16.0 ** np.arange(4) if slope(t) > 0), None)
    return brentq(slope, 0, end, xtol=1e-30, rtol=1e-12, disp=False) if end else 1.0


def _cleaned(program: Program, point: _Point, noise: float) -> Polished:
    x = np.where(sizes(point.x) <= noise, 0 * point.x, point.x)
    # The projection of v has the zeros, but z has not lost digits to Ax − b.
    idle = ~program.cones.largest(point.projected != 0)
    z = program.project(np.where(idle, 0 * point.z, point.z))
    z, unmet = program.without_noise(x, z, noise)
    return Polished(x, z, point.error, point.error <= noise and not unmet.any())


def _factorised(
    program: Program, v: Array, projected: Array, softness: float = 0.0
) -> Callable[[Array], Array]:
    """The inverse of the Jacobian of the equations, or of a step of `approach`."""
    A, (m, n) = program.A, program.A.shape
    J, U, weights = program.cones.jacobian(v, projected)
    diagonal = np.repeat([_DAMPING, softness or 1 + _DAMPING, 1], [n, m, len(weights)])
    parts = [
        Entries.diagonal(diagonal).part(),
        program.Q.part(),
        A.T.part(0, n),
        Entries.of(J @ A.csr).part(n, 0, -1),
    ]
    if not softness:
        parts += [Entries.of(J).part(n, n, -1), U.T.part(n + m, n, -1)]
    if len(weights):  # the last unknowns are Uᵀ(dz + A·dx)
        parts += [
            U.part(n, n + m, -weights[U.columns]),
            Entries.of(U.T.csr @ A.csr).part(n + m, 0, -1),
        ]
    try:
        solve = _inverse(Entries.gather(parts, (len(diagonal),) * 2))
    except RuntimeError:  # it is singular, so there is no step to take
        return lambda values: 0 * values
    return lambda values: np.nan_to_num(solve(np.append(values, 0 * weights))[: n + m])


def _inverse(system: Entries) -> Callable[[Array], Array]:
    """By a sparse LU. Unknowns that meet very many others go last."""

    def factorised(entries: Entries, order: str) -> Any:
        return splu(entries.T.csr.T, order, diag_pivot_thresh=1e-3)

    degrees = np.bincount(np.append(system.rows, system.columns))
    hubs = degrees > 1000
    if not hubs.any():
        return factorised(system, "MMD_AT_PLUS_A").solve
    # The minimum degree ordering would spend seconds on them.
    place = np.empty(len(hubs), dtype=int)
    place[~hubs] = factorised(system.take(~hubs, ~hubs), "MMD_AT_PLUS_A").perm_c
    place[hubs] = np.arange(np.count_nonzero(~hubs), len(hubs))
    moved = Entries(
        place[system.rows], place[system.columns], system.values, system.shape
    )
    lu, order = factorised(moved, "NATURAL"), place.argsort()
    return lambda values: lu.solve(values[order])[place]
