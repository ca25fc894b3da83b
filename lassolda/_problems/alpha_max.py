"""Where the Lasso path begins, for each kind of penalty.

Each function returns α_max and the top of the default grid. They differ only where
no α gives zero: the grid then starts where the penalty outweighs the fit.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from .._data.sample import Sample
from .._errors import SolverError
from .._penalties.norms import Norms
from .._types import Array

if TYPE_CHECKING:
    from .._penalties.cone import ConeForm


def of_norms(data: Sample, norms: Norms) -> tuple[float, float]:
    """The least α at which every penalised coefficient is zero."""
    weights, usable = norms.weights, np.isfinite(norms.weights)
    shared = 0 if norms.groups is None else norms.group_weights[norms.groups]
    free = (weights == 0) & (shared == 0)
    gradient = data.correlations
    if norms.ridge and gradient[free].any():
        direction = gradient * usable[:, None]
        return math.inf, _dominant(data, direction, lambda b: (b * b).sum() / 2)
    if free.any() and not norms.ridge:
        gradient = _gradient_beyond(data, np.flatnonzero(free))
    sizes = np.where(usable & ~free, np.linalg.norm(gradient, axis=1), 0)
    if norms.groups is None:
        top = (sizes / np.where(sizes > 0, weights, 1)).max()
    else:
        top = _group_threshold(norms, sizes)
    return float(top), float(top)


def of_declaration(data: Sample, form: "ConeForm") -> tuple[float, float]:
    """sup gᵀd / P′(0; d) for the gradient g at zero, by Dinkelbach's method.

    Each direction d gives a lower bound, and the proximal step there a better d.
    """
    gradient, value = data.correlations, form.declaration.value
    zero, natural = np.zeros_like(gradient), form.size**2 / form.cost
    if form.declaration.breach(zero):
        return math.inf, 5 * natural
    form, base = form.around(zero), value(zero)
    v = gradient * form.units / form.size**2

    def prox(alpha: float) -> Array:
        x = form.prox(v, alpha / form.size**2)
        if np.isnan(x).any():
            raise SolverError(
                f"α_max could not be found: Clarabel failed at α = {alpha:.6g}. "
                "Standardise the columns, or give the values of alpha yourself."
            )
        return x

    def bound(x: Array, length: float) -> float:
        peak, best = np.abs(x).max(), 0.0
        for noise in 0, min(1e-7, 1e-2 * peak):
            d = x * (np.abs(x) > noise) * form.units * length / peak
            paid = value(d) - base
            best = max(best, np.vdot(gradient, d) / paid if paid > 0 else math.inf)
        return float(best)

    for alpha in natural * 10.0 ** -np.arange(0.5, 12, 2):
        direction = x = prox(alpha)
        if np.abs(x).max() > 1e-3:
            break
    else:
        return 0.0, 0.0
    # The shortest step along which rounding does not hide the penalty's slope.
    close, closest = bound(x, 1.37e-14), bound(x, 1e-14)
    steady = 0 < closest < math.inf and math.isclose(close, closest, rel_tol=1e-6)
    short = 1e-14 if steady else 1e-7
    short = 1e-3 if form.declaration.has_variables else short
    for _ in range(30):
        rise = bound(x, short) / alpha
        # A bound that depends on the length shows a penalty with no kink along x.
        if not 1 + 1e-9 < rise < min(1e5, 1.5 * bound(x, 100 * short) / alpha):
            break
        direction, alpha = x, alpha * rise
        x = prox(alpha)
        if np.abs(x).max() < 1e-9:
            break
    # The prox is at its least accurate here, and may need a margin to show a zero.
    for margin in (0, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2) if np.abs(x).max() < 1e-2 else ():
        top = float(alpha * (1 + margin))
        if np.abs(prox(top)).max() < 8e-6:
            return top, top
    top = _dominant(data, direction * form.units, lambda coef: value(coef) - base)
    return math.inf, top if 0 < top < math.inf else natural


def _dominant(data: Sample, direction: Array, cost: Callable[[Array], float]) -> float:
    """The α at which the best multiple of a direction costs ten times what it gains."""
    slope = np.vdot(data.correlations, direction)
    with np.errstate(all="ignore"):
        length = slope / (data.design.dot(direction) ** 2).sum()
        if not np.isfinite(length):
            return math.nan
        return float(5 * length * slope / cost(length * direction))


def _gradient_beyond(data: Sample, free: Array) -> Array:
    """The gradient that is left once the unpenalised features are fitted."""
    free = free[data.deviations[free] > 0]
    columns = data.design.columns(free) / data.deviations[free]
    target = data.Y * data.design.root[:, None]
    gradient = data.design.tdot(target - columns @ np.linalg.lstsq(columns, target)[0])
    return gradient * (np.abs(gradient) > 1e-14 * data.deviations[:, None])


def _group_threshold(norms: Norms, sizes: Array) -> float:
    """The largest root of ‖(sizes − α·a)₊‖ = α·b over the groups, by Newton."""
    a, b = np.where(sizes > 0, norms.weights, 0), norms.group_weights
    alpha = 0.0
    for _ in range(200):
        excess = np.maximum(sizes - alpha * a, 0)
        lengths = np.sqrt(norms.membership @ excess**2)
        live = lengths > alpha * b
        slopes = (norms.membership @ (excess * a))[live] / lengths[live] + b[live]
        rise = ((lengths - alpha * b)[live] / slopes).max(initial=0)
        alpha += rise
        if rise <= 1e-15 * alpha:
            break
    return alpha
