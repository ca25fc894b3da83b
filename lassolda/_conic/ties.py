"""The equations that tie an image to the data in a restricted program."""

from typing import Any, NamedTuple

import numpy as np

from .._limits import limits
from .._types import Array
from .form import Linked, Witness
from .program import Program
from .projections import SOC


class _Norm(NamedTuple):
    """A program reads only ‖weights·x‖ of an image: in rows of a cone, or in Q."""

    weights: Array
    rows: Array | None


class Tie:
    """The equations for an image's `free` rows, in the fewest entries.

    It takes from `free` the rows that it can do without. Where only the image's
    Euclidean norm matters, that is all but those of a triangular factor.

    Attributes
    ----------
    rows : ndarray of int
    factors : list of ndarray
        One or two matrices, whose product is the block of L in the form's units.
    """

    def __init__(
        self, linked: Linked, image: Any, slots: Array, free: Array, features: Array
    ) -> None:
        self.linked, self.slots, self.features = linked, slots, features
        if not linked.reads(slots):
            free[slots] = False
        self.rows = rows = np.flatnonzero(free[slots[:, 0]])
        (m, d), s, floats = slots.shape, len(features), image.offset.dtype != object
        self._norm = _norm_of(linked.program, slots) if floats and len(rows) else None
        if self._norm:
            self.rows, free[slots] = np.arange(m), True
        self._norm = self._norm if m > 2 * (s + d) else None
        _require_room(s if self._norm else len(self.rows), s, d, image)

        units = linked.units(slots[self.rows, :1])
        steps = linked.units(linked.form.beta[features, 0])
        self.offset = image.offset[self.rows] / units
        self.factors = factors = image.factors(self.rows, features)
        factors[0] = factors[0] / units
        factors[-1] *= steps
        _, i, j = np.intersect1d(self.rows, features, True, return_indices=True)
        self.ridge = (
            (i, j, image.ridge * steps[j] / units[i, 0]) if image.ridge else None
        )
        if len(factors) == 2:
            # The variables between the factors are of order one too.
            size = linked.program.numbers(linked.form.size)
            self.factors = [factors[0] * size, factors[1] / size]
            small = len(self.rows) * s <= factors[0].size + factors[1].size
            if floats and (small or self._norm):
                self.factors = [factors[0] @ factors[1]]
        if self._norm:
            self._rotate(self._norm.weights[:, :1])
            free[slots[len(self.rows) :]] = False

    def _rotate(self, weights: Array) -> None:
        block, s = np.hstack([self.factors[0], self.offset]), len(self.features)
        if self.ridge:
            block[self.ridge[:2]] += self.ridge[2]
        block *= weights
        self._rotation, R = np.linalg.qr(block)
        R /= weights[: len(R)]
        self.factors, self.offset, self.ridge = [R[:, :s]], R[:, s:], None
        self.rows = self.rows[: len(R)]

    def entries(
        self, place: Array, height: int, width: int
    ) -> tuple[list[tuple], int, int]:
        """Its part of A, below and beside a matrix, and the new height and width."""
        form, one = self.linked.form, self.linked.program.numbers(1.0)
        beta, image = place[form.beta[self.features]], place[self.slots[self.rows]]
        self._equations = rows = height + np.arange(image.size).reshape(image.shape)
        parts: list[tuple] = [(rows, image, one), (rows, place[form.one], -self.offset)]
        height += image.size
        if self.ridge:
            i, j, values = self.ridge
            parts.append((rows[i], beta[j], values[:, None]))
        if len(self.factors) == 2:
            shape = len(self.factors[1]), beta.shape[1]
            inner = np.arange(shape[0] * shape[1]).reshape(shape)
            parts.append(((height + inner)[:, None], beta, -self.factors[1][..., None]))
            parts.append((height + inner, width + inner, one))
            beta, height, width = width + inner, height + inner.size, width + inner.size
        parts.append((rows[:, None], beta, self.factors[0][..., None]))
        return parts, height, width

    def extend(self, witness: Witness, z: Array) -> Array:
        """θ for all rows, from a restricted z. It also turns a rotated witness back."""
        theta = 0 * witness.x[self.slots]
        theta[self.rows] = z[self._equations]
        if not self._norm:
            return theta
        weights, rows = self._norm
        theta = self._rotation @ (theta / weights)[self.rows] * weights
        if rows is None:
            witness.x[self.slots] = -theta / weights**2
        else:
            turned = self._rotation @ (witness.x[self.slots] * weights)[self.rows]
            witness.x[self.slots], witness.z[rows] = turned / weights, -theta / weights
        return theta


def _norm_of(program: Program, slots: Array) -> _Norm | None:
    """How the program reads these variables, if only through one Euclidean norm."""
    Q, A, cones = program.Q, program.A, program.cones
    place = np.full(len(program.c), -1)
    place[slots] = np.arange(slots.size).reshape(slots.shape)
    in_Q, in_A = (
        np.flatnonzero((place[part.columns] >= 0) & (part.values != 0))
        for part in (Q, A)
    )
    part, mine = (A, in_A) if len(in_A) else (Q, in_Q)
    mine = mine[place[part.columns[mine]].argsort()]
    once = np.array_equal(part.columns[mine], slots.ravel())
    if not once or (len(in_A) and len(in_Q)) or program.c[slots].any():
        return None
    rows, values = (
        each[mine].reshape(slots.shape) for each in (part.rows, part.values)
    )
    if (values != values[:, :1]).any():
        return None
    if part is Q:
        return _Norm(np.sqrt(values), None) if (rows == slots).all() else None
    cone = cones.owners[rows[0, 0]]
    alone = (np.bincount(A.rows)[rows] == 1).all() and not program.b[rows].any()
    inside = (cones.owners[rows] == cone).all() and (rows != cones.starts[cone]).all()
    return (
        _Norm(values, rows) if alone and inside and cones.kinds[cone] == SOC else None
    )


def _require_room(height: int, width: int, classes: int, image: Any) -> None:
    short, long = sorted((height, width))
    short = min(short, image.rank) if image.lazy else short
    limits.check(
        "conic_entries",
        # A solver's work on each entry grows with the shorter side of the block.
        short * long * classes * max(short / 100, 1),
        f"A program on {width} features",
        "Take a larger alpha, or a penalty with sparse solutions",
    )
