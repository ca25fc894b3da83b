"""Solves a cone program: a solver comes near, and Newton's method finishes."""

from dataclasses import replace

import numpy as np

from .._types import Array
from .backend import approximate
from .newton import Polished, approach, polish
from .program import Program, power_of_two, sizes, typical


def solve(program: Program, solver: str = "CLARABEL") -> Polished:
    """The optimum, to rounding if it has `settled`.

    Where a solver's digits do not show which constraints hold, steps of the augmented
    Lagrangian method find out. At a degenerate optimum Newton's method may still not
    settle. A last step then meets the dual equations, which is all that a bound needs.
    """
    whole = _Scaled(program, _infeasibility(program) or 1)
    program = whole.program
    x, z = approximate(program, solver)
    best = polish(program, x, z)
    for softness in 1e-2, 1e-5, 1e-8:
        if best.settled or best.error < 1e-13 * sizes(np.append(x, z)).max():
            break
        x, z = approach(program, x, z, softness)
        best = min(
            best, polish(program, x, z), key=lambda it: (not it.settled, it.error)
        )
    if not best.settled:
        # With no slack, the step is a projection of z on the dual's feasible set.
        x, z = approach(replace(program, b=program.A @ best.x), best.x, best.z, 1.0)
        x = np.where(program.Q.sizes @ np.ones(len(x)) > 0, x, best.x)
        noise = program.rounding * abs(z).max()
        best = Polished(x, program.without_noise(x, z, noise)[0], best.error)
    return whole.restore(best)


def refine(program: Program, x: Array, z: Array) -> Polished:
    """The optimum next to x and z, in the program's own arithmetic."""
    whole = _Scaled(program, sizes(x).max(initial=0) or 1)
    return whole.restore(polish(whole.program, x / whole.primal, z / whole.dual))


class _Scaled:
    """A program in x/length, with its rows and its objective of order one."""

    def __init__(
        self, program: Program, length: float, cost: float | None = None
    ) -> None:
        length, cost = (
            power_of_two(length),
            typical(program.c) if cost is None else cost,
        )
        cost = power_of_two(max(cost, length * typical(program.Q.values)) or 1)
        # A distant bound becomes a flat row, since a huge constant stalls a solver.
        constants = program.cones.largest(sizes(program.b)) / length
        rows = 1 / power_of_two(np.maximum(constants, 1))
        self.program = program.scaled(length, cost, rows)
        self.primal, self.dual = program.numbers(length), program.numbers(cost * rows)

    def restore(self, found: Polished) -> Polished:
        return found._replace(x=found.x * self.primal, z=found.z * self.dual)


def _infeasibility(program: Program) -> float:
    """How far x = 0 is from meeting the constraints."""
    return float(abs(program.project(-program.b)).max(initial=0))
