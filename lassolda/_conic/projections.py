"""Compiled projections on dual cones, and coordinate descent that is made of them."""

import math

import numpy as np

from .._data.jit import kernel
from .._types import Array

ZERO, NONNEG, SOC, PSD, EXP, POWER = range(6)


@kernel
def project_all(kinds: Array, starts: Array, exponents: Array, v: Array) -> None:
    """Project v on every dual cone but the semidefinite ones, in place."""
    for k in range(len(kinds)):
        if kinds[k] == NONNEG:
            v[starts[k]] = max(v[starts[k]], 0.0)
        elif kinds[k] != ZERO:
            _project(kinds[k], exponents[k], v[starts[k] : starts[k + 1]])


@kernel
def _project(kind: int, a: float, v: Array) -> None:
    if kind == SOC:
        radius = 0.0
        for i in range(1, len(v)):
            radius += v[i] * v[i]
        radius = math.sqrt(radius)
        if radius > v[0]:
            v[0] = max(v[0] + radius, 0.0) / 2
            for i in range(1, len(v)):
                v[i] *= v[0] / radius if v[0] else 0.0
    elif kind != PSD:
        # Moreau: the projections of v on K* and of −v on K differ by v.
        x, y, z = -v[0], -v[1], -v[2]
        x, y, z = _on_exponential(x, y, z) if kind == EXP else _on_power(x, y, z, a)
        v[0], v[1], v[2] = v[0] + x, v[1] + y, v[2] + z


@kernel
def _on_exponential(x: float, y: float, z: float) -> tuple[float, float, float]:
    """The nearest point with y·exp(x/y) ≤ z.

    The given one is s·(ρ, 1, eᵖ) + t·(1, 1 − ρ, −e⁻ᵖ), a ray plus its normal, for one
    ρ at which s and t are positive (Friberg).
    """
    if y > 0 and y * math.exp(x / y) <= z:
        return x, y, z
    if x > 0 and x * math.exp(y / x - 1) <= -z:
        return 0.0, 0.0, 0.0
    low = max(1 - y / x if x > 0 else -np.inf, x / y if y < 0 else -np.inf)
    high = min(1 - y / x if x < 0 else np.inf, x / y if y > 0 else np.inf)
    if (x <= 0 and y <= 0) or low > 300:
        return min(x, 0.0), 0.0, max(z, 0.0)
    if high < -300:
        return x, y, max(z, 0.0)
    low, high, rho = max(low, -300.0), min(high, 300.0), 0.0
    for _ in range(66):
        rho = (low + high) / 2
        height = ((rho - 1) * x + y) * math.exp(rho) - (x - rho * y) * math.exp(-rho)
        low, high = (low, rho) if height > z * (rho * rho - rho + 1) else (rho, high)
    rise = math.exp(rho)
    s = max(x * rho + y + z * rise, 0.0) / (rho * rho + 1 + rise * rise)
    return s * rho, s, s * rise


@kernel
def _on_power(x: float, y: float, z: float, a: float) -> tuple[float, float, float]:
    """The nearest point with xᵃy¹⁻ᵃ ≥ |z|, by bisection on its |z| (Hien)."""
    if min(x, y) >= 0 and x**a * y ** (1 - a) >= abs(z):
        return x, y, z
    if max(x, y) <= 0 and (-x / a) ** a * (-y / (1 - a)) ** (1 - a) >= abs(z):
        return 0.0, 0.0, 0.0
    low, high, u, v = 0.0, abs(z), x, y
    for _ in range(64):
        r = (low + high) / 2
        u, v = _root(x, a * r * (abs(z) - r)), _root(y, (1 - a) * r * (abs(z) - r))
        low, high = (r, high) if u**a * v ** (1 - a) > r else (low, r)
    return u, v, math.copysign(low, z)


@kernel
def _root(b: float, c: float) -> float:
    """The root of u² − bu − c that is not negative, with no cancellation."""
    far = (abs(b) + math.sqrt(b * b + 4 * c)) / 2
    return far if b >= 0 else c / far


@kernel
def descend(
    A: tuple[Array, Array, Array],
    touching: tuple[Array, Array],
    cones: tuple[Array, Array, Array],
    curvatures: Array,
    slack: Array,
    allowance: Array,
    sweeps: int,
    pending: Array,
    z: Array,
    residual: Array,
) -> None:
    """Lower ‖residual‖²/2 + slackᵀz over z in K*, where residual = gradient + Aᵀz.

    This is Hildreth's method. It visits the `pending` cones alone, and makes a cone
    pending when a variable of it moves by more than its `allowance`. It stops when
    none is, or when the residual has settled away from zero.

    Parameters
    ----------
    A : the row starts, columns and entries of the matrix
    touching : the starts and the indices of each variable's cones
    cones : their kinds, starts and exponents
    curvatures : for each cone, a bound on the square of its rows' norm
    """
    firsts, columns, entries = A
    kinds, starts, exponents = cones
    new, moves = np.empty(len(z)), np.zeros(len(residual))
    for sweep in range(sweeps):
        change = size = 0.0
        for k in range(len(kinds)):
            if not pending[k] or kinds[k] == PSD or not curvatures[k]:
                continue
            pending[k] = False
            for i in range(starts[k], starts[k + 1]):
                slope = slack[i]
                for e in range(firsts[i], firsts[i + 1]):
                    slope += entries[e] * residual[columns[e]]
                new[i] = z[i] - slope / curvatures[k]
            if kinds[k] == NONNEG:
                new[starts[k]] = max(new[starts[k]], 0.0)
            elif kinds[k] != ZERO:
                _project(kinds[k], exponents[k], new[starts[k] : starts[k + 1]])
            for i in range(starts[k], starts[k + 1]):
                step, z[i] = new[i] - z[i], new[i]
                for e in range(firsts[i], firsts[i + 1] if step else 0):
                    residual[columns[e]] += entries[e] * step
                    moves[columns[e]] += abs(entries[e] * step)
        for j in range(len(residual)):
            if moves[j] > allowance[j]:
                change, size = max(change, moves[j]), max(size, abs(residual[j]))
                moves[j] = 0.0
                for e in range(touching[0][j], touching[0][j + 1]):
                    pending[touching[1][e]] = True
        if not change or (sweep > 3 and change < 1e-3 * size):
            return
