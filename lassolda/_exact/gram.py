"""An exact covariance operator, whose products are evaluated only where needed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
from flint import fmpq

from .._data.ball import Ball
from .._data.budget import Budget
from .._data.rational import inner, to_float, to_fmpq
from .._data.rational_sample import RationalSample
from .._types import Array

Sparse: TypeAlias = dict[int, fmpq]  # the non-zero entries of a vector of length p
Signs: TypeAlias = dict[int, int]
ZERO, ONE = fmpq(0), fmpq(1)


def sign(number: fmpq) -> int:
    """−1, or 1 for anything that is not negative."""
    return -1 if number < 0 else 1


def vector(values: Iterable[fmpq | int]) -> Array:
    """The values as an array of objects."""
    return np.fromiter(values, dtype=object)


def to_sparse(coef: Array) -> Sparse:
    """The non-zero entries of a dense vector, exactly."""
    return {j: to_fmpq(coef[j]) for j in np.flatnonzero(coef).tolist()}


def moved(x: Sparse, step: fmpq | int, direction: Sparse) -> Sparse:
    """x + step · direction."""
    total = x | {j: x.get(j, ZERO) + step * d for j, d in direction.items()}
    return {j: value for j, value in total.items() if value}


@dataclass(frozen=True, eq=False)
class Products:
    """The vector Xᵀv + extra of length p, for a v that sums to zero.

    All of it is known in floats, as `ball`, and any entry exactly, as `at`.
    """

    data: RationalSample
    v: Array
    extra: Sparse = field(default_factory=dict)
    _known: Sparse = field(default_factory=dict)

    @cached_property
    def ball(self) -> Ball:
        ball, at = self.data.filter.enclose(self.v), list(self.extra)
        if at:
            extra = Ball.around(np.array([to_float(self.extra[j]) for j in at]))
            total = ball[at] + extra
            ball.centre[at], ball.radius[at] = total.centre, total.radius
        return ball

    @cached_property
    def vanishes(self) -> Array:
        """A mask of entries that are proved zero without a product."""
        mask = self.data.filter.constant | (not any(self.v))
        mask[list(self.extra)] = False
        return mask

    def at(self, indices: Iterable[int]) -> Array:
        """Some entries, exactly."""
        indices = list(indices)
        if new := [j for j in indices if j not in self._known and not self.vanishes[j]]:
            for j, value in zip(new, self.data.tdot(new, self.v), strict=True):
                self._known[j] = value + self.extra.get(j, ZERO)
        return vector(self._known.get(j, ZERO) for j in indices)

    def dot(self, x: Sparse) -> fmpq:
        """The inner product with x."""
        return inner(self.at(x), vector(x.values()))

    def __mul__(self, factor: fmpq | int) -> "Products":
        return Products(self.data, self.v * factor, moved({}, factor, self.extra))

    def __sub__(self, other: "Products") -> "Products":
        return Products(self.data, self.v - other.v, moved(self.extra, -1, other.extra))


class Gram:
    """S = Σ + ridge·I if `within` classes, and otherwise XᵀX/n + ridge·I.

    Blocks are taken of the integer columns, which keeps the floats' scales and the
    divisors of a standardized sample out of the linear systems.
    """

    def __init__(
        self, data: RationalSample, within: bool, ridge: fmpq, budget: Budget
    ) -> None:
        self.data, self.within, self.ridge, self.budget = data, within, ridge, budget
        rows, p = data.sample.shape
        self.most_rank = p if ridge else min(p, rows - 1 - within)

    def block(self, rows: list[int], columns: list[int]) -> tuple[Array, Array, Array]:
        """B, r and c with S[rows, columns] = diag(r) · B · diag(c)."""
        self.budget.foresee(min(len(rows), len(columns), self.most_rank) ** 3)
        self.data.require_room(len(rows) * len(columns) // len(self.data.counts))
        (A, r), (B, c) = self.data.columns(rows), self.data.columns(columns)
        block = self.data.gram(A, B, self.within)
        if self.ridge:
            for i, j in np.argwhere(np.equal.outer(rows, columns)):
                block[i, j] += self.ridge / r[i] ** 2
        return block, r, c

    def solve(self, rows: list[int], columns: list[int], b: Array) -> Sparse:
        """The x on `columns` with S[rows] x = b."""
        block, r, c = self.block(rows, columns)
        x = self.budget.solve(block, b / r) / c
        return {j: value for j, value in zip(columns, x, strict=True) if value}

    def fit(self, x: Sparse) -> Array:
        """Xx, centred, of shape (rows,)."""
        return self.data.dot(x, vector(x.values()), self.within)

    def times(self, x: Sparse, fit: Array | None = None) -> Products:
        """Sx. Pass ``fit(x)`` if it is at hand."""
        fit = self.fit(x) if fit is None else fit
        return Products(self.data, self.data.shares * fit, moved({}, self.ridge, x))
