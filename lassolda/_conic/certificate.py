"""The duality gap of any declaration, by arithmetic on the data and a dual witness.

The objective comes from the declaration's own expressions, at the candidate. The lower
bound comes from the witness alone, so its allowance for rounding cannot grow with the
candidate. Nothing here calls a solver.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._results import Certificate
from .._types import Array
from .form import Linked, Witness
from .program import EPS, Program, sizes


@np.errstate(all="ignore")
def lower_bound(linked: Linked, witness: Witness) -> Any:
    """The dual objective, or −∞ unless every dual equation holds to its own rounding.

    The bound is then exact for a problem whose coefficients, and whose columns of
    data, differ from the given ones by no more than `Program.rounding` of their size.
    """
    program, x = linked.program, witness.x
    if not np.isfinite(sizes(witness.z)).all():
        return -np.inf
    z = program.project(witness.z)
    linear, terms = linked.pullback(witness.multipliers)
    residual = sizes(program.dual_residual(x, z) + linear)
    allowed = program.rounding * (program.dual_terms(x, z) + terms)
    if not (np.isfinite(allowed).all() and (residual <= allowed).all()):
        return -np.inf
    curvature = x @ (program.Q @ x) / 2
    error = sizes(program.b) @ sizes(z) + sizes(curvature) + sizes(program.constant)
    error = residual @ sizes(x) + program.rounding / 64 * error
    return program.constant - curvature - program.b @ z - program.numbers(error)


def certify(
    linked: Linked,
    alpha: float,
    coef: Array,
    own: Sequence[Array],
    witness: Witness,
    unit: float | None,
    tol: float,
) -> tuple[float, Certificate]:
    """The objective and the certificate of coefficients of shape (p, d).

    `own` holds values for the declaration's own variables. The gap is over `unit`,
    or over the objective itself if that is None.
    """
    form, declaration = linked.form, linked.form.declaration
    at, bound = declaration.at(coef, own, alpha), float(lower_bound(linked, witness))
    objective, terms = map(float, at(declaration.objective))
    # A candidate that is k times the size of the optimum gets no k times the room.
    optimum = witness.x[form.beta]
    growth = abs(coef / form.units[form.beta]).sum() / max(abs(optimum).sum(), 1)
    violation = declaration.violation(at)
    if growth > 1 and declaration.constraints:
        violation = (violation + EPS) * growth
    excess = abs(objective - bound) + EPS * terms
    gap = relative_gap(
        linked.program, excess, objective, bound, unit, np.count_nonzero(optimum)
    )
    gap = gap if violation <= tol else np.inf
    return objective, Certificate(gap, float(violation), tol, "duality", bound)


def relative_gap(
    program: Program,
    excess: float,
    objective: Any,
    bound: Any,
    unit: float | None,
    terms: Any,
) -> float:
    """The excess over the unit, or over the objective if there is none.

    An objective near zero has no digits to spare, so an excess counts as rounding up
    to what that would cost on so many `terms`, each at the least price of a unit step.
    """
    if not excess < np.inf:
        return np.inf
    objective, bound = sizes([objective, bound])
    # Constraints may force the optimum so far up that the unit is lost in its rounding.
    scale = max(objective, bound) if unit is None else max(unit, bound / 1000)
    gap = excess and excess / (scale or excess)
    # A step the size of rounding costs that much again under a quadratic term.
    prices = np.append(sizes(program.c), program.rounding * sizes(program.Q.values))
    least = prices[prices > 0].min() if prices.any() else 0
    # Zeros are exact, so where the optimum has no terms only the bound can be rounded.
    terms = max(terms, objective == 0)
    allowance = program.rounding * (least * terms + sizes(program.constant))
    return min(
        float(gap), program.rounding if unit is None and excess <= allowance else np.inf
    )
