"""The duality gap of Lasso-LDA under any norm P.

Every θ whose product Aᵀθ has a dual norm of at most α proves that the objective
‖T − AB‖²/2 + α·P(B) is nowhere below ⟨θ, T⟩ − ‖θ‖²/2. The θ used here is the best
such multiple of the residual. So the bound rests on `dual_norm` alone, and holds
however the candidate and its residual were rounded.
"""

import numpy as np

from .._data.base import Data
from .._penalties.norm import Norm, lengths
from .._points import Points
from .._results import Certificate
from .._types import Array

_EPSILON = np.finfo(float).eps


def certify(
    data: Data, norm: Norm, alphas: Array, points: Points, tol: float
) -> tuple[Array, list[Certificate]]:
    """The objective and the certificate of each point."""
    T, p = data.target, data.shape[1]
    null = np.vdot(T, T) / 2
    with np.errstate(over="ignore", invalid="ignore"):
        residuals = T - points.projected(data.design.columns(points.features))
        sizes = np.linalg.norm(residuals, axis=(1, 2))
        values = [norm.value(points.dense(i, p)) for i in range(len(alphas))]
        objectives = sizes**2 / 2 + np.where(alphas > 0, alphas * values, 0)
        errors = (
            2 * _EPSILON * lengths(points.values) @ data.deviations[points.features]
        )
        rounding = errors * (sizes + errors / 2)
    residuals[~np.isfinite(sizes)] = 0
    # The dual norm of the rounding in Aᵀθ, for a θ of length 1.
    noise = _EPSILON * norm.dual_norm(np.outer(data.deviations, np.ones(T.shape[1])))
    bounds = _dual_objectives(data, norm, alphas, residuals, noise)

    # Under an α near that rounding, the residual shrinks far. The part of it that no
    # column reaches need not shrink.
    faint = alphas * np.sqrt(tol) <= 64 * noise * (sizes + errors / _EPSILON)
    again = faint & (rounding <= tol * null) & (objectives - bounds > tol * null / 2)
    if again.any():
        Q = _span(data)
        reached = Q @ (Q.T @ residuals[again])
        within = _dual_objectives(data, norm, alphas[again], reached, noise)
        beyond = np.linalg.norm(T - Q @ (Q.T @ T)) ** 2 / 2
        bounds[again] = np.maximum(bounds[again], within + beyond)

    gaps = (np.abs(objectives - bounds) + rounding) / null
    gaps[np.isnan(gaps)] = np.inf
    return objectives, [
        Certificate(gap, 0.0, tol, "duality", bound)
        for gap, bound in zip(gaps.tolist(), bounds.tolist(), strict=True)
    ]


def _dual_objectives(
    data: Data, norm: Norm, alphas: Array, thetas: Array, noise: float
) -> Array:
    """The dual objective at the best feasible multiple of each θ."""
    free, _ = norm.unpenalised(data)
    for _ in range(2 if free.size else 0):  # the second pass removes the first's error
        thetas = thetas - free @ (free.T @ thetas)
    (m, n, d), p = thetas.shape, data.shape[1]
    squares = np.einsum("mnd,mnd->m", thetas, thetas)
    products = np.einsum("mnd,nd->m", thetas, data.target)
    duals, width = noise * np.sqrt(squares), max(2**20 // (p * d), 1)
    for first in range(0, m, width):
        part = thetas[first : first + width].transpose(1, 0, 2).reshape(n, -1)
        for i, G in enumerate(data.design.tdot(part).T.reshape(-1, d, p), first):
            dual = norm.dual_norm(G.T)
            duals[i] += dual
            if dual:  # a user's dual norm that is too small here would prove too much
                norm.check(G.T, dual)
    with np.errstate(divide="ignore", invalid="ignore"):
        scales = np.fmax(np.fmin(products / squares, alphas / duals), 0)
    scales[squares == 0] = 0
    return scales * (products - scales * squares / 2)


def _span(data: Data) -> Array:
    """An orthonormal basis for A's columns, but for the rounding of each."""
    varying = np.flatnonzero(data.deviations)
    columns = data.design.columns(varying) / data.deviations[varying]
    Q, values, _ = np.linalg.svd(columns, full_matrices=False)
    return Q[:, values > 8 * _EPSILON * values.max(initial=0)]
