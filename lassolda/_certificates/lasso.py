"""Duality gap and stationarity of Lasso-LDA under a sum of norms.

With r = Y − XB and G = Xᵀr/n, B is optimal when G ∈ α∂P(B). For any θ, the
objective exceeds the optimum by at most

    ‖r − θ‖²/(2n) + αP(B) + (αP)*(Xᵀθ/n) − ⟨Xᵀθ/n, B⟩.
"""

from typing import NamedTuple

import numpy as np

from .._data.sample import Sample
from .._penalties.norms import Norms
from .._points import Points
from .._results import Certificate
from .._types import Array
from .products import ROUNDING, dual_scaling, fitted, notable_products, ratio, times


class _Audit(NamedTuple):
    """The figures of m points, and their breaches of stationarity on some rows."""

    objectives: Array
    gaps: Array
    violations: Array
    rows: Array
    breaches: Array


def certify(
    data: Sample, norms: Norms, alphas: Array, points: Points, tol: float
) -> tuple[Array, list[Certificate]]:
    """The objective and the certificate of each point."""
    residuals = data.Y * data.design.root[:, None] - fitted(data.design, points)
    objectives, certificates = [], []
    # With groups every row of G is held, so take fewer points at a time.
    width = len(alphas) if norms.groups is None else 1 + 2**18 // data.shape[1]
    for first in range(0, len(alphas), width):
        part = slice(first, first + width)
        r = residuals[part]
        audit = _audit(data, norms, alphas[part], points.pick(part), r, r)
        for i in np.flatnonzero((audit.gaps > tol / 1e3) & (audit.violations <= tol)):
            one = [first + i]
            theta = r[[i]] - _projection(data, audit.rows, audit.breaches[i])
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
    kept = points.features if norms.groups is None else np.arange(data.shape[1])
    rows, G = notable_products(data.design, theta, alphas, norms.weights, kept)
    norms, B, alpha = norms.restricted(rows), points.on(rows), alphas[:, None]
    excluded, deviations = np.isinf(norms.weights), data.deviations[rows]
    a = np.where(excluded, np.inf, alpha * np.where(excluded, 0, norms.weights))
    mu = alpha * norms.ridge
    sizes, pull = _row_norms(B), _row_norms(G)
    fit, r_norm = (r * r).sum(axis=(1, 2)) / 2, _row_norms(r.reshape(len(r), 1, -1))
    noise = ROUNDING * deviations * r_norm
    costs = times(sizes, a) + mu / 2 * sizes**2

    # What the row thresholds, and then the group thresholds, leave of G.
    excess = np.maximum(pull - a, 0)
    scaling, forgiven = dual_scaling(pull, a, noise)
    slope, b = ratio(np.where(sizes > 0, a, 0), sizes) + mu, 0.0
    unabsorbed = leftover = excess
    if norms.groups is not None:
        b = alpha * norms.group_weights[norms.groups]
        group_sizes = _group_norms(norms, sizes)
        group_excess = _group_norms(norms, excess)
        pressed = ratio(np.where(group_sizes > 0, b, 0), group_sizes)
        costs, slope = costs + pressed * sizes**2, slope + pressed
        leftover = excess * np.maximum(1 - ratio(b, group_excess), 0)
        unabsorbed = np.where(group_sizes > 0, excess, leftover)
        by_group, _ = dual_scaling(group_excess, b, _group_norms(norms, forgiven))
        scaling = np.maximum(scaling, by_group)
    with np.errstate(invalid="ignore"):
        breaches = np.where(
            sizes[..., None] > 0,
            G - slope[..., None] * B,
            G * ratio(unabsorbed, pull)[..., None],
        )
    null = data.proportions @ (data.class_scores**2).sum(axis=1) / 2
    terms = deviations * np.sqrt(2 * null) + np.where(excluded, 0, a) + b + mu * sizes
    violations = ratio(_row_norms(breaches), terms).max(axis=1, initial=0)

    # A ridge term has a finite conjugate; without one, θ must shrink to fit.
    smooth = mu[:, 0] > 0
    s = np.where(smooth, 1, scaling.min(axis=1, initial=1))
    conjugate = ratio(smooth * (leftover**2).sum(axis=1), 2 * mu[:, 0])
    gaps = ((r - s[:, None, None] * theta) ** 2).sum(axis=(1, 2)) / 2 + conjugate
    gaps += (costs - s[:, None] * (G * B).sum(axis=2)).sum(axis=1)
    gaps += (np.minimum(forgiven, leftover) * sizes).sum(axis=1)
    objectives = fit + costs.sum(axis=1)
    return _Audit(objectives, np.abs(gaps) / null, violations, rows, breaches)


def _projection(data: Sample, rows: Array, breaches: Array) -> Array:
    """The least change of the residual that mends the worst breaches.

    Rescaling cannot meet a threshold that is zero, or lost in rounding.
    """
    deviations = data.deviations[rows]
    relative = ratio(breaches, np.where(deviations > 0, deviations, np.inf)[:, None])
    sizes = _row_norms(relative)
    worst = np.argsort(-sizes)[: min(np.count_nonzero(sizes), 4 * data.shape[0])]
    columns = data.design.columns(rows[worst]) / deviations[worst]
    return np.linalg.lstsq(columns.T, relative[worst])[0]


def _row_norms(B: Array) -> Array:
    return np.abs(B[..., 0]) if B.shape[-1] == 1 else np.sqrt((B * B).sum(axis=-1))


def _group_norms(norms: Norms, sizes: Array) -> Array:
    """For each row, the norm of the sizes in its group."""
    return np.sqrt(norms.membership @ (sizes**2).T).T[:, norms.groups]
