"""Feasibility and duality gap of the Dantzig problem under weighted ℓ1.

With S = Σ + ρI, any u with |Su| ≤ weights bounds the optimum from below by
δᵀu − α‖u‖₁. One with Su = 0 and a positive bound proves infeasibility.
"""

from typing import NamedTuple

import numpy as np

from .._data.base import Data
from .._points import Points
from .._results import Certificate
from .._types import Array
from .products import (
    EPS,
    ROUNDING,
    fitted,
    notable_products,
    ratio,
    times,
)


class Figures(NamedTuple):
    """What is known of m points. Each has shape (m,)."""

    objectives: Array
    gaps: Array
    breaches: Array
    violations: Array
    lower_bounds: Array


def certify(
    data: Data,
    weights: Array,
    ridge: float,
    alphas: Array,
    points: Points,
    duals: Points,
    tol: float,
) -> tuple[Array, list[Certificate]]:
    """The objective and the certificate of each point, given any dual points."""
    figures = [
        _figures(data, weights, ridge, alphas[at], points.pick(at), duals.pick(at))
        for at in batches(data, len(alphas))
    ]
    return verdict(figures, tol)


def batches(data: Data, count: int) -> list[slice]:
    """Runs of points whose scores, of n entries each, take little room beside X."""
    n, p = data.shape
    width = max(2**18 // n, min(p // 16, 8), 1)
    return [slice(first, first + width) for first in range(0, count, width)]


def verdict(batched: list[Figures], tol: float) -> tuple[Array, list[Certificate]]:
    """Objectives and certificates. The gap of an infeasible point is infinite."""
    objectives, gaps, breaches, violations, bounds = np.hstack(batched)
    gaps = np.where(breaches <= tol, gaps, np.inf)
    figures = np.transpose([gaps, violations, bounds])
    figures = np.where(np.isnan(figures), [np.inf, np.inf, 0], figures)
    return objectives, [
        Certificate(gap, violation, tol, "duality", bound)
        for gap, violation, bound in figures.tolist()
    ]


def _figures(
    data: Data,
    weights: Array,
    ridge: float,
    alphas: Array,
    points: Points,
    duals: Points,
) -> Figures:
    R, u = data.covariance.factor, duals.values[..., 0]
    norms, scores = np.sqrt(data.covariance.diagonal() + ridge), fitted(R, duals)
    length = np.sqrt((scores**2).sum(axis=(1, 2)) + ridge * (u**2).sum(axis=1))
    # What cancels in the scores is lost, and counts against u. So no part of u in the
    # null space can buy room. Only a weight of zero must be met to that rounding.
    lost = EPS * np.abs(u) @ norms[duals.features]
    room = weights - norms * (lost - ROUNDING * length).max(initial=0)
    kept = np.union1d(points.features, duals.features)
    rows, Su = notable_products(R, norms, scores, np.ones(len(u)), room, kept)
    Su, w = np.abs(Su + ridge * duals.on(rows))[..., 0], weights[rows]
    noise = ROUNDING * length[:, None] + np.outer(lost, np.where(w > 0, -1, 4))
    scaling, allowed = dual_scaling(Su, w, noise * norms[rows])

    sizes = np.abs(points.on(rows)[..., 0])
    primal = times(sizes, w).sum(axis=1)
    gains = u * (data.delta[duals.features] - alphas[:, None] * np.sign(u))
    dual = scaling * (gains.sum(axis=1) - EPS * np.abs(gains).sum(axis=1))
    dual = np.maximum(dual - (allowed * sizes).sum(axis=1), 0)
    violations = infeasibility(data, ridge, alphas, points)
    gaps = ratio(np.abs(primal - dual), np.maximum(primal, dual))
    return Figures(primal, gaps, violations, violations, dual)


def dual_scaling(sizes: Array, bounds: Array, noise: Array) -> tuple[Array, Array]:
    """The factor that brings each row of (m, s) sizes within bounds, but for noise.

    The noise shrinks with the sizes. Also returns the excess that it then excuses.
    """
    over = ~(sizes - noise <= bounds)
    scaling = np.where(over, ratio(bounds, sizes - noise), 1).min(axis=1, initial=1)
    return scaling, np.maximum(scaling[:, None] * sizes - bounds, 0)


def infeasibility(data: Data, ridge: float, alphas: Array, points: Points) -> Array:
    """The worst excess of |Sβ − δ| over α, each row over the size of its terms."""
    R, delta = data.covariance.factor, data.delta
    fits, norms = fitted(R, points), np.sqrt(data.covariance.diagonal())
    rows, residuals = notable_products(
        R, norms, fits, alphas, np.ones(len(delta)), points.features, delta
    )
    residuals = np.abs(residuals + ridge * points.on(rows))[..., 0]
    spread = np.linalg.norm(fits, axis=1) * norms[rows]
    terms = alphas[:, None] + np.abs(delta[rows]) + spread
    # What cancels in the candidate's own products is lost, and counts against it.
    mass = np.abs(points.values[..., 0]) @ norms[points.features]
    excess = np.maximum(residuals - alphas[:, None], 0) + EPS * np.outer(
        mass, norms[rows]
    )
    return ratio(excess, terms).max(1, initial=0)


def proves_floor(
    data: Data, alpha: float, floor: float, witness: Array, scores: Array
) -> bool:
    """Whether, with no ridge, the least feasible α is `floor`, and is above `alpha`.

    From below, Rw = 0 but for rounding, and δᵀw = floor·‖w‖₁. From above,
    ‖δ − Rᵀz‖∞ = floor for the scores z.
    """
    R, delta, length = data.covariance.factor, data.delta, np.abs(witness).sum()
    size = np.abs(witness) @ np.sqrt(data.covariance.diagonal())
    null = np.linalg.norm(fitted(R, Points.of(witness))) <= 1e-11 * size
    gain = delta @ witness - ROUNDING * np.abs(delta) @ np.abs(witness)
    reached = np.abs(delta - R.tdot(scores)).max() <= floor * (1 + 1e-9)
    return bool(null and reached and gain > max(alpha, floor * (1 - 1e-9)) * length)
