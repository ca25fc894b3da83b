"""Duality gap and stationarity of Lasso-LDA under a sum of norms.

Write the objective as ‖T − AB‖²/2 + αP(B). Whatever θ is, no B brings it below

    D(θ) = ⟨θ, T⟩ − ‖θ‖²/2 − (αP)*(Aᵀθ),

and the two meet when θ is the optimal residual. So θ is the candidate's residual,
scaled until the conjugate is finite.

A threshold of zero can be met no more closely than rounding allows, so each product
aⱼᵀθ is given an allowance of 64ε‖aⱼ‖‖θ‖. The scaled θ is never longer than T, so that
allowance does not grow with the candidate. The rounding of the candidate's own
objective does, and it is added to the gap.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.base import Data
from .._penalties.concave import Concave
from .._penalties.norm import lengths as _row_norms
from .._penalties.norms import Norms
from .._points import Points
from .._results import Certificate
from .._types import Array
from .products import EPS, ROUNDING, fitted, notable_products, ratio, times

Verdict = tuple[Array, list[Certificate]]


class Audit(NamedTuple):
    """The figures of m points, and on some rows their thresholds and KKT errors."""

    objectives: Array
    lower_bounds: Array
    gaps: Array
    violations: Array
    rows: Array
    thresholds: Array
    errors: Array


def certify(
    data: Data,
    norms: Norms,
    alphas: Array,
    points: Points,
    tol: float,
    slopes: Points | None = None,
) -> Verdict:
    """The objective and the certificate of each point.

    Any bounds must admit zero. `slopes`, of shape (m, s, 1), replace α·weights on
    the features of `points`.
    """
    (n, p), (m, s, d) = data.design.shape, points.values.shape
    held = s if norms.groups is None else p
    width = max(2**19 // ((held + n) * d), min(20, p // (32 * d)), 1)
    objectives, certificates = [], []
    for first in range(0, m, width):
        part = slice(first, first + width)
        own = slopes and slopes.pick(part)
        found = _refined(data, norms, alphas[part], points.pick(part), own, tol)
        objectives.append(found.objectives)
        figures = np.transpose([found.gaps, found.violations, found.lower_bounds])
        certificates += [
            Certificate(gap, violation, tol, "duality", bound)
            for gap, violation, bound in figures.tolist()
        ]
    return np.concatenate(objectives), certificates


def certify_stationary(
    data: Data, penalty: Concave, alphas: Array, points: Points, tol: float
) -> Verdict:
    """As `certify`, for the claim that each point minimises its own tangent problem."""
    sizes, alpha = _row_norms(points.values), alphas[:, None]
    slopes = alpha * penalty.weights(sizes, alpha)
    at_zero = alphas * penalty.weights(np.zeros_like(alphas), alphas)
    l1, own = Norms(np.ones(data.shape[1])), Points(points.features, slopes[..., None])
    tangents, found = certify(data, l1, at_zero, points, tol, own)
    fits = tangents - (slopes * sizes).sum(axis=1)
    return fits + alphas * penalty.total(sizes, alpha), [*map(as_stationary, found)]


def as_stationary(tangent: Certificate) -> Certificate:
    """What the certificate of a tangent problem proves of the concave one."""
    violation = max(tangent.violation, tangent.gap or 0)
    return replace(
        tangent, gap=None, violation=violation, method="stationarity", lower_bound=None
    )


def _refined(
    data: Data,
    norms: Norms,
    alphas: Array,
    points: Points,
    slopes: Points | None,
    tol: float,
) -> Audit:
    """The audit by the residual and, where that is loose, by its projection."""
    r = fitted(data.design, points)
    np.subtract(data.target, r, out=r)
    found = audit(data, norms, alphas, points, r, r, slopes)
    loose = np.flatnonzero((found.gaps > tol) & (found.violations <= tol))
    if len(loose):
        theta = np.array([r[i] - _projection(data, found, i, r[i]) for i in loose])
        points, slopes = points.pick(loose), slopes and slopes.pick(loose)
        again = audit(data, norms, alphas[loose], points, r[loose], theta, slopes)
        better = again.gaps < found.gaps[loose]
        found.gaps[loose[better]] = again.gaps[better]
        found.lower_bounds[loose[better]] = again.lower_bounds[better]
    return found


@np.errstate(all="ignore")
def audit(
    data: Data,
    norms: Norms,
    alphas: Array,
    points: Points,
    r: Array,
    theta: Array,
    slopes: Points | None = None,
) -> Audit:
    """Judge points with residuals r by any dual points θ, both of shape (m, n, d)."""
    rows, G = _notable(data, norms, alphas, theta, points.features)
    norms, B, alpha = norms.restricted(rows), points.on(rows), alphas[:, None]
    sizes, products, lengths = _row_norms(B), _row_norms(G), data.deviations[rows]
    a, mu = _thresholds(alphas, norms.weights), alpha * norms.ridge
    if slopes is not None:
        a[:, np.searchsorted(rows, slopes.features)] = slopes.values[..., 0]
    costs = times(sizes, a).sum(axis=1) + mu[:, 0] / 2 * _dots(B, B)

    # The error is the distance of G from the subdifferential of αP at B.
    used = sizes > 0
    excess, thresholds = np.where(used, products, np.maximum(products - a, 0)), a
    curvatures = ratio(np.where(used, a, 0), sizes) + mu
    if norms.groups is not None:
        b, totals = alpha * norms.group_weights, _group_norms(norms, sizes)
        costs += (b * totals).sum(axis=1)
        curvatures += ratio(np.where(totals > 0, b, 0), totals)[:, norms.groups]
        absorbed = np.where(totals > 0, 0, _share_within(norms, excess, b))
        excess *= 1 - absorbed[:, norms.groups]
        thresholds = a + b[:, norms.groups]
    errors = G * ratio(excess, products)[..., None] - curvatures[..., None] * B
    if norms.is_bounded:
        # A gradient step, cut short by the bounds, also measures a breach of them.
        squares = np.where(lengths > 0, lengths**2, 1)[:, None]
        errors = errors.clip(*((bound[:, None] - B) * squares for bound in norms.box))
    thresholds = thresholds + mu * sizes
    scale = np.linalg.norm(data.target)
    terms = lengths * scale + np.where(np.isinf(norms.weights), 0, thresholds)
    violations = ratio(_row_norms(errors), terms).max(axis=1, initial=0)
    if (
        norms.is_bounded
    ):  # a row that is pressed against a bound has no equation to meet
        thresholds = np.maximum(thresholds, products)

    misfit, squares = _dots(r, r), _dots(theta, theta)
    products -= ROUNDING * np.outer(np.sqrt(squares), lengths)
    conjugate, most = _conjugate(norms, alpha, a, products.clip(0), G, sizes)
    # The conjugate is convex and zero at zero, so scaling θ scales it or better.
    gain = np.einsum("mnd,nd->m", theta, data.target) - conjugate
    s = np.minimum(ratio(gain.clip(0), squares), most)
    dual = np.fmax(s * (gain - s * squares / 2), 0)

    objectives = misfit / 2 + costs
    drift = 2 * EPS * (scale + sizes @ lengths)  # of the residual, by rounding
    rounding = drift * (np.sqrt(misfit) + drift / 2) + 2 * EPS * objectives
    gaps = np.fmin((np.abs(objectives - dual) + rounding) / (scale**2 / 2), np.inf)
    bounds = np.fmin(dual, objectives)
    return Audit(objectives, bounds, gaps, violations, rows, thresholds, errors)


def _conjugate(
    norms: Norms, alpha: Array, a: Array, products: Array, G: Array, sizes: Array
) -> tuple[Array, Array]:
    """A bound c and a factor t ≤ 1, such that (αP)*(sG) ≤ sc for all s ≤ t."""
    absorbed = np.minimum(products, a)
    if norms.groups is not None:
        shares = _share_within(norms, products - absorbed, alpha * norms.group_weights)
        absorbed += (products - absorbed) * shares[:, norms.groups]
    conjugate = np.zeros(len(G))
    if norms.ridge or norms.is_bounded:
        # An excess is paid for at the size to which it could drive its row.
        excess, mu = products - absorbed, alpha * norms.ridge
        reach = ratio(excess, mu)
        if norms.is_bounded:
            room = np.where(G[..., 0] > 0, norms.box[1], -norms.box[0])
            # Far from its bound, a row is better served by scaling.
            reach = np.where(room <= 2 * sizes, np.minimum(reach, room), reach)
        paid = np.isfinite(reach)
        reach, absorbed = np.where(paid, reach, 0), np.where(paid, products, absorbed)
        conjugate = (reach * (excess - mu / 2 * reach)).sum(axis=1)
    factors = np.where(absorbed >= products, 1, absorbed / products)
    return conjugate, factors.min(axis=1, initial=1)


def _notable(
    data: Data, norms: Norms, alphas: Array, theta: Array, kept: Array
) -> tuple[Array, Array]:
    """The rows that are kept or may exceed a threshold, with their groups, and Aᵀθ."""
    if norms.groups is None:
        sides = (norms.box[0] < 0, norms.box[1] > 0) if norms.is_bounded else None
        return notable_products(
            data.design,
            data.deviations,
            theta,
            alphas,
            norms.weights,
            kept,
            None,
            sides,
        )
    m, n, d = theta.shape
    G = data.design.tdot(theta.transpose(0, 2, 1).reshape(m * d, n).T)
    G = G.T.reshape(m, d, -1).transpose(0, 2, 1)
    excess = _row_norms(G)
    if norms.weights.any():
        excess = np.maximum(excess - _thresholds(alphas, norms.weights), 0)
    within = _group_norms(norms, excess) <= alphas[:, None] * norms.group_weights
    notable = ~within.all(axis=0)
    notable[norms.groups[kept]] = True
    rows = np.flatnonzero(notable[norms.groups])
    return rows, G[:, rows]


def _projection(data: Data, found: Audit, i: Any, r: Array) -> Array:
    """The least change of a residual that mends its errors at the least thresholds.

    Rescaling cannot meet a threshold that is zero, or lost in rounding.
    """
    noise = ROUNDING * np.linalg.norm(r) * data.deviations[found.rows]
    margins = found.thresholds[i] + 1e4 * noise
    urgency = ratio(_row_norms(found.errors[i]) + noise / 64, margins)
    # A row that is at zero within a large threshold will not feel so small a change.
    fragile = found.errors[i].any(axis=1) | (margins < 1e10 * noise)
    urgent = np.flatnonzero(fragile & (noise > 0) & (urgency > 0))
    count = min(4 * len(r), max(2**24 // len(r), 64))
    tight = urgent[np.argsort(-urgency[urgent])[:count]]
    columns = data.design.columns(found.rows[tight]) / margins[tight]
    relative = found.errors[i, tight] / margins[tight, None]
    return np.linalg.lstsq(columns.T, relative)[0]


def _thresholds(alphas: Array, weights: Array) -> Array:
    """α·weights, of shape (m, s). An excluded row stays excluded at α = 0."""
    excluded = np.isinf(weights)
    thresholds = alphas[:, None] * np.where(excluded, 0, weights)
    thresholds[:, excluded] = np.inf
    return thresholds


def _dots(U: Array, V: Array) -> Array:
    return np.einsum("mnd,mnd->m", U, V)


def _group_norms(norms: Norms, sizes: Array) -> Array:
    """The norm of the sizes in each group: from shape (m, s) to (m, groups)."""
    return np.sqrt(norms.membership @ (sizes**2).T).T


def _share_within(norms: Norms, sizes: Array, bounds: Array) -> Array:
    """The share of each group's norm that lies within its bound."""
    totals = _group_norms(norms, sizes)
    return np.where(totals <= bounds, 1, bounds / totals)
