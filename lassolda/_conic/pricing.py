"""Completes a restricted program's multipliers to all cones, or shows who must enter.

x is optimal exactly when a projected gradient step does not move it. The multipliers
of that projection then cancel the gradient, and where they cannot, the step moves a
variable. No data enters it, so it is sparse even on all p features.
"""

from contextlib import suppress

import numpy as np

from .._types import Array
from .entries import Entries
from .form import Linked
from .program import EPS, Program, typical
from .projections import NONNEG, descend
from .solve import solve

# Coordinate descent is slow on a row with many entries.
_LONG = 32
# A projection on so many variables costs less than one more restricted program.
_LOCAL = 2000


class Pricing:
    """The projection at x. Its methods return z, and what each variable still lacks.

    Parameters
    ----------
    linked : Linked
    x : ndarray
    linear, terms : ndarray
        As `Linked.pullback` gives them.
    kept : ndarray of bool
        The cones of the restricted program.
    """

    def __init__(
        self, linked: Linked, x: Array, linear: Array, terms: Array, kept: Array
    ) -> None:
        self.program, self.graph = program, graph = linked.program, linked.graph
        self.x, self.linear, self.terms = x, linear, terms
        self.cost = typical(program.c) or abs(linear).max() or 1.0
        self.slack = (program.b - program.A @ x) * self.cost
        outside = ~kept[program.cones.owners]
        excess = abs(program.project(-self.slack)) * outside
        excess[excess <= program.rounding * self.cost * abs(x).max()] = 0
        self.broken = program.A.T.sizes @ excess
        # The restricted program has settled each of its cones that is away from zero.
        away = graph.incidence @ (x != 0) > 0
        away |= program.cones.largest(program.b != 0)[program.cones.starts[:-1]]
        self.settled = kept & away
        self.long = kept & (program.cones.kinds <= NONNEG) & (graph.degrees > _LONG)

    def descend(self, z: Array, sweeps: int = 100) -> tuple[Array, Array]:
        """Cheaply from the last z, visiting only the cones that it no longer suits."""
        program, graph, z = self.program, self.graph, z.copy()
        cones, A, touching = program.cones, program.A.csr, graph.incidence.T.csr
        terms = np.maximum(program.dual_terms(self.x, z) + self.terms, EPS * self.cost)
        loose = ~(self.settled | self.long)
        descend(
            (A.indptr, A.indices, A.data),
            (touching.indptr, touching.indices),
            (cones.kinds, cones.starts, cones.exponents),
            graph.curvatures * loose,
            self.slack,
            2 * EPS * terms,
            sweeps,
            loose,
            z,
            program.dual_residual(self.x, z) + self.linear,
        )
        return self._left(z)

    def solve(
        self, z: Array, unmet: Array, whatever_the_cost: bool
    ) -> tuple[Array, Array]:
        """To the last digit, on the cones near the equations that are not met."""
        program, incidence, near = self.program, self.graph.incidence, unmet > 0
        for reach in range(16):
            cones = (incidence @ near > 0) & ~(self.settled | self.long)
            near, before = incidence.T @ cones > 0, near
            if near.sum() == before.sum() or (reach > 2 and near.sum() > _LOCAL / 2):
                break
        if not near.any() or (near.sum() > _LOCAL and not whatever_the_cost):
            return z, unmet
        rows = cones[program.cones.owners]
        others = z * ~rows
        step = Program(
            Entries.diagonal(np.ones(np.count_nonzero(near))),
            (program.dual_residual(self.x, others) + self.linear)[near] / self.cost,
            program.A.take(rows, near),
            self.slack[rows] / self.cost,
            program.cones.on(np.flatnonzero(rows)),
        )
        with suppress(ArithmeticError):
            others[rows] = (
                solve(step, tries=2 if near.sum() > _LOCAL else None).z * self.cost
            )
            return self._left(others)
        return z, unmet

    def _left(self, z: Array) -> tuple[Array, Array]:
        noise = self.program.rounding * self.cost
        z, unmet = self.program.without_noise(self.x, z, noise, self.linear, self.terms)
        return z, unmet + self.broken
