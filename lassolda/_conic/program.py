"""A cone program, and what it takes for a dual point to prove a bound on it."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from .._types import Array
from .cones import Cones
from .entries import Entries

EPS = np.finfo(float).eps


def sizes(values: Any) -> Array:
    """Absolute values in floats, of floats or rationals."""
    return abs(np.asarray(values, dtype=float))


def typical(values: Array) -> float:
    """The median size of the values that are not zero, or 0 if there are none."""
    used = sizes(values[values != 0])
    return float(np.partition(used, len(used) // 2)[len(used) // 2]) if len(used) else 0


def power_of_two(values: Any) -> Any:
    """The nearest powers of two, by which a number is scaled without rounding."""
    return np.exp2(np.round(np.log2(values)))


@dataclass(frozen=True, eq=False)
class Program:
    """min xᵀQx/2 + cᵀx + constant, subject to b − Ax in K.

    Any x and any z in K* with Qx + c + Aᵀz = 0 bound it from below by
    constant − xᵀQx/2 − bᵀz.
    """

    Q: Entries
    c: Array
    A: Entries
    b: Array
    cones: Cones
    constant: Any = 0

    # A dual equation counts as met to this share of the size of its terms.
    rounding: ClassVar[float] = 64 * EPS

    @staticmethod
    def numbers(values: Any) -> Any:
        """Floats in the program's own arithmetic."""
        return values

    def project(self, v: Array) -> Array:
        """The nearest point of K*."""
        return self.cones.project(v)

    def scaled(self, length: float, cost: float, rows: Array) -> Self:
        """The program in x/length, with its objective over cost·length."""
        length, cost, rows = map(self.numbers, (length, cost, rows))
        Q = self.Q.holding(self.Q.values * (length / cost))
        A = self.A.holding(self.A.values * rows[self.A.rows])
        return replace(self, Q=Q, c=self.c / cost, A=A, b=self.b * rows / length)

    def objective(self, x: Array) -> Any:
        return x @ (self.Q @ x) / 2 + self.c @ x + self.constant

    def violation(self, x: Array, terms: Any = 0) -> float:
        """The worst distance of b − Ax from a cone, over the size of its terms.

        `terms` adds to the size of each entry of x, for those that are sums themselves.
        """
        distances = sizes(self.project(self.A @ x - self.b))
        terms = self.cones.largest(sizes(self.b) + self.A.sizes @ (sizes(x) + terms))
        return float((distances / np.where(distances, terms, 1)).max(initial=0))

    def dual_residual(self, x: Array, z: Array) -> Array:
        """Qx + c + Aᵀz."""
        return self.Q @ x + self.c + self.A.T @ z

    def dual_terms(self, x: Array, z: Array) -> Array:
        """The size of the terms in each entry of `dual_residual`."""
        multipliers = self.A.T.sizes @ self.cones.largest(sizes(z))
        return self.Q.sizes @ sizes(x) + sizes(self.c) + multipliers

    def without_noise(
        self, x: Array, z: Array, noise: float, linear: Any = 0, terms: Any = 0
    ) -> tuple[Array, Array]:
        """z with zeros for those entries up to `noise` that spoil a dual equation.

        An equation whose true terms are all zero can be met in no other way. `linear`
        adds to c, with `terms` for its size. Also returns the size of the residual in
        each equation that is still not met.
        """
        while True:
            unmet = sizes(self.dual_residual(x, z) + linear)
            unmet[unmet <= self.rounding / 2 * (self.dual_terms(x, z) + terms)] = 0
            if not unmet.any():
                return z, unmet
            tiny = (self.cones.largest(sizes(z)) <= noise) & (z != 0)
            spoiling = tiny & self.cones.largest(self.A.sizes @ unmet > 0)
            if not spoiling.any():
                return z, unmet
            z = np.where(spoiling, 0 * z, z)
