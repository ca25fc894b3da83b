"""Optimality under any convex penalty and constraints, by one proximal step.

With g the descent direction of the fit, β is optimal exactly when it is a fixed
point of β ↦ prox(β + g). The step is taken on all p features, each in its own
unit. The violation is the worst of its length, the fall in the objective that it
predicts, and any breach of a constraint. It gives no bound on the gap.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._data.sample import Sample
from .._points import Points
from .._results import Certificate
from .._types import Array
from .dantzig import infeasibility

if TYPE_CHECKING:
    from .._penalties.cone import ConeForm

Prox = Callable[[Array, float], Array]


class Step(NamedTuple):
    """A move in the form's units, and the fall in the objective that it predicts."""

    move: Array
    gain: float = 0.0


def lasso_step(data: Sample, form: "ConeForm", alpha: float, coef: Array) -> Step:
    """The step from coefficients of shape (p, d)."""
    gradient = data.design.tdot(_residual(data, coef))
    return _step(form, coef, gradient / form.size**2, alpha / form.size**2)


def dantzig_step(
    data: Sample, form: "ConeForm", ridge: float, coef: Array, dual: Array
) -> Step:
    """The step from coefficients of shape (p, 1), given a dual point of that shape."""
    gradient = data.covariance @ dual + ridge * dual
    level = 1 / max(form.cost, np.abs(gradient * form.units).max())
    return _step(form, coef, level * gradient, level)


def certify_lasso(
    data: Sample,
    form: "ConeForm",
    prox: Prox | None,
    alphas: Array,
    points: Points,
    tol: float,
) -> tuple[Array, list[Certificate]]:
    """The objective and the certificate of each point.

    A user's `prox` vouches for the other points only if both it and the
    declaration accept the last one.
    """
    objectives, certificates = np.empty(len(alphas)), []
    trusted = None
    for i, alpha in reversed(list(enumerate(alphas))):
        coef = points.dense(i, data.shape[1])
        fit = (_residual(data, coef) ** 2).sum() / 2
        objectives[i] = fit + alpha * form.declaration.value(coef)
        near = form.around(coef)
        if trusted:
            step = _own_step(data, near, trusted, alpha, coef)
            method = "a step of the penalty's own prox on all features"
        else:
            step, method = lasso_step(data, near, alpha, coef), _METHOD
        certificates.append(
            Certificate(None, _violation(near, coef, step), tol, method)
        )
        last = i == len(alphas) - 1 and not hasattr(prox, "__self__")
        if prox and last and certificates[0].ok and coef.any():
            own = _own_step(data, near, prox, alpha, coef)
            trusted = prox if _violation(near, coef, own) <= tol else None
    return objectives, certificates[::-1]


def certify_dantzig(
    data: Sample,
    form: "ConeForm",
    ridge: float,
    alphas: Array,
    points: Points,
    duals: Points,
    tol: float,
) -> tuple[Array, list[Certificate]]:
    """As for the Lasso, with feasibility and complementary slackness besides."""
    objectives, certificates = np.empty(len(alphas)), []
    excesses = infeasibility(data, ridge, alphas, points)
    for i, alpha in enumerate(alphas):
        coef, u = points.dense(i, data.shape[1]), duals.dense(i, data.shape[1])
        objectives[i] = form.declaration.value(coef)
        residual = data.delta[:, None] - data.covariance @ coef - ridge * coef
        slack = abs(alpha * np.abs(u).sum() - (u * residual).sum())
        near = form.around(coef)
        slack /= near.cost + np.abs(u[:, 0]) @ (alpha + np.abs(data.delta))
        step = _violation(near, coef, dantzig_step(data, near, ridge, coef, u))
        violation = float(np.max([step, slack, excesses[i]]))
        certificates.append(Certificate(None, violation, tol, _METHOD))
    return objectives, certificates


_METHOD = "a proximal step on all features"


def _residual(data: Sample, coef: Array) -> Array:
    return data.Y * data.design.root[:, None] - data.design.dot(coef)


def _step(form: "ConeForm", coef: Array, push: Array, level: float) -> Step:
    x, value = coef / form.units, form.declaration.value
    moved = form.prox(x + push * form.units, level)
    if form.declaration.has_variables or np.isnan(moved).any():
        return Step(moved - x)
    ahead = moved * form.units
    saved = level * (value(coef) - value(ahead))
    return Step(moved - x, saved + np.vdot(push, ahead - coef))


def _own_step(
    data: Sample, form: "ConeForm", prox: Prox, alpha: float, coef: Array
) -> Step:
    rate = float(form.units.max() / form.size) ** 2
    v = coef + rate * data.design.tdot(_residual(data, coef))
    moved = np.reshape(prox(v.reshape(data.coef_shape), rate * alpha), coef.shape)
    return Step((moved - coef) / form.units)


def _violation(form: "ConeForm", coef: Array, step: Step) -> float:
    extent = max(1, np.abs(coef / form.units).max())
    length = np.abs(step.move).max() / extent
    # Where the penalty is steep, even a short move can gain much.
    gain = np.fmax(0, 100 * step.gain / extent**2)
    return float(np.max([length, gain, form.declaration.breach(coef)]))
