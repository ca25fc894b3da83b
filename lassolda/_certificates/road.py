"""Feasibility and duality gap of ROAD, as posed.

Any ν and z with |νδ − Rᵀz| ≤ α bound the optimum from below by 2ν − ‖z‖²/2. At the
optimum z = Rw, and ν = (wᵀΣw + α‖w‖₁)/2.
"""

import numpy as np

from .._data.base import Data
from .._points import Points
from .._results import Certificate
from .._types import Array
from .dantzig import Figures, batches, dual_scaling, verdict
from .products import EPS, ROUNDING, fitted, notable_products, ratio


def certify(
    data: Data, alphas: Array, points: Points, tol: float
) -> tuple[Array, list[Certificate]]:
    """The objective and the certificate of each point."""
    parts = batches(data, len(alphas))
    return verdict([_figures(data, alphas[at], points.pick(at)) for at in parts], tol)


def _figures(data: Data, alphas: Array, points: Points) -> Figures:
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
    terms = np.outer(nu, np.abs(delta[rows])) + np.outer(np.sqrt(variance), norms)
    s, allowed = dual_scaling(np.abs(slopes), alpha, ROUNDING * terms)
    dual = 2 * s * nu - s**2 * variance / 2 - (allowed * np.abs(w)).sum(axis=1)
    dual = np.maximum(dual, 0)

    # What cancels in the candidate's own products is lost, and counts against it.
    lost = EPS * np.abs(w) @ data.deviations[rows]
    error = lost * (np.sqrt(variance) + lost)
    gaps = ratio(np.abs(primal - dual) + error, np.maximum(primal, dual))
    gaps[primal + error <= negligible(data)] = 0
    breaches = np.abs(w @ delta[rows] / 2 - 1) + EPS * np.abs(w) @ np.abs(delta[rows])

    subgradients = np.where(w == 0, np.clip(slopes, -alpha, alpha), alpha * np.sign(w))
    terms += np.outer(np.abs(w) @ norms, norms) + alpha
    stationarity = ratio(np.abs(slopes - subgradients), terms).max(1, initial=0)
    return Figures(primal, gaps, breaches, np.maximum(breaches, stationarity), dual)


def shortest(data: Data) -> float:
    """The least deviation that one feature's score can have when δᵀw = 2."""
    return 2 / (ratio(np.abs(data.delta), data.deviations).max() or 2)


def negligible(data: Data) -> float:
    """The objective that counts as 0: no float w leaves a variance of exactly 0."""
    return (1e-10 * shortest(data)) ** 2
