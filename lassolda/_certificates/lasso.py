"""Duality gap and stationarity of Lasso-LDA under a sum of norms.

With r = Y − XB and G = Xᵀr/n, B is optimal when G ∈ α∂P(B). For any θ, the
objective exceeds the optimum by at most

    ‖r − θ‖²/(2n) + αP(B) + (αP)*(Xᵀθ/n) − ⟨Xᵀθ/n, B⟩.

A row of Xᵀθ/n that is over its threshold is first shortened by its own rounding, since
a threshold of zero can be met no more closely than that.
"""

from typing import NamedTuple

import numpy as np

from .._data.sample import Sample
from .._penalties.norms import Norms
from .._points import Points
from .._results import Certificate
from .._types import Array
from .products import ROUNDING, fitted, notable_products, ratio, times


class _Audit(NamedTuple):
    """The figures of m points; on some rows, their thresholds and breaches."""

    objectives: Array
    gaps: Array
    violations: Array
    rows: Array
    thresholds: Array
    breaches: Array


def certify(
    data: Sample, norms: Norms, alphas: Array, points: Points, tol: float
) -> tuple[Array, list[Certificate]]:
    """The objective and the certificate of each point."""
    residuals = fitted(data.design, points)
    np.subtract(
        np.asfortranarray(data.Y * data.design.root[:, None]), residuals, residuals
    )
    objectives, certificates = [], []
    _, n, d = residuals.shape
    held = len(points.features) if norms.groups is None else data.shape[1]
    width = max(2**19 // ((held + n) * d), 20)
    for first in range(0, len(alphas), width):
        part = slice(first, first + width)
        r = residuals[part]
        audit = _audit(data, norms, alphas[part], points.pick(part).trimmed(), r, r)
        loose = (audit.gaps > tol / 1e3) & (audit.violations <= tol)
        for i in np.flatnonzero(loose).tolist():
            one = [first + i]
            theta = r[[i]] - _projection(data, audit, i, r[i])
            again = _audit(data, norms, alphas[one], points.pick(one), r[[i]], theta)
            audit.gaps[i] = min(audit.gaps[i], again.gaps[0])
        objectives.append(audit.objectives)
        certificates += [
            Certificate(gap, violation, tol, "duality")
            for gap, violation in zip(
                audit.gaps.tolist(), audit.violations.tolist(), strict=True
            )
        ]
    return np.concatenate(objectives), certificates


def _audit(
    data: Sample, norms: Norms, alphas: Array, points: Points, r: Array, theta: Array
) -> _Audit:
    if norms.groups is None:
        rows, G = notable_products(
            data.design, data.deviations, theta, alphas, norms.weights, points.features
        )
    else:
        rows, G = _notable_groups(data, norms, alphas, theta, points.features)
    norms, B, alpha = norms.restricted(rows), points.on(rows), alphas[:, None]
    excluded, deviations = np.isinf(norms.weights), data.deviations[rows]
    a, mu = _thresholds(alphas, norms.weights), alpha * norms.ridge
    sizes, pull = _row_norms(B), _row_norms(G)
    fit = np.einsum("mnd,mnd->m", r, r) / 2
    costs = (times(sizes, a) + mu / 2 * sizes**2).sum(axis=1)

    # What the row thresholds, and then the group thresholds, leave of G.
    excess = np.maximum(pull - a, 0)
    forgiven = np.minimum(excess, ROUNDING * deviations * np.sqrt(2 * fit)[:, None])
    leftover = excess - forgiven
    slope, b = ratio(np.where(sizes > 0, a, 0), sizes) + mu, 0.0
    if norms.groups is not None:
        bounds, totals = alpha * norms.group_weights, _group_norms(norms, sizes)
        costs += (bounds * totals).sum(axis=1)
        slope += ratio(np.where(totals > 0, bounds, 0), totals)[:, norms.groups]
        unabsorbed = np.where(totals > 0, 1, _share_over(norms, excess, bounds))
        excess *= unabsorbed[:, norms.groups]
        leftover *= _share_over(norms, leftover, bounds)[:, norms.groups]
        b = bounds[:, norms.groups]
    with np.errstate(invalid="ignore"):
        breaches = G * np.where(sizes > 0, 1, ratio(excess, pull))[..., None]
        breaches -= slope[..., None] * B
    null = data.proportions @ (data.class_scores**2).sum(axis=1) / 2
    thresholds = a + b + mu * sizes
    terms = deviations * np.sqrt(2 * null) + np.where(excluded, 0, thresholds)
    violations = ratio(_row_norms(breaches), terms).max(axis=1, initial=0)

    # A ridge term has a finite conjugate; without one, θ must shrink to fit.
    smooth = mu[:, 0] > 0
    s = 1 - ~smooth * ratio(leftover, pull - forgiven).max(axis=1, initial=0)
    conjugate = ratio(smooth * (leftover**2).sum(axis=1), 2 * mu[:, 0])
    if theta is r:
        distance = (1 - s) ** 2 * fit
    else:
        distance = ((r - s[:, None, None] * theta) ** 2).sum(axis=(1, 2)) / 2
    products = np.einsum("msd,msd->m", G, B) - (forgiven * sizes).sum(axis=1)
    gaps = np.abs(distance + costs + conjugate - s * products) / null
    return _Audit(fit + costs, gaps, violations, rows, thresholds, breaches)


def _notable_groups(
    data: Sample, norms: Norms, alphas: Array, theta: Array, kept: Array
) -> tuple[Array, Array]:
    """The rows of groups that hold a kept row or exceed a threshold, and G there."""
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


def _projection(data: Sample, audit: _Audit, i: int, r: Array) -> Array:
    """The least change of a residual that mends its breaches of the least thresholds.

    Rescaling cannot meet a threshold that is zero, or lost in rounding.
    """
    noise = ROUNDING * np.linalg.norm(r) * data.deviations[audit.rows]
    margins = audit.thresholds[i] + 1e4 * noise
    urgency = ratio(_row_norms(audit.breaches[i]) + noise / 64, margins)
    urgent = np.flatnonzero((noise > 0) & (urgency > 0))
    tight = urgent[np.argsort(-urgency[urgent])[: 4 * len(r)]]
    columns = data.design.columns(audit.rows[tight]) / margins[tight]
    relative = audit.breaches[i, tight] / margins[tight, None]
    return np.linalg.lstsq(columns.T, relative)[0]


def _thresholds(alphas: Array, weights: Array) -> Array:
    """α·weights, of shape (m, s). An excluded row stays excluded at α = 0."""
    excluded = np.isinf(weights)
    thresholds = alphas[:, None] * np.where(excluded, 0, weights)
    thresholds[:, excluded] = np.inf
    return thresholds


def _row_norms(B: Array) -> Array:
    if B.shape[-1] == 1:
        return np.abs(B[..., 0])
    return np.sqrt(np.einsum("...d,...d->...", B, B))


def _group_norms(norms: Norms, sizes: Array) -> Array:
    """The norm of the sizes in each group: from shape (m, s) to (m, groups)."""
    return np.sqrt(norms.membership @ (sizes**2).T).T


def _share_over(norms: Norms, sizes: Array, bounds: Array) -> Array:
    """The share of each group's norm that lies beyond its bound."""
    totals = _group_norms(norms, sizes)
    return ratio(np.maximum(totals - bounds, 0), totals)
