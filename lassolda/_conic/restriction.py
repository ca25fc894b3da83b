"""A linked program on a few variables, with the data's part of it written out."""

from contextlib import suppress
from typing import Any

import numpy as np

from .._limits import limits
from .._types import Array
from .cones import Cones
from .entries import Entries
from .form import Linked, Witness
from .newton import Polished
from .program import Program
from .projections import SOC, ZERO
from .solve import solve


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
            _Tie(linked, image, slots, self.free, self.features)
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
        return Witness(x, z, [tie.multipliers(x, found.z) for tie in self.ties])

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


class _Tie:
    """The equations that define some rows of an image, in the fewest entries."""

    def __init__(
        self, linked: Linked, image: Any, slots: Array, free: Array, features: Array
    ) -> None:
        self.linked, self.image, self.slots, self.features = (
            linked,
            image,
            slots,
            features,
        )
        if not linked.reads(slots):
            free[slots] = False
        self.rows = rows = np.flatnonzero(free[slots[:, 0]])
        self.rotation, s = None, len(features)
        floats = image.offset.dtype != object
        tall = floats and image.square and len(rows) > 2 * (s + slots.shape[1])
        # A solver's work on an entry grows with the shorter side of the block.
        height = s if tall else min(len(rows), image.rank) if image.lazy else len(rows)
        entries = (max(s, len(rows)) if image.lazy else s) * height * slots.shape[1]
        limits.check(
            "conic_entries",
            entries * max(min(s, height) / 100, 1),
            f"A program on {s} features",
            "Take a larger alpha, or a penalty with sparse solutions",
        )
        units, factors = linked.units(slots[rows, :1]), image.factors(rows, features)
        self.offset = image.offset[rows] / units
        factors[0] = factors[0] / units
        factors[-1] = factors[-1] * linked.units(linked.form.beta[features, 0])
        if len(factors) == 2:
            # The variables between the factors are of order one too.
            size = linked.units(linked.form.beta[0, 0]) * linked.program.numbers(
                image.row_lengths[0]
            )
            factors = [factors[0] * size, factors[1] / size]
            if floats and len(rows) * s <= factors[0].size + factors[1].size:
                factors = [factors[0] @ factors[1]]
        if tall:  # a sum of squares needs only the triangular factor of the columns
            self.rotation, R = np.linalg.qr(np.hstack([factors[0], self.offset]))
            factors, self.offset, self.rows = [R[:, :s]], R[:, s:], rows[: len(R)]
            free[slots[len(R) :]] = False
        self.factors = factors

    def entries(
        self, place: Array, height: int, width: int
    ) -> tuple[list[tuple], int, int]:
        """Its part of A, below and beside a matrix, and the new height and width."""
        form, one = self.linked.form, self.linked.program.numbers(1.0)
        beta, image = place[form.beta[self.features]], place[self.slots[self.rows]]
        self.equations = rows = height + np.arange(image.size).reshape(image.shape)
        parts: list[tuple] = [(rows, image, one), (rows, place[form.one], -self.offset)]
        height += image.size
        if self.image.ridge:
            both, i, j = np.intersect1d(self.rows, self.features, return_indices=True)
            ratios = self.linked.units(form.beta[both]) / self.linked.units(
                self.slots[both]
            )
            parts.append((rows[i], beta[j], self.image.ridge * ratios))
        if len(self.factors) == 2:
            inner = np.arange(len(self.factors[1]) * beta.shape[1]).reshape(
                -1, beta.shape[1]
            )
            parts.append(((height + inner)[:, None], beta, -self.factors[1][..., None]))
            parts.append((height + inner, width + inner, one))
            beta, height, width = width + inner, height + inner.size, width + inner.size
        return (
            [*parts, (rows[:, None], beta, self.factors[0][..., None])],
            height,
            width,
        )

    def multipliers(self, x: Array, z: Array) -> Array:
        """θ for all rows of the image. A rotated image is turned back, also in x."""
        theta = 0 * x[self.slots]
        if self.rotation is None:
            theta[self.rows] = z[self.equations]
            return theta
        theta = self.rotation @ z[self.equations]
        x[self.slots] = -theta / self.linked.program.Q.csr.diagonal()[self.slots]
        return theta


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
