"""A linked program on a few variables, with the data's part of it written out."""

from contextlib import suppress

import numpy as np

from .._types import Array
from .cones import Cones
from .entries import Entries
from .form import Linked, Witness
from .newton import Polished
from .program import Program
from .projections import SOC, ZERO
from .solve import solve
from .ties import Tie


class Restriction:
    """The program with every variable held at zero that the chosen ones do not lead to.

    Attributes
    ----------
    program : Program
    free, cones, rows : ndarray of bool
        The variables, cones and rows that it keeps.
    """

    def __init__(self, linked: Linked, chosen: Array) -> None:
        self.linked, form, whole = linked, linked.form, linked.program
        self.free, self.cones = linked.graph.closure(chosen)
        self.features = np.flatnonzero(self.free[form.beta[:, 0]])
        self.ties = [
            Tie(linked, image, slots, self.free, self.features)
            for image, slots in zip(linked.images, form.images, strict=True)
        ]
        owners, starts = whole.cones.owners, whole.cones.starts
        # A norm does not notice entries that are held at zero.
        idle = (whole.A.sizes @ self.free == 0) & (whole.b == 0)
        idle[starts[:-1]] = False
        self.rows = self.cones[owners] & ~(idle & (whole.cones.kinds == SOC)[owners])

        A, Q = whole.A.take(self.rows, self.free), whole.Q.take(self.free, self.free)
        (height, width), place, parts = A.shape, self.free.cumsum() - 1, [A.part()]
        for tie in self.ties:
            added, height, width = tie.entries(place, height, width)
            parts += added
        rows, hidden = height - A.shape[0], width - A.shape[1]
        self.program = type(whole)(
            Entries(Q.rows, Q.columns, Q.values, (width, width)),
            np.append(whole.c[self.free], whole.numbers(np.zeros(hidden))),
            Entries.gather(parts, (height, width)),
            np.append(whole.b[self.rows], whole.numbers(np.zeros(rows))),
            Cones.join(
                [whole.cones.on(np.flatnonzero(self.rows)), Cones.linear(ZERO, rows)]
            ),
        )

    def extend(self, found: Polished, z: Array) -> Witness:
        """A solution in all the variables, with z for the cones that were left out."""
        whole = self.linked.program
        x, z = 0 * whole.c, np.where(self.cones[whole.cones.owners], 0 * z, z)
        x[self.free] = found.x[: np.count_nonzero(self.free)]
        z[self.rows] = found.z[: np.count_nonzero(self.rows)]
        partial = Witness(x, z, [])
        return Witness(x, z, [tie.extend(partial, found.z) for tie in self.ties])

    def restrict(self, witness: Witness) -> tuple[Array, Array]:
        """A witness as this program's x and z."""
        x, z = [witness.x[self.free]], [witness.z[self.rows]]
        beta = witness.x[self.linked.form.beta[self.features]]
        for tie, theta in zip(self.ties, witness.multipliers, strict=True):
            z.append(theta[tie.rows])
            if len(tie.factors) == 2:
                x.append(tie.factors[1] @ beta)
                z.append(-tie.factors[0].T @ theta[tie.rows])
        return np.concatenate(x, axis=None), np.concatenate(z, axis=None)


def completed(linked: Linked, coef: Array) -> Array:
    """The best x that holds the given coefficients."""
    whole, x, free = linked.program, linked.located(coef), linked.graph.depth > 0
    rows = whole.cones.largest(whole.A.sizes @ free > 0)
    program = Program(
        whole.Q.take(free, free),
        (whole.Q @ x + whole.c)[free],
        whole.A.take(rows, free),
        (whole.b - whole.A @ x)[rows],
        whole.cones.on(np.flatnonzero(rows)),
    )
    if free.any():
        x[free] = solve(program).x
    return x


def own_values(linked: Linked, coef: Array) -> list[Array]:
    """The best values of users' own variables there, or NaN if none were found."""
    x = np.full(len(linked.program.c), np.nan)
    if linked.form.own:
        with suppress(ArithmeticError):
            x = completed(linked, coef)
    return [linked.values(x, slots) for slots in linked.form.own]
