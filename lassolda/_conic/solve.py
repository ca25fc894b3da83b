"""Solves a cone program: a solver comes near, and Newton's method finishes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from .._types import Array
from .backend import approximate
from .newton import Polished, approach, polish
from .program import Program, power_of_two, sizes, typical
from .projections import NONNEG


@np.errstate(all="ignore")
def solve(
    program: Program, solver: str = "CLARABEL", tries: int | None = None
) -> Polished:
    """The optimum, to rounding if it has `settled`.

    At a degenerate optimum, Newton's method may not settle. A last step then meets the
    dual equations, which is all that a bound needs. With `tries`, it gives up after so
    many starts instead.
    """
    whole = _Scaled(program, _infeasibility(program) or 1)
    program, best = whole.program, None
    for x, z in islice(_starts(program, solver), tries):
        found = polish(program, x, z)
        if found.settled:
            return whole.restore(found)
        best = best if best and best.error < found.error else found
    assert best
    if tries:
        return whole.restore(best)
    # With no slack, the step is a projection of z on the dual's feasible set.
    x, z = approach(replace(program, b=program.A @ best.x), best.x, best.z, 1.0)
    x = np.where(program.Q.sizes @ np.ones(len(x)) > 0, x, best.x)
    z, _ = program.without_noise(x, z, program.rounding * abs(z).max())
    return whole.restore(Polished(x, z, best.error))


def _starts(program: Program, solver: str) -> Iterator[tuple[Array, Array]]:
    """A solver's x and z, and then dearer points that may show the optimal face."""
    x, z = approximate(program, solver)
    yield x, z
    if solver == "CLARABEL":
        with suppress(ArithmeticError):
            closer = approximate(program, solver, utmost=True)
            x, z = min(
                (x, z),
                closer,
                key=lambda xz: abs((program.b - program.A @ xz[0]) @ xz[1]),
            )
    if not program.cones.is_linear:
        # On a cone whose slack and multiplier differ in size, the smaller loses digits.
        slack = program.cones.largest(abs(program.b - program.A @ x))
        ratios = np.nan_to_num(program.cones.largest(abs(z)) / slack, nan=1)
        rows = power_of_two(ratios.clip(1e-8, 1e8) ** 0.5)
        rows[program.cones.kinds[program.cones.owners] <= NONNEG] = 1
        balanced = polish(program.scaled(1.0, 1.0, rows), x, z / rows)
        yield balanced.x, balanced.z * rows
    yield x, z
    for softness in 1e-3, 1e-7:
        x, z = approach(program, x, z, softness)
        yield x, z


def refine(program: Program, x: Array, z: Array) -> Polished:
    """The optimum next to x and z, in the program's own arithmetic."""
    whole = _Scaled(program, sizes(x).max(initial=0) or 1)
    return whole.restore(polish(whole.program, x / whole.primal, z / whole.dual))


class _Scaled:
    """A program in x/length, with its rows and its objective of order one."""

    def __init__(self, program: Program, length: float) -> None:
        length, cost = power_of_two(length), typical(program.c)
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
