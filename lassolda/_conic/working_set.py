"""Solves a linked program on a growing set of features, and proves it on all of them.

A restricted program gives multipliers for its own cones. Those of the other cones must
cancel the gradient on the features that were left out. Finding them is a projection
with no data in it, and the features whose gradient cannot be cancelled enter.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from .._errors import InfeasibleError
from .._types import Array
from .backend import SeemsInfeasible, SeemsUnbounded
from .certificate import lower_bound
from .cones import Cones
from .entries import Entries
from .form import Form, Graph, Linked, Witness
from .pricing import Pricing
from .program import Program
from .projections import NONNEG
from .restriction import Restriction
from .solve import solve

_FIRST = 24
_LEASE = 4


class WorkingSet:
    """The features, and the rows of lazy images, that restricted programs are given.

    Parameters
    ----------
    form : Form
    solver : str
    promise : ndarray of shape (p,)
        A first ranking of the features.
    """

    def __init__(self, form: Form, solver: str, promise: Array) -> None:
        self.form, self.solver, self.promise = form, solver, promise
        pairs = zip(form.images, form.declaration.images, strict=True)
        self.lazy = [slots for slots, image in pairs if image.lazy]
        self.always = form.depth == 0
        for slots in form.beta, *self.lazy:
            self.always[slots] = False
        self.chosen = self.always.copy()
        # How many more values of α each variable is kept for, even if it is zero.
        self.lease = np.zeros(len(self.chosen), dtype=int)
        self._admit(form.beta, promise + 1e-300, _FIRST)

    def path(self, alphas: Array) -> Iterator[tuple[Linked, Witness]]:
        """Optima at descending alphas, each started from the last."""
        witness, before = None, 0.0
        for alpha in alphas.tolist():
            linked, z = self.form.at(alpha), None
            if witness:
                # Where α multiplies the penalty, its multipliers shrink with it.
                shrinks = before and not self.form.slope.b.any()
                z = witness.z * (alpha / before if shrinks else 1)
                self._restart(linked, witness._replace(z=z))
            witness, before = self.settle(linked, partial(_constant, alpha), z), alpha
            yield linked, witness

    def settle(
        self,
        linked: Linked,
        alpha_of: Callable[[Array], float] | None = None,
        z: Array | None = None,
    ) -> Witness:
        """The optimum, for a certificate to judge.

        Rows are added until the declaration holds at ``alpha_of(x)``, if that is given.
        """
        z = 0 * linked.program.b if z is None else z
        turns = count()
        while True:
            restriction = Restriction(linked, self.chosen_in(linked))
            size = np.count_nonzero(self.chosen)
            try:
                found = solve(restriction.program, self.solver)
            except (SeemsInfeasible, SeemsUnbounded) as claim:
                if isinstance(claim, SeemsInfeasible) and linked.program.b.any():
                    self._seek_feasibility(linked)
                if np.count_nonzero(self.chosen) == size and not self._widen():
                    raise
                continue
            witness = restriction.extend(found, z)
            for slots in self.lazy:  # a tie may have taken more rows than were chosen
                self.chosen[slots] |= witness.x[slots].any(axis=1, keepdims=True)
            if self.chosen.all():
                return witness
            witness, unmet = self._price(
                linked, witness, restriction.cones, next(turns) > 1
            )
            z, room = witness.z, self._room(witness.x)
            before = self.chosen.copy()
            self._admit(self.form.beta, _notable(unmet[self.form.beta]), room)
            self.lease[self.chosen & ~before] = _LEASE * (not self.chosen.all())
            for slots in self.lazy:
                self._admit(slots, _notable(unmet[slots]), room)
                if alpha_of:
                    self._admit_rows(
                        linked, witness.x, slots, alpha_of(witness.x), room
                    )
            if np.count_nonzero(self.chosen) > size:
                continue
            if not (unmet.any() and found.error < 1e-8):
                return witness
            # What is left lies on chosen variables, so their neighbours may help.
            incidence = linked.graph.incidence
            for _ in range(2):
                unmet = incidence.T @ (incidence @ unmet)
            self._admit(self.form.beta, unmet[self.form.beta].max(axis=1), room)
            if np.count_nonzero(self.chosen) == size:
                self._widen()

    def hold_all_rows(self) -> None:
        """Leave no row of an image out."""
        for slots in self.lazy:
            self.chosen[slots] = True

    def chosen_in(self, linked: Linked) -> Array:
        """The mask of chosen variables, in a program that may have added some."""
        return np.append(
            self.chosen, np.ones(len(linked.program.c) - len(self.chosen), bool)
        )

    def _price(
        self, linked: Linked, witness: Witness, kept: Array, exactly: bool = False
    ) -> tuple[Witness, Array]:
        """The witness with z for all cones, and what is left of each dual equation."""
        linear, terms = linked.pullback(witness.multipliers)
        gradient = abs(linear[self.form.beta]) / self.form.units[self.form.beta]
        self.promise = gradient.max(axis=1) if gradient.any() else self.promise
        pricing = Pricing(linked, witness.x, linear, terms, kept)
        z, unmet = pricing.descend(witness.z)
        if unmet.any():
            left_out = ~self.chosen & (self.form.depth == 0)
            exactly |= not unmet[: len(left_out)][left_out].any()
            z, unmet = pricing.solve(z, unmet, exactly)
        return witness._replace(z=z), unmet

    def _restart(self, linked: Linked, witness: Witness) -> None:
        """Keep what the last optimum uses, and add what the next α is likely to."""
        if witness.x[self.form.beta].any(axis=1).mean() > 0.5:
            return
        self.lease -= 1
        self.chosen = self.always | (self.lease > 0)
        self.chosen[self.form.beta[witness.x[self.form.beta].any(axis=1)]] = True
        for slots, theta in zip(self.form.images, witness.multipliers, strict=True):
            self.chosen[slots[theta.any(axis=1)]] = True
        kept = linked.graph.closure(self.chosen)[1]
        _, unmet = Pricing(
            linked, witness.x, *linked.pullback(witness.multipliers), kept
        ).descend(witness.z, 8)
        room = self._room(witness.x)
        self._admit(
            self.form.beta, _notable(unmet[self.form.beta]), _FIRST // 2 + room // 4
        )
        for slots in self.form.beta, *self.lazy:
            scores = (
                self.promise
                if slots is self.form.beta
                else self._loads(linked, witness.x, slots)
            )
            self._admit(slots, scores, _FIRST // 2 + room // 16)

    def _room(self, x: Array) -> int:
        """How many may enter: enough to double the support, or more if it is dense."""
        used = np.count_nonzero(x[self.form.beta].any(axis=1))
        dense = used == np.count_nonzero(self.chosen[self.form.beta[:, 0]])
        return max(_FIRST, int(used) * (4 if dense else 1))

    def _admit(self, slots: Array, scores: Array, most: int) -> None:
        """Choose those rows of `slots` that have the largest positive scores."""
        outside = np.flatnonzero(~self.chosen[slots[:, 0]] & (scores > 0))
        if len(outside) > most:
            bar = np.partition(scores[outside], -most)[-most]
            outside = outside[scores[outside] >= bar]
        self.chosen[slots[outside]] = True
        if self.chosen[slots[:, 0]].mean() > 0.5:
            self.chosen[slots] = True
        if all(self.chosen[each].all() for each in (self.form.beta, *self.lazy)):
            self.chosen[:] = True

    def _widen(self) -> bool:
        """Double the features and the rows, by the most promising ones."""
        before = np.count_nonzero(self.chosen)
        for slots in self.form.beta, *self.lazy:
            ranks = self.promise.argsort().argsort() + 1
            self._admit(slots, ranks, _FIRST + int(self.chosen[slots[:, 0]].sum()))
        return bool(np.count_nonzero(self.chosen) > before)

    def _admit_rows(
        self, linked: Linked, x: Array, slots: Array, alpha: float, most: int
    ) -> None:
        """If the rows that were left out break the constraints, add the largest."""
        declaration, form = self.form.declaration, self.form
        own = [linked.values(x, places) for places in form.own]
        at = declaration.at(linked.values(x, form.beta), own, alpha)
        if declaration.violation(at) > linked.program.rounding:
            self._admit(slots, self._loads(linked, x, slots) + 1e-300, most)

    def _loads(self, linked: Linked, x: Array, slots: Array) -> Array:
        """For each row of an image, the largest norm that it gives to a cone."""
        form, A = self.form, self.form.fixed.A
        image = np.zeros(len(form.units))
        image[slots] = linked.located(linked.values(x, form.beta))[slots]
        cones, loads = form.fixed.cones, np.zeros(len(image))
        norms = np.bincount(cones.owners, (A @ image / form.row_scales) ** 2) ** 0.5
        np.maximum.at(loads, A.columns, norms[form.graph.incidence.rows])
        return loads[slots].max(axis=1)

    def _seek_feasibility(self, linked: Linked) -> None:
        """Grow until the constraints can be met, or prove that they cannot.

        With b shrunk to t·b, the largest feasible t ≤ 1 is 1 if they can, and else 0.
        """
        program = linked.program
        shrunk = with_variable(linked, 0 * program.b, program.b, -1, 1)
        if lower_bound(shrunk, self.settle(shrunk, z=0 * shrunk.program.b)) > -0.5:
            raise InfeasibleError(
                "No coefficients satisfy the constraints. Relax them."
            )


def with_variable(
    linked: Linked, b: Array, slope: Array, cost: float, most: float
) -> Linked:
    """min cost·t, subject to b + t·slope − Ax in K and 0 ≤ t ≤ most. t ends x."""
    program = linked.program
    (m, n), used = program.A.shape, np.flatnonzero(slope)
    parts = [
        program.A.part(),
        (used, n, -slope[used]),
        (m + np.arange(2), n, [-1.0, 1.0]),
    ]
    A = Entries.gather(parts, (m + 2, n + 1))
    cones = Cones.join([program.cones, Cones.linear(NONNEG, 2)])
    c = np.append(np.zeros(n), cost)
    changed = Program(Entries.diagonal(0 * c), c, A, np.append(b, [0, most]), cones)
    graph = Graph(A, cones, np.append(linked.graph.depth, np.inf))
    return replace(linked, program=changed, graph=graph)


def _constant(alpha: float, x: Array) -> float:
    return alpha


def _notable(unmet: Array) -> Array:
    """The size of each row, where it is not lost beside the largest."""
    sizes = unmet.max(axis=1)
    return sizes * (sizes > 1e-3 * sizes.max())
