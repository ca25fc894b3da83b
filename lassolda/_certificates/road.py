"""Feasibility and duality gap of ROAD, as posed.

Any ν and z with |νδ − Rᵀz| ≤ α bound the optimum from below by 2ν − ‖z‖²/2. At the
optimum z = Rw, and ν = (wᵀΣw + α‖w‖₁)/2.
"""

import numpy as np

from .._data.sample import Sample
from .._points import Points
from .._results import Certificate
from .._types import Array
from .products import ROUNDING, dual_scaling, fitted, notable_products, ratio


def certify(
    data: Sample, alphas: Array, points: Points, tol: float
) -> tuple[Array, list[Certificate]]:
    """The objective and the certificate of each point."""
    R, delta, alpha = data.covariance.factor, data.delta, alphas[:, None]
    z = fitted(R, points)
    variance, cost = (
        (z * z).sum(axis=(1, 2)),
        alphas * np.abs(points.values).sum((1, 2)),
    )
    primal, nu = variance / 2 + cost, (variance + cost) / 2

    units = np.where(nu > 0, nu, 1)
    rows, products = notable_products(
        R,
        data.deviations,
        z / units[:, None, None],
        alphas / units,
        np.ones(len(delta)),
        points.features,
        delta,
    )
    slopes, w = -products[..., 0] * nu[:, None], points.on(rows)[..., 0]
    norms = np.sqrt(data.covariance.diagonal()[rows])
    terms = np.outer(nu, np.abs(delta[rows])) + np.outer(np.abs(w) @ norms, norms)
    scaling, forgiven = dual_scaling(np.abs(slopes), alpha, ROUNDING * terms)
    s = scaling.min(axis=1, initial=1)
    dual = 2 * s * nu - s**2 * variance / 2
    gaps = ratio(np.abs(primal - dual) + (forgiven * np.abs(w)).sum(axis=1), primal)
    # The objective is never negative, so one that is zero but for rounding is least.
    gaps[primal <= (ROUNDING * np.abs(w) @ data.deviations[rows]) ** 2] = 0

    subgradients = np.where(w == 0, np.clip(slopes, -alpha, alpha), alpha * np.sign(w))
    breaches = ratio(np.abs(slopes - subgradients), terms + alpha).max(1, initial=0)
    violations = np.maximum(breaches, np.abs(w @ delta[rows] / 2 - 1))
    return primal, [
        Certificate(gap, violation, tol, "duality")
        for gap, violation in zip(gaps.tolist(), violations.tolist(), strict=True)
    ]
