"""Carries a solution in floats on to sixty digits, on the data as it was given.

Newton's method goes on with its residuals in rationals: first on the restricted
program, and then on the projection that finds the multipliers of all other cones.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.precise import rationals, square_root
from .._data.rational import to_fraction
from .._limits import limits
from .._results import Certificate
from .._types import Array
from .certificate import lower_bound, relative_gap
from .entries import Entries
from .form import Linked, Witness
from .images import Image
from .program import Program, sizes, typical
from .projections import NONNEG, SOC
from .restriction import Restriction
from .solve import refine
from .working_set import WorkingSet


class PreciseProgram(Program):
    """A program on linear and second-order cones, in rationals."""

    rounding = 2.0**-220
    numbers = staticmethod(rationals)

    def project(self, v: Array) -> Array:
        """A point of K* that is the nearest, but for the rounding of square roots."""
        cones, projected = self.cones, v.copy()
        projected[(cones.kinds[cones.owners] == NONNEG) & (v < 0)] *= 0
        for block in cones.blocks(SOC):
            head, tail = v[block.start], v[block][1:]
            if head < 0 or tail @ tail > head * head:
                radius = square_root(tail @ tail)
                height = max(head + radius, 0 * head) / 2
                projected[block] = np.append(
                    height, tail * (height and height / radius)
                )
        return projected


def sharpen(
    features: WorkingSet, alpha: Any, images: Sequence[Image]
) -> tuple[Linked, Witness]:
    """The problem at a rational α on precise images, and its optimum."""
    form = features.form
    if (form.fixed.cones.kinds > SOC).any():
        raise ValueError(
            "A tol below float64's reach needs linear and second-order cones, but this "
            "problem has exponential, power or semidefinite ones. Take a larger tol."
        )
    # Each entry of the program is used in some thirty products.
    work = 30 * len(form.fixed.A.values)
    limits.check("exact_entries", work, "A solve beyond float64", "Take a larger tol")
    features.hold_all_rows()
    rough = features.settle(form.at(float(alpha)))
    linked = replace(form.at(alpha, PreciseProgram), images=images)
    witness = Witness(
        rationals(rough.x), rationals(rough.z), [*map(rationals, rough.multipliers)]
    )
    while True:
        restriction = Restriction(linked, features.chosen)
        found = refine(restriction.program, *restriction.restrict(witness))
        witness = restriction.extend(found, witness.z)
        if features.chosen.all():
            return linked, witness
        witness, moves = _priced(linked, witness)
        # Next to a knot, a feature can enter by less than floats can see.
        entering = (moves != 0) & ~restriction.free
        if not entering.any():
            return linked, witness
        features.chosen[form.beta[entering[form.beta].any(axis=1)]] = True
        features.chosen |= entering


def _priced(linked: Linked, witness: Witness) -> tuple[Witness, Array]:
    """The witness with z for all cones, and the projected gradient step from its x."""
    program, (x, z, multipliers) = linked.program, witness
    gradient = program.dual_residual(x, 0 * z) + linked.pullback(multipliers)[0]
    Q = Entries.diagonal(rationals(np.full(len(x), typical(gradient) or 1.0)))
    step = replace(program, Q=Q, c=gradient, b=program.b - program.A @ x)
    moves, z, *_ = refine(step, 0 * x, z)
    return Witness(x, z, multipliers), moves


def certify(
    linked: Linked, witness: Witness, unit: float | None, tol: float
) -> tuple[Array, Any, Certificate]:
    """A witness's own coefficients, with their objective and their certificate.

    CVXPY evaluates in floats, so here the cone form gives the objective, once x is seen
    to lie in its cones.
    """
    form, program = linked.form, linked.program
    coef = linked.values(witness.x, form.beta)
    x = np.where(form.depth == 0, linked.located(coef), witness.x)
    noise = np.zeros(len(x))
    for slots, image in zip(form.images, form.declaration.images, strict=True):
        terms = abs(image.offset) + image.dot_terms(coef.astype(float))
        noise[slots] = terms / form.units[slots]
    violation = program.violation(x, noise)
    objective, bound = program.objective(x), lower_bound(linked, witness)
    if isinstance(bound, float):
        raise ArithmeticError("its dual equations did not converge")
    excess = float(abs(objective - bound))
    gap = relative_gap(
        program, excess, objective, bound, unit, np.count_nonzero(sizes(coef))
    )
    method = "duality, in rationals"
    return coef, objective, Certificate(gap, violation, tol, method, to_fraction(bound))
